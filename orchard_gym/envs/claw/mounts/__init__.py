"""Real MCP servers as apps."""
