"""What differs from one language to the next. `known.py` finds a `Language`."""
