"""`orchard-gym optimize`: improve a harness from its failed traces. The command line is the only surface."""
