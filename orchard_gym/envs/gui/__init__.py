"""A browser, seen through screenshots."""
