"""States what Whisper gives, wherever it runs, and what its confidences mean."""

from ...protocol import ConfidenceScale, SttCapabilities

WHISPER = SttCapabilities(
    punctuation=True,
    confidence=ConfidenceScale(
        sure_word=-0.9,
        doubtful_phrase=-0.75,
        doubtful_word=-1.4,  # Real lone words get a low confidence too.
        doubtful_end=-0.45,  # As when "my" is heard as "Bye".
    ),
)
