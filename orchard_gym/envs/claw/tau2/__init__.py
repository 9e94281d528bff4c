"""τ²-bench's retail domain, played from a user's copy of its data. See docs/claw/tau2.md."""
