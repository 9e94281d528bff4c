"""Chromium, driven over its DevTools pipe. It knows nothing of tasks."""
