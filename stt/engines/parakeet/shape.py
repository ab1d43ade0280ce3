"""The dimensions that Parakeet's converter and its runtime agree on."""

MELS = 128
MAX_FRAMES = 256  # The encoder gives a frame for every 80 ms, and at most this many in a run.
TAPPED_LAYERS = (12, 18, 24)  # The turn model reads the output of these.
