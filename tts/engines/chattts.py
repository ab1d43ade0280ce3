"""Runs ChatTTS on torch, on the GPU if there is one."""

# pyright: reportMissingImports=false

from collections.abc import Iterator
from contextlib import closing

import torch
from ChatTTS import Chat

from ...runtime.models.files import ModelError, locate_whole
from ..voice import Audio, Phrase, Voice

REPOSITORY = "2Noise/ChatTTS"
DEFAULT_SEED = 2
MAX_TOKENS_PER_CHAR = 20  # ChatTTS makes 47 a second, and a Chinese character takes about 11.


class ChatTtsVoice(Voice):
    """A ChatTTS speaker, drawn at random from `seed` so that it stays the same."""

    rate = 24_000
    streams = True

    def __init__(self, seed: str, model: str = REPOSITORY, language: str = "en") -> None:
        if seed and not (seed.isascii() and seed.isdigit() and len(seed) < 10):
            raise ModelError("A ChatTTS speaker is a number, as in chattts:2222.")
        self._seed = int(seed or DEFAULT_SEED)
        self.name, self.language = f"chattts-{self._seed}", language
        folder = locate_whole(model, ["*.json", "*.safetensors"])
        self._chat = Chat()
        if not self._chat.load(source="custom", custom_path=folder):
            raise ModelError(f"{folder} does not hold the files of {REPOSITORY}, unchanged.")
        torch.manual_seed(self._seed)
        self._speaker = self._chat.sample_random_speaker()

    def synthesize(self, phrase: Phrase) -> Iterator[Audio]:
        settings = Chat.InferCodeParams(
            spk_emb=self._speaker,
            max_new_token=min(100 + MAX_TOKENS_PER_CHAR * len(phrase.text), 2048),
            show_tqdm=False,
        )
        # Skip ChatTTS's own rewriting of the text, which adds words and costs a second pass.
        steps = self._chat.infer(
            phrase.text,
            stream=True,
            skip_refine_text=True,
            do_text_normalization=False,
            split_text=False,
            params_infer_code=settings,
        )
        with closing(steps):
            for pcm in steps:
                yield Audio(pcm[0])
