"""How numbers, symbols and abbreviations are read aloud in English."""
