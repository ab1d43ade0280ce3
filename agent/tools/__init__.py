"""Tools: Python functions and MCP servers, and how a call runs them."""
