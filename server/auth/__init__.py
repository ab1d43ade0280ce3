"""Authentication: the server's API keys and the client secrets that they mint."""
