"""Callers that measure a server from outside, over real connections."""
