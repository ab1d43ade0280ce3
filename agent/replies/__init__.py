"""Replies: how one is written, spoken, begun ahead, or replaced by an apology."""
