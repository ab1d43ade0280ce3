"""Chooses and loads the turn model that `--turn-model` names."""

import logging

from ...runtime.models.files import ModelError
from ...runtime.scheduler import Scheduler
from .protocol import TurnModel
from .rules import WordRules

log = logging.getLogger(__name__)


def load_turn_model(path: str | None, scheduler: Scheduler) -> TurnModel:
    """Blocks. Raises ModelError for a `path` that can't be used."""
    from .smart_turn import RulesWithSmartTurn, SmartTurn

    try:
        model = None if path == "none" else SmartTurn(path)
    except ModelError as error:
        if path:
            raise
        log.info("Turns end by the transcript alone. Could not download Smart Turn: %s", error)
        return WordRules()
    log.info("Turns end by the transcript %s", "and Smart Turn" if model else "alone")
    return RulesWithSmartTurn(model.finished, scheduler) if model else WordRules()
