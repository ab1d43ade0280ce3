"""The built-in language models. Each is imported only when it is asked for."""
