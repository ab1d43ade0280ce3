"""Takes the agent's echo out of a microphone's audio. `canceller.py` joins the parts."""
