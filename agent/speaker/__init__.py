"""The speaker, which has one reply at a time written, spoken and played."""
