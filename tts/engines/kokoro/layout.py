"""Lists the sizes of Kokoro's tensors. The unit of time is the vocoder's step, half a frame."""

RATE = 24_000
STEP_SAMPLES = 300
STEP_S = STEP_SAMPLES / RATE
MAX_PHONEMES = 510
STYLE_SIZE = 256
FEATURE_CHANNELS = 512

# The harmonic source goes into the vocoder as a short-time spectrum.
SOURCE_WINDOW, SOURCE_HOP = 20, 5
# The rebuilt vocoder does not crop its upsampled rows. Its source therefore starts this many
# samples before its features, and its audio that many.
SOURCE_LEAD, AUDIO_LEAD = 165, 170
LAG_STEPS = 11  # The audio ends up to this far before the features that have gone in.
