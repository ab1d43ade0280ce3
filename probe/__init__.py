"""The loopback caller, which measures a server from outside."""
