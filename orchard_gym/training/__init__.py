"""Recipes for training, free of any one trainer. docs/training.md describes them."""
