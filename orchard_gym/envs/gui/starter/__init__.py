"""The default taskset: quick skills, each on one page."""
