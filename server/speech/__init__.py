"""Text to speech without a call, over HTTP and a WebSocket."""
