"""Runs Whisper on onnxruntime, where one pass of the decoder can check a whole draft."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ....runtime.models.sessions import ElasticSession, RunOptions
from .runtime import MAX_POSITIONS, Decoded

# The rows of silence are so alike that one, weighed this many times, stands for its neighbours.
SILENCE_STRIDE = 16
MAX_GUESSES = 40  # The tokens of a draft that one pass checks.
_FIRST_MULTILINGUAL_SIZE = 51_865

Tensors = dict[str, np.ndarray]


class OnnxRuntime:
    can_stop = True

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        generation = json.loads((folder / "generation_config.json").read_bytes())
        self.n_mels: int = config["num_mel_bins"]
        self.is_multilingual: bool = config["vocab_size"] >= _FIRST_MULTILINGUAL_SIZE
        self._encoder = ElasticSession(folder / "encoder.onnx")
        self._decoder = ElasticSession(folder / "decoder.onnx")
        self._start, self._end = config["decoder_start_token_id"], config["eos_token_id"]
        self._no_speech = generation["no_timestamps_token_id"] - 1
        self._languages: dict[str, int] = generation.get("lang_to_id", {})
        self._suppressed = np.array(generation["suppress_tokens"], np.int64)
        self._suppressed_first = np.array(generation["begin_suppress_tokens"], np.int64)
        self._silence = np.zeros((0, config["d_model"]), np.float32)
        heads, layers = config["decoder_attention_heads"], range(config["decoder_layers"])
        nothing = np.zeros((heads, 0, config["d_model"] // heads), np.float32)
        self._no_past = {f"{kind}{n}": nothing for n in layers for kind in ("key", "value")}

    def learn_silence(self, features: np.ndarray) -> None:
        inputs = {"features": features, "fill": self._silence[:0]}
        self._silence = self._encoder.run(inputs)[0]

    def encode(self, features: np.ndarray, run: RunOptions | None) -> Tensors:
        rows = features.shape[-1] // 2
        fill = self._silence[rows + SILENCE_STRIDE // 2 :: SILENCE_STRIDE].copy()
        _, *outputs = self._encoder.run({"features": features, "fill": fill}, run)
        bias = np.repeat(np.log(np.array([1, SILENCE_STRIDE], np.float32)), [rows, len(fill)])
        names = (f"audio_{name}" for name in self._no_past)
        return dict(zip(names, outputs, strict=True), audio_bias=bias)

    def detect_language(self, encoded: Tensors, run: RunOptions | None) -> str:
        [logits], _ = self._pass(encoded, self._no_past, [self._start], [0], run)
        return max(self._languages, key=lambda name: logits[self._languages[name]]).strip("<|>")

    def decode(
        self,
        encoded: Tensors,
        prompt: list[int],
        draft: Sequence[int],
        most: int,
        run: RunOptions | None,
    ) -> Decoded:
        """Keep each guess from the draft only if it is the token that would have been chosen."""
        most = min(most, MAX_POSITIONS - len(prompt))
        tokens, total, no_speech = list[int](), 0.0, 0.0
        past, new = self._no_past, prompt
        while len(tokens) < most:
            guesses = continuation(draft, tokens)[: min(MAX_GUESSES, most - len(tokens) - 1)]
            at_start = [] if tokens else [prompt.index(self._start)]
            wanted = [*at_start, *range(len(new) - 1, len(new) + len(guesses))]
            logits, past = self._pass(encoded, past, [*new, *guesses], wanted, run)
            if at_start:
                no_speech = math.exp(_log_probability(logits[0], self._no_speech))
            for row, guess in zip(logits[len(at_start) :], [*guesses, None], strict=True):
                token = self._choose(row, is_first=not tokens)
                total += _log_probability(row, token)
                if token == self._end:
                    return Decoded(tokens, total / len(tokens), no_speech)
                tokens.append(token)
                if token != guess:
                    break
            known = len(prompt) + len(tokens) - 1
            past, new = {name: cache[:, :known] for name, cache in past.items()}, tokens[-1:]
        return Decoded(tokens, total / len(tokens), no_speech)

    def _choose(self, logits: np.ndarray, is_first: bool) -> int:
        """Return the likeliest token that is text or the end, and rule out the rest in place."""
        logits[self._suppressed] = logits[self._end + 1 :] = -np.inf
        if is_first:
            logits[self._suppressed_first] = logits[self._end] = -np.inf
        return int(logits.argmax())

    def _pass(
        self,
        encoded: Tensors,
        past: Tensors,
        tokens: list[int],
        wanted: list[int],
        run: RunOptions | None,
    ) -> tuple[np.ndarray, Tensors]:
        """Return the logits that follow each `wanted` index of `tokens`, and the new past."""
        start = past["key0"].shape[1]
        end = start + len(tokens)
        inputs = {
            "tokens": np.array(tokens, np.int64),
            "positions": np.arange(start, end, dtype=np.int64),
            "wanted": np.array(wanted, np.int64),
            "mask": np.triu(np.full((len(tokens), end), -np.inf, np.float32), start + 1),
        }
        logits, *caches = self._decoder.run(inputs | encoded | past, run)
        return logits, dict(zip(past, caches, strict=True))


def continuation(draft: Sequence[int], tokens: list[int]) -> list[int]:
    """Return what follows `tokens` in the draft, finding their place again after a difference."""
    if list(draft[: len(tokens)]) == tokens:
        return list(draft[len(tokens) :])
    places = [after for after, token in enumerate(draft, 1) if token == tokens[-1]]
    return list(draft[min(places, key=lambda at: abs(at - len(tokens))) :]) if places else []


def _log_probability(logits: np.ndarray, token: int) -> float:
    peak = logits.max()
    return float(logits[token] - peak - np.log(np.exp(logits - peak).sum()))
