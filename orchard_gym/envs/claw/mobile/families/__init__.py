"""The families, by category. Each module registers its own when it is imported."""
