"""Fits the two networks that tell the caller from a background. See README.md."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import acoustics
import numpy as np
import torch
from calls import FRAMES, OTHER, OWN, Call, Calls
from fit_voiceprint import fit_voiceprint, layers_of, network, takes_of, windows_of
from talkers import Noises, read_talkers

from voxline.agent.listener import voiceprint
from voxline.agent.listener.stages.background import FLOOR_FRAMES
from voxline.agent.listener.voiceprint import CONTEXT_FRAMES, Layers
from voxline.agent.listener.voices import HeardVoices, Voiced
from voxline.agent.turns.thresholds import VOICED
from voxline.media.audio import Samples
from voxline.media.vad import SILERO_WINDOW, SileroModel, VadState

CALLS, CALLS_AT_ONCE = 6000, 50
HIDDEN_SIZES, STEPS, ROWS_A_STEP = (96, 48), 24_000, 512
LOOKS_BACK_EVERY = 30  # Frames are judged as they come, and again later, as a transcript needs.

Rows = tuple[Samples, Samples]
"""The cues of some frames, and their labels."""


def voice_scores(calls: list[Call], silero: SileroModel) -> Samples:
    windows, streams = [windows_of(call.pcm) for call in calls], [VadState() for _ in calls]
    scores = np.zeros((len(calls), FRAMES), np.float32)
    for at in range(FRAMES):
        silero.score(streams, np.array([one[at, -SILERO_WINDOW:] for one in windows]))
        scores[:, at] = [stream.probability for stream in streams]
    return scores


def measured(call: Call, scores: Samples, layers: Layers) -> Iterator[Voiced]:
    """Measure the voiced frames as the background stage does, but all at once."""
    voiced, levels = np.flatnonzero(scores >= VOICED), acoustics.levels_db(call.pcm)
    bands, periodicity = voiceprint.spectrum(windows_of(call.pcm)[voiced])
    context = np.maximum(np.arange(len(voiced))[:, None] + np.arange(1 - CONTEXT_FRAMES, 1), 0)
    prints = voiceprint.through(layers, voiceprint.shape(bands)[context].reshape(len(voiced), -1))
    unvoiced, floor_db = np.flatnonzero(scores < VOICED), -120.0
    for at, (frame, gap) in enumerate(zip(voiced, np.diff(voiced, prepend=-1) - 1, strict=True)):
        if gap:
            floor_db = levels[unvoiced[unvoiced < frame][-FLOOR_FRAMES:]].min()
        yield Voiced(prints[at], levels[frame], periodicity[at], scores[frame], gap, floor_db)


def rows_of(call: Call, scores: Samples, layers: Layers) -> Iterator[Rows]:
    labels, voices = call.labels[scores >= VOICED], HeardVoices()
    told_at = np.count_nonzero(scores[: call.known_from] >= VOICED)
    for at, frame in enumerate(measured(call, scores, layers)):
        voices.has_background = at >= told_at
        voices.add(frame, follows_caller=bool((labels[max(0, at - 3) : at] == OWN).all()))
        if at % LOOKS_BACK_EVERY == LOOKS_BACK_EVERY - 1:
            places = np.arange(at, -1, -7)[: 4 if at // LOOKS_BACK_EVERY % 2 else 35]
        elif at % 3 == 0:
            places = np.array([at])
        else:
            continue
        known = labels[places]
        if call.has_talk and np.count_nonzero(labels[: at + 1] == OWN) < 10:
            known = np.where(known == OTHER, OWN, known)  # The first voice may be anyone's.
        yield voices.cues(places), known


def simulate(calls: Calls, layers: Layers, count: int) -> Rows:
    silero, rows = SileroModel(), list[Rows]()
    for _ in range(count // CALLS_AT_ONCE):
        some = [calls.make() for _ in range(CALLS_AT_ONCE)]
        for call, scores in zip(some, voice_scores(some, silero), strict=True):
            if scores.max() >= VOICED:
                rows += rows_of(call, scores, layers)
    return joined(rows)


def joined(rows: list[Rows]) -> Rows:
    return np.concatenate([cues for cues, _ in rows]), np.concatenate([one for _, one in rows])


def fit_judge(rows: Rows) -> Layers:
    mean, spread = rows[0].mean(0), rows[0].std(0) + 0.01
    cues, labels = torch.from_numpy((rows[0] - mean) / spread), torch.from_numpy(rows[1]).float()
    model = network((len(mean), *HIDDEN_SIZES, 1), 0.1)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=STEPS)
    for _ in range(STEPS):
        some = torch.randint(len(cues), (ROWS_A_STEP,))
        odds = model(cues[some])[:, 0]
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(odds, labels[some]).backward()
        optimiser.step()
        schedule.step()
    (weights, bias), *rest = layers_of(model)
    return [(weights / spread[:, None], bias - mean / spread @ weights), *rest]


def write(name: str, layers: Layers) -> None:
    arrays = [array.astype(np.float16) for layer in layers for array in layer]
    np.savez_compressed(voiceprint.FITTED / f"{name}.npz", *arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=Path, required=True, help="the folder of recordings")
    parser.add_argument("--noises", type=Path, required=True, help="a folder of noises")
    flags, chance = parser.parse_args(), np.random.default_rng(0)
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    talkers, sounds = read_talkers(flags.people), read_talkers(flags.people, ["sounds"])
    noises = Noises(flags.noises, talkers, chance)
    takes, rows = [takes_of(talker, chance) for talker in talkers], list[Rows]()
    # The judge must learn how far a voiceprint can be trusted with strangers. So its calls are made
    # by half of the people, and heard by a network that was fitted on the other half.
    for half in (0, 1):
        layers = fit_voiceprint(takes[half::2], noises, chance)
        calls = Calls(talkers[1 - half :: 2], noises, sounds, chance)
        rows.append(simulate(calls, layers, CALLS // 2))
    write("voiceprint", fit_voiceprint(takes, noises, chance))
    write("caller", fit_judge(joined(rows)))


if __name__ == "__main__":
    main()
