"""What each language's rules for reading text aloud are written with."""
