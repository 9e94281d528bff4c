"""One family of each category."""
