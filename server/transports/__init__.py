"""WebRTC as a call's transport: its audio, data channel, signaling and ICE servers."""
