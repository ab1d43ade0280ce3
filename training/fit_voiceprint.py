"""Fits the network that tells voices apart: a short excerpt must pick its own speaker's print."""

from collections.abc import Sequence
from itertools import pairwise

import acoustics
import numpy as np
import torch
from acoustics import Chance
from channel import through_opus
from numpy.lib.stride_tricks import sliding_window_view
from talkers import Noises, Talker, at_pitch, at_speed

from voxline.agent.listener import voiceprint
from voxline.agent.listener.voiceprint import BANDS, CONTEXT_FRAMES, PRINT_SIZE, WINDOW, Layers
from voxline.media.audio import HEAR_FRAME, HEAR_RATE, Samples

SPEEDS = np.geomspace(0.76, 1.32, 23)  # Neighbours pass for one person, and the rest for others.
SIZES = (CONTEXT_FRAMES * BANDS, 160, 128, PRINT_SIZE)
STEPS, SPEAKERS_A_STEP, KNOWN_FRAMES, TESTED_FRAMES = 4000, 96, 40, 20
TELEPHONE_BANDS = 48

Takes = list[list[Samples]]
"""One person's band powers: for each speed, at four pitches and in two rooms."""


def windows_of(pcm: Samples) -> Samples:
    """Return each whole frame, with the one before it."""
    return sliding_window_view(np.pad(pcm, (HEAR_FRAME, 0)), WINDOW)[::HEAR_FRAME]


def takes_of(talker: Talker, chance: Chance) -> Takes:
    speech = np.concatenate([acoustics.at_level(pcm, -26) for pcm in talker])[: 20 * HEAR_RATE]
    sources, takes = (speech, through_opus(speech)), []
    for at, speed in enumerate(SPEEDS):
        pcm = acoustics.without_pauses(at_speed(sources[at % 2], speed), 2)
        versions = [pcm, *(at_pitch(pcm, np.exp(chance.normal(0, 0.13))) for _ in range(3))]
        versions += [acoustics.reverberant(one, chance) for one in versions[:2]]
        takes.append([voiceprint.spectrum(windows_of(one))[0] for one in versions])
    return takes


def network(sizes: Sequence[int], dropout: float) -> torch.nn.Sequential:
    layers: list[torch.nn.Module] = []
    for pair in pairwise(sizes):
        layers += [torch.nn.Linear(*pair), torch.nn.ReLU(), torch.nn.Dropout(dropout)]
    return torch.nn.Sequential(*layers[:-2])


def layers_of(model: torch.nn.Sequential) -> Layers:
    linear = [one for one in model if isinstance(one, torch.nn.Linear)]
    return [(one.weight.detach().numpy().T.copy(), one.bias.detach().numpy()) for one in linear]


def fit_voiceprint(people: Sequence[Takes], noises: Noises, chance: Chance) -> Layers:
    noise = [voiceprint.spectrum(windows_of(noises.take(HEAR_RATE, chance)))[0] for _ in range(300)]
    noise, model = np.array(noise), network(SIZES, 0)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=STEPS)
    for _ in range(STEPS):
        with torch.autocast("cpu", torch.bfloat16):
            known, tested = (model(one).float() for one in _batch(people, noise, chance))
        prints = torch.nn.functional.normalize(known.sum(1))
        loss = torch.zeros(())
        for part in (tested, *tested.split(TESTED_FRAMES // 2, 1)):
            likeness = torch.nn.functional.normalize(part.sum(1)) @ prints.T
            loss += torch.nn.functional.cross_entropy(10 * likeness, torch.arange(len(prints)))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return layers_of(model)


def _batch(people: Sequence[Takes], noise: Samples, chance: Chance) -> list[torch.Tensor]:
    """Return two excerpts of each of some people, from different parts of what they said."""
    count = min(SPEAKERS_A_STEP, len(people))
    excerpts: tuple[list[Samples], ...] = [], []
    for who in chance.choice(len(people), count, replace=False):
        speed, place, is_far = chance.integers(2, len(SPEEDS) - 2), chance.random(), chance.random()
        for some, frames, shift in zip(
            excerpts, (KNOWN_FRAMES, TESTED_FRAMES), (0, chance.uniform(0.4, 0.75)), strict=True
        ):
            in_room = is_far + chance.normal(0, 0.2) > 0.7
            version = chance.integers(4, 6) if in_room else chance.integers(4)
            bands = people[who][speed + chance.integers(-1, 2)][version]
            first = int((place + shift) * len(bands))
            some.append(
                bands.take(range(first, first + frames + CONTEXT_FRAMES - 1), 0, mode="wrap")
            )
    line, batch = _curves(count, 4, chance), []
    # Whole batches are narrow, so that bandwidth is not what tells two people apart.
    width = np.where(np.arange(BANDS) < (TELEPHONE_BANDS if chance.random() < 0.3 else BANDS), 1, 0)
    for some in excerpts:
        bands = np.array(some) * line * _curves(count, 3, chance)
        others = noise[chance.integers(len(noise), size=count), : bands.shape[1]]
        for added, nearest_db in ((others, 6), (np.roll(bands, 1, 0), 8)):
            below = 10 ** (-chance.uniform(nearest_db, 55, (count, 1, 1)) / 10)
            ratio = bands.mean((1, 2), keepdims=True) / added.mean((1, 2), keepdims=True)
            bands = bands + added * (below * ratio).astype(np.float32)
        shapes = torch.from_numpy(voiceprint.shape(bands * width.astype(np.float32) + 1e-12))
        batch.append(shapes.unfold(1, CONTEXT_FRAMES, 1).transpose(2, 3).flatten(2))
    return batch


def _curves(count: int, spread_db: float, chance: Chance) -> Samples:
    """Return smooth, random gains for the bands."""
    waves = np.cos(np.outer(np.arange(1, 7), np.linspace(0, np.pi, BANDS)))
    db = chance.normal(0, spread_db, (count, 1, 6)) / np.arange(1, 7) @ waves
    return (10 ** (db / 10)).astype(np.float32)
