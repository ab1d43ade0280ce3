"""WHIP (RFC 9725) to talk to the agent, and WHEP to listen to a call."""
