"""The OpenAI Realtime protocol, in its GA shape: its routes, events and session."""
