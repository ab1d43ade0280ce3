"""Model files: finding, downloading, converting and opening them."""
