"""How numbers and symbols are read aloud in Mandarin."""
