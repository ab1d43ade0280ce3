"""The companion's server side: its characters, accounts, memory, agent and routes."""
