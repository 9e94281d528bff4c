"""Relays a harness's model requests and records them. docs/evaluation/proxy.md describes it."""
