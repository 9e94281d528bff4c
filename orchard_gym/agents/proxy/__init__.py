"""Relays a harness's model requests and records them. docs/proxy.md describes it."""
