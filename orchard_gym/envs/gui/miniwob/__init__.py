"""MiniWoB++, played on the pages of the `miniwob` package."""
