"""The turn machine, which decides who may speak. It gets numbers and flags, and no audio."""
