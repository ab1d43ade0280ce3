"""The tools that an agent can have: Python functions, and those of MCP servers."""
