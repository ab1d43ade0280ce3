"""The call as an agent sees it: the public `Call`, its transcript and its hooks."""
