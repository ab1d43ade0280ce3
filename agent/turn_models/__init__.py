"""Turn models, which judge whether a caller goes on and whether a sound interrupts."""
