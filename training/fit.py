"""Fits the turn model again, and writes its weights into the source. See README.md."""

import argparse
import json
import pickle
import sys
import zlib
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import takes
from fit_heads import fit_heads
from fit_words import cases, fit_cues

from examples import Cutter, Example
from voxline.agent.turn_models import weights
from voxline.agent.turn_models.cues import all_cues, cues_of_form
from voxline.languages.known import known_languages

# How many variations of each recording are heard. `callers/` has no licence, and is never read.
VARIATIONS = {"bank": 6, "coffee": 3, "accents": 3, "words": 2, "meetings": 8, "sounds": 8}
SYNTHETIC_TURNS = 900


def write_cue_weights() -> None:
    fitted = {}
    for language in known_languages():
        if given := list(cases(takes.written_turns(language.code))):
            fitted[language.code] = fit_cues(given, partial(all_cues, lists=language.turn_words))
        if language.code == "en":
            of_form = partial(cues_of_form, lists=language.turn_words)
            fitted[weights.OTHER_LANGUAGES] = fit_cues(given, of_form)
    for code, of_cue in fitted.items():
        text = json.dumps(of_cue, ensure_ascii=False, separators=(",", ":"))
        (weights.FOLDER / f"words-{code}.json").write_text(text + "\n", "utf-8")


def planned(people: Path) -> Iterator[tuple[takes.Take, int]]:
    for folder, count in VARIATIONS.items():
        yield from ((take, n) for take in takes.recorded(people, folder) for n in range(count))
    for take in (*takes.synthetic_turns(SYNTHETIC_TURNS), *takes.synthetic_remarks()):
        yield take, 1


def heard(people: Path, noises: Path, kept: Path) -> Iterator[Example]:
    """Yield all examples. Those of each take are kept in a file, since they take long to make."""
    cutter, plan = cache(partial(Cutter, noises)), list(planned(people))
    kept.mkdir(parents=True, exist_ok=True)
    for done, (take, variation) in enumerate(plan, 1):
        file = kept / f"{take.source}-{zlib.crc32(take.name.encode())}-{variation}.pickle"
        if not file.exists():
            file.write_bytes(pickle.dumps(cutter().examples(take, variation)))
            print(f"\rHeard {done} of {len(plan)} takes", end="", file=sys.stderr)
        yield from pickle.loads(file.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--people", type=Path, help="the folder of recordings; without it only words are fitted")
    add("--noises", type=Path, help="a folder of recorded noise")
    add("--keep", type=Path, default=Path(".examples"), help="where examples are kept")
    add("--half", choices=("tuning", "held-out"), help="fit on this half of the recordings alone")
    flags = parser.parse_args()
    if bool(flags.people) != bool(flags.noises):
        parser.error("--people and --noises go together")
    write_cue_weights()
    if flags.people:
        examples = heard(flags.people, flags.noises, flags.keep)
        chosen = [one for one in examples if not flags.half or one.half in (None, flags.half)]
        np.savez(weights.FOLDER / "heads.npz", **fit_heads(chosen))


if __name__ == "__main__":
    main()
