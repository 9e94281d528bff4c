"""The local web application of `orchard-gym view`, and playing by hand. None of it is public API."""
