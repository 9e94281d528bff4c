"""Running many episodes: evaluation, audit and replay."""
