"""Stands in for a language that has no module, so that a call can still be held in it."""

from functools import partial

from . import digits
from .english import ENGLISH
from .language import Language

_APOLOGIES = {
    "de": "Entschuldigung, etwas ist schiefgegangen. Bitte versuchen Sie es noch einmal.",
    "es": "Lo siento, algo ha fallado. Inténtelo de nuevo, por favor.",
    "fr": "Désolé, un problème est survenu. Veuillez réessayer.",
    "it": "Mi dispiace, qualcosa è andato storto. Riprovi, per favore.",
    "pt": "Desculpe, algo correu mal. Tente novamente, por favor.",
    "ru": "Извините, что-то пошло не так. Попробуйте ещё раз.",
}
_WAIT_NOTICES = {
    "de": "Einen Moment, bitte.",
    "es": "Un momento, por favor.",
    "fr": "Un instant, s'il vous plaît.",
    "it": "Un momento, per favore.",
    "pt": "Um momento, por favor.",
    "ru": "Одну минуту, пожалуйста.",
}


def neutral(code: str) -> Language:
    """Return a language that leaves reading to its voice, and instructs the LLM in English."""
    return Language(
        code=code,
        name=code,
        write_numbers=partial(digits.write_numbers, code=code) if code in digits.CODES else str,
        apology=_APOLOGIES.get(code, ""),
        wait_notice=_WAIT_NOTICES.get(code, ""),
        instructions=ENGLISH.instructions,
        notes=ENGLISH.notes,
    )
