"""Turn-taking: when the caller has finished, and whether a sound interrupts the agent."""
