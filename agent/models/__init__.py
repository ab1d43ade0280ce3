"""The models that all calls share: their settings, and their loading."""
