"""Harnesses that others wrote: they get an episode over MCP, and a model through the recording proxy."""
