"""Commands on a pseudo-terminal inside a sandbox."""
