"""The built-in domains."""
