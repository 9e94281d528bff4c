"""Judge what an agent wrote against a scenario's oracle."""
