"""How one answer is written: by the agent or by the language model, and with its tools."""
