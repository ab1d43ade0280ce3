"""Chooses and loads the turn model that suits the recogniser, and that `--turn-model` names."""

import logging

from ...runtime.models.files import ModelError
from ...runtime.scheduler import Scheduler
from ...stt.protocol import Stt
from .learned import LearnedTurnModel
from .protocol import TurnModel

log = logging.getLogger(__name__)


def load_turn_model(path: str | None, stt: Stt | None, scheduler: Scheduler) -> TurnModel:
    """Blocks. Raises ModelError for a `path` that can't be used."""
    from .smart_turn import SmartTurn, WithSmartTurn

    has_features, model = stt and stt.capabilities.features, None
    try:
        if path != "none" and (path or not has_features):
            model = SmartTurn(path)
    except ModelError as error:
        if path:
            raise
        log.info("Turns end by the transcript alone. Could not download Smart Turn: %s", error)
        return LearnedTurnModel()
    evidence = "and its sound" if has_features else "and Smart Turn" if model else "alone"
    log.info("Turns end by the transcript %s", evidence)
    return WithSmartTurn(model.finished, scheduler) if model else LearnedTurnModel()
