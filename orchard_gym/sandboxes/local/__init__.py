"""The `local` backend: bubblewrap over this machine's system folders."""
