"""Pipecat's clients: the SmallWebRTC routes and the RTVI messages."""
