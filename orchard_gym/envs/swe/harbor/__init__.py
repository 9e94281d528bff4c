"""Harbor task folders, such as those of Terminal-Bench 2, as SWE tasks. See docs/swe/harbor.md."""
