"""Agents: callables from an observation and its info to an action."""
