"""Orchard/SWE-v0: fix a repository in a sandbox, and be graded by hidden tests."""
