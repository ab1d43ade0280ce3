"""Fits the echo suppressor on made-up calls. It needs torch, and README.md has the command."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from echo_examples import examples_of, loudspeakers
from torch import nn

from voxline.agent.listener.echo.suppressor import BANDS, SIGNALS, STATE, WEIGHTS

CALLS, EPOCHS, BATCH, PEAK_RATE = 2000, 40, 32, 4e-3
FEATURES = SIGNALS * BANDS
COMPRESSION = 0.3  # Errors are taken on this power of a band's amplitude, as the ear takes them.
LOSS_WEIGHT = 4  # A recogniser minds a hole in the caller's voice more than a trace of echo.
VOICE_WEIGHT = 0.3  # What the error in finding the caller counts for, beside the bands'.


class Network(nn.Module):
    """This is what `Suppressor` computes, frame by frame."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(FEATURES, STATE), nn.Linear(2 * STATE, BANDS + 1)
        self.gru = nn.GRU(STATE, STATE, batch_first=True)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        seen = self.first(features).tanh()
        return self.last(torch.cat([seen, self.gru(seen)[0]], dim=-1))

    def save(self, path: Path) -> None:
        gru = self.gru
        layers = {
            "first": (self.first.weight, self.first.bias),
            "input": (gru.weight_ih_l0, gru.bias_ih_l0),
            "state": (gru.weight_hh_l0, gru.bias_hh_l0),
            "last": (self.last.weight, self.last.bias),
        }
        arrays = {}
        for name, layer in layers.items():
            arrays[name], arrays[f"{name}_bias"] = (one.detach().half().numpy() for one in layer)
        np.savez(path, **arrays)


def loss_on(network: Network, tables: Sequence[np.ndarray]) -> torch.Tensor:
    rows = nn.utils.rnn.pad_sequence([torch.tensor(one).float() for one in tables], True)
    is_real = torch.arange(rows.shape[1]) < torch.tensor([[len(one)] for one in tables])
    odds, rows = network(rows[..., :FEATURES])[is_real], rows[is_real]
    # A feature is the logarithm of an amplitude.
    rest, own = (10 ** (COMPRESSION * rows[:, at : at + BANDS]) for at in (0, FEATURES))
    gains = (COMPRESSION * nn.functional.logsigmoid(odds[:, :BANDS])).exp()
    of_voice = nn.functional.binary_cross_entropy_with_logits(odds[:, BANDS], rows[:, -1])
    error = gains * rest - own.minimum(rest)
    of_bands = (error.square() * torch.where(error < 0, LOSS_WEIGHT, 1)).mean()
    return of_bands + VOICE_WEIGHT * of_voice


def fit(tables: Sequence[np.ndarray], epochs: int = EPOCHS) -> Network:
    torch.manual_seed(0)
    network, checks, tables = Network(), tables[:100], tables[100:]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    steps = epochs * (len(tables) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, PEAK_RATE, steps, pct_start=0.1)
    for epoch in range(epochs):
        for batch in torch.randperm(len(tables)).split(BATCH)[: len(tables) // BATCH]:
            optimiser.zero_grad()
            loss_on(network, [tables[at] for at in batch]).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimiser.step()
            schedule.step()
        print(
            f"Epoch {epoch + 1}: {loss_on(network, checks).item():.4f} on other calls", flush=True
        )
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=Path, required=True, help="the folder of recordings")
    parser.add_argument("--rooms", type=Path, required=True, help="the folder of echoes and noise")
    flags = parser.parse_args()
    source = loudspeakers(flags.people, flags.rooms)
    calls = (source.call(np.random.default_rng(seed)) for seed in range(CALLS))
    fit([table for call in calls for table in examples_of(call)]).save(WEIGHTS)


if __name__ == "__main__":
    main()
