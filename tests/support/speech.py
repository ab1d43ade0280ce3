"""Real speech to test with, and a real recogniser to check it."""

import atexit
import functools
import json
import re
import shutil
import tempfile
from pathlib import Path

import jiwer
import numpy as np
import soxr
from opencc import OpenCC

from support.process import missing
from voxline.languages.english import ENGLISH
from voxline.media.audio import HEAR_RATE, SEND_RATE
from voxline.media.files import read_audio
from voxline.probe.clips import read_clips
from voxline.probe.measure import Clip
from voxline.runtime.scheduler import Scheduler
from voxline.stt.load import load_local
from voxline.tts import Phrase
from voxline.tts.engines.piper import PiperVoice, find_voice

RECORDINGS = Path(__file__).parents[3] / "shared" / "audio"
CALLER = "en_GB-cori-high"  # Unlike some, it does not babble on a single word.

load_voice = functools.cache(PiperVoice)


def steady_voice(name):
    """A voice without its random variation, so that a test hears the same speech every run."""
    voice = load_voice(name)
    voice._settings["scales"] = np.array([0, 1, 0], np.float32)
    return voice


@functools.cache
def steady_voice_folder():
    """The same for servers: as VOXLINE_VOICE_DIR, it takes the place of their default voices."""
    atexit.register(shutil.rmtree, folder := Path(tempfile.mkdtemp()))
    for source in map(find_voice, ENGLISH.voices):
        config = json.loads(Path(f"{source}.json").read_bytes())
        config["inference"] |= {"noise_scale": 0, "noise_w": 0}
        (folder / f"{source.name}.json").write_text(json.dumps(config))
        (folder / source.name).symlink_to(source)
    return folder


@functools.cache
def spoken(text, rate=SEND_RATE, name=CALLER):
    voice = steady_voice(name)
    pcm = np.concatenate([window.pcm for window in voice.synthesize(Phrase(text.split()))])
    return soxr.resample(pcm, voice.rate, rate)


def clip(text):
    return Clip.of(spoken(text))


@functools.cache
def whisper(language="en"):
    from voxline.stt.engines.whisper.files import default_whisper
    from voxline.stt.engines.whisper.recogniser import Whisper

    return Whisper(default_whisper(language), language, Scheduler("stt"))


@functools.cache
def parakeet(language="en"):
    return load_local("parakeet", language, Scheduler("stt"))


@functools.cache
def people(folder):
    """Return the labels and the audio of each recording in a folder of real people."""
    if not (path := RECORDINGS.with_name("people") / folder).is_dir():
        missing(f"the recordings in {path}")
    return [(one.labels, read_audio(one.path, HEAR_RATE, 120)) for one in read_clips(path)]


def words(text):
    return re.findall(r"[\w']+", text.lower())


def transcribe(pcm, rate=HEAR_RATE, language="en"):
    """With Whisper's full window, the careful way."""
    pcm = np.pad(soxr.resample(pcm, rate, HEAR_RATE), (HEAR_RATE // 4, 0))
    return " ".join(words(whisper(language).recognize_in(30, pcm[: 30 * HEAR_RATE]).text))


def assert_says(pcm, text, rate=HEAR_RATE):
    """Whisper now and then takes a word amiss."""
    said, heard = " ".join(words(text)), transcribe(pcm, rate)
    # By letters too, since "France is" and "Francis" sound the same.
    assert jiwer.wer(said, heard) <= 0.25 or jiwer.cer(said, heard) <= 0.1, heard


def transcribe_mandarin(pcm, rate=HEAR_RATE):
    """In simplified script, whichever Whisper chose."""
    return OpenCC("t2s").convert(transcribe(pcm, rate, "zh")).replace(" ", "")


def dictated(number, person):
    """A recorded person says the digits, and pauses for 0.7 s at each space."""
    parts = []
    for digit in number:
        if digit != " ":
            [path] = recordings(f"digits/{digit}_{person}.wav")
            pcm = read_audio(path, SEND_RATE, 5)
            parts.append(pcm * np.float32(0.3 / abs(pcm).max()))
        parts.append(np.zeros(round((0.7 if digit == " " else 0.05) * SEND_RATE), np.float32))
    return Clip.of(np.concatenate(parts))


def recordings(pattern):
    if not (found := sorted(RECORDINGS.glob(pattern))):
        missing(f"the recordings in {RECORDINGS}")
    return found
