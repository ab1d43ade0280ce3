"""Bridges, which put the agent in a room of an SFU such as Janus or MediaMTX."""
