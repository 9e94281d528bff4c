"""The built-in teams. Traces name their classes, so these modules keep their names."""
