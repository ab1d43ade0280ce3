"""A Mandarin call on real models, but for the LLM: no small one that downloads knows Chinese."""

import numpy as np
import pytest
import soxr
from aiohttp import request

from support.calls import ask, check_standard
from support.kokoro import voice_folder
from support.process import serving
from support.scripted_llm import scripted_llm
from support.speech import transcribe_mandarin, whisper
from voxline.agent.turn_models.learned import LearnedTurnModel
from voxline.agent.turn_models.protocol import Sound
from voxline.probe.caller import Caller
from voxline.probe.measure import Clip
from voxline.stt.engines.whisper.capabilities import WHISPER
from voxline.stt.protocol import SttContext
from voxline.tts import Phrase
from voxline.tts.engines.kokoro.voice import KokoroVoice

pytestmark = pytest.mark.models


async def test_a_mandarin_question_gets_a_spoken_mandarin_answer():
    def deltas(body):
        prompts.append(body["messages"])
        return [{"content": char} for char in "中国的首都是**北京**。😊"]

    prompts = []
    with scripted_llm(deltas) as url:
        flags = "--language=zh", f"--llm-url={url}", "--llm-model=scripted"
        with serving(*flags, env={"VOXLINE_VOICE_DIR": str(voice_folder())}) as server:
            asked = {"input": "中国的首都是哪里？", "response_format": "pcm"}
            async with request("POST", f"{server.url}/v1/audio/speech", json=asked) as response:
                question = np.frombuffer(await response.read(), "<i2").astype("f") / 32768
            async with Caller(server.url) as caller:
                answer = await ask(caller, Clip.of(question))
    instructions, heard = prompts[-1]
    assert "普通话" in instructions["content"] and "中国的首都" in heard["content"]
    assert transcribe_mandarin(answer) == "中国的首都是北京"
    assert "**北京**。" in [word["text"] for word in caller.events_of("speech.word")]
    check_standard(caller.events)


@pytest.mark.parametrize(
    ("text", "interrupts"),
    [("对。", False), ("好的。", False), ("等一下。", True), ("不对。", True)],
)
def test_a_spoken_backchannel_is_told_from_an_interruption(text, interrupts):
    voice = KokoroVoice(str(voice_folder() / "zm_yunxi.bin"))
    pcm = np.concatenate([audio.pcm for audio in voice.synthesize(Phrase([text]))])
    pcm = soxr.resample(pcm, voice.rate, 16_000)
    heard = whisper("zh").recognize(pcm, SttContext(over_reply=True))
    verdict = LearnedTurnModel().guess(Sound(voice_s=0.4, recogniser=WHISPER), heard)
    assert verdict.interrupts == interrupts, heard
