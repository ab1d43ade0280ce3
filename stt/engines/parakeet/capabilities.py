"""States what Parakeet gives, and which languages it knows."""

from ...protocol import SttCapabilities

MODEL = "nvidia/parakeet-tdt-0.6b-v3"
LANGUAGES = frozenset(
    "bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk".split()  # noqa: SIM905
)
PARAKEET = SttCapabilities(punctuation=True, copies_context=False, features=True)
