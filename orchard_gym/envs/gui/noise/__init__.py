"""What the noise wrappers can do to a browser."""
