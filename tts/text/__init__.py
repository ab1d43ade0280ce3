"""Turns raw text, while it is being written, into chunks of words to speak."""
