"""The `apptainer` backend: container images with no root and no daemon."""
