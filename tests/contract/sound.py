"""This module makes the caller's speech without a model, and reads the audio that comes back."""

import functools
import io
import wave

import av
import numpy as np
import soxr

RATE = 24_000
_VOWEL_FORMANTS_HZ = np.array(
    [(730, 1090, 2440), (270, 2290, 3010), (570, 840, 2410), (530, 1840, 2480), (300, 870, 2240)]
)
_VOWELS_PER_S = 5


@functools.cache
def speech(seconds):
    """Return 16-bit PCM of gliding vowels. Silero scores them about 0.9 after the first 0.3 s."""
    time = np.arange(round(seconds * RATE)) / RATE
    pitch_hz = 120 + 25 * np.sin(2 * np.pi * 1.3 * time)
    phase = 2 * np.pi * np.cumsum(pitch_hz) / RATE
    steps = np.arange(int(seconds * _VOWELS_PER_S) + 2)
    vowels = _VOWEL_FORMANTS_HZ[steps % len(_VOWEL_FORMANTS_HZ)]
    formants_hz = [np.interp(time * _VOWELS_PER_S, steps, formant) for formant in vowels.T]
    pcm = np.zeros(len(time))
    for harmonic in range(1, 30):
        gain = sum(1 / (1 + ((harmonic * pitch_hz - hz) / 80) ** 2) for hz in formants_hz)
        pcm += gain * np.sin(harmonic * phase) / harmonic
    pcm *= 0.6 - 0.4 * np.cos(2 * np.pi * _VOWELS_PER_S * time)
    return (0.4 * 32767 * pcm / abs(pcm).max()).astype("<i2").tobytes()


def silence(seconds):
    return bytes(2 * round(seconds * RATE))


def as_wav(pcm, channels=1, rate=RATE):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((channels, 2, rate, 0, "NONE", ""))
        writer.writeframes(pcm)
    return file.getvalue()


def as_recording(pcm):
    """Return a WAV file like those of `--record`, in which only the caller speaks."""
    caller = soxr.resample(np.frombuffer(pcm, "<i2"), RATE, 16_000)
    return as_wav(np.column_stack([caller, np.zeros_like(caller)]).tobytes(), 2, 16_000)


def pitch_hz(audio, form="pcm"):
    """Return the strongest frequency, which tells the stand-in voices apart."""
    if form == "pcm":
        samples, rate = np.frombuffer(audio, "<i2"), RATE
    else:
        with av.open(io.BytesIO(audio), format={"opus": "ogg"}.get(form, form)) as container:
            frames = list(container.decode(audio=0))
        samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
        rate = frames[0].sample_rate
    return round(np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples), -2)
