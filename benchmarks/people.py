"""Measures recognition and turn-taking on recordings of real people, with the probe's trials.

The folder has a clips.jsonl, and the subfolders that docs/performance.md lists.
"""

import argparse
import contextlib
import dataclasses
import json
import random
import re
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import noise_trials as noisy
import people_tables as tables
import people_trials as trials
import phrases
import servers
import voices

from voxline.media.audio import SEND_RATE
from voxline.media.files import wav_writer
from voxline.probe.base_caller import CallError
from voxline.probe.clip_caller import ClipCaller
from voxline.probe.clips import ClipLabels, ClipListError, LabelledClip, read_clips
from voxline.probe.outcomes import ClipOutcome
from voxline.probe.trials import ClipProbe, Trial
from voxline.runtime.process import run

COFFEE_VOCABULARY = "mocha latte americano cappuccino espresso roast iced drip triple ounce"
MANDARIN_FLAGS = ["--language=zh", "--voice=en_US-ljspeech-medium"]
MANDARIN_INTERRUPTS = {"backchannel": False, "wait": True}  # The other kinds are turns.
TALKERS = {"telephone talk": ["bank"], "wideband talk": ["accents", "german", "meetings"]}
DROP_DB = 20


def vocabulary_flags(folder: str) -> list[str]:
    """Returns the flags that an application for a folder's callers would give its server."""
    words = COFFEE_VOCABULARY.split() if folder == "coffee" else []
    return [f"--vocabulary={word}" for word in words]


class Bench:
    """Runs scenarios and prints their figures. It keeps each clip's outcome under a title."""

    def __init__(self, flags: argparse.Namespace) -> None:
        self._flags = flags
        self.outcomes: dict[str, list[ClipOutcome]] = {}

    def turns(self, folder: str) -> None:
        clips = self._clips(folder)
        with self._server(*self._vocabulary(folder)) as url:
            self._measure(f"Turns in {folder}/", url, clips, more=tables.timer_row(clips))

    def unfinished(self) -> None:
        texts = {"tuning": phrases.UNFINISHED, "held-out": phrases.UNFINISHED_HELD_OUT}
        with tempfile.TemporaryDirectory() as folder:
            planned = {
                f"unfinished/{half}-{number}.wav": (text, number % len(voices.VOICES))
                for half, some in texts.items()
                for number, text in enumerate(some)
            }
            clips = self._chosen(
                LabelledClip(
                    Path(folder, Path(file).name),
                    ClipLabels(file=file, text=text.replace("| ", "")),
                )
                for file, (text, _) in planned.items()
            )
            for clip in clips:
                text, voice = planned[clip.labels.file]
                with wav_writer(clip.path, SEND_RATE) as append:
                    append(voices.hesitation(text, voices.VOICES[voice]))
            with self._server() as url:
                self._measure(f"Synthetic phrases with a pause of {voices.PAUSE_S} s", url, clips)

    def interruptions(self) -> None:
        clips = self._clips("words", "meetings", "sounds")
        clips = [relabelled(c, spoken=not c.labels.file.startswith("sounds/")) for c in clips]
        with self._server() as url:
            self._measure("Words and sounds over a reply", url, clips)

    def early_answers(self) -> None:
        clips = [relabelled(clip, interrupts=None) for clip in self._clips("words", text="yes")]
        title = 'A "yes" while the agent talks on after its question'
        with self._server() as url:
            self._measure(title, url, clips, trials.answer_early)

    def other_voices(self) -> None:
        for name, background in self._talk().items():
            self._over(name, background)

    def noise(self) -> None:
        if not (rooms := self._flags.rooms):
            return print("Noise is left out, since --rooms was not given.", file=sys.stderr)
        for path in sorted((rooms / "noise").iterdir()):
            self._over(path.name, noisy.noise(path))

    def television(self) -> None:
        trial = noisy.BeforeTelevision(self._talk()["wideband talk"], self._flags.below_db)
        title = f"Coffee orders, and then a television {trial.below_db:g} dB below"
        self._orders(title, trial, trial.tally.rows(noisy.ANSWERED, noisy.TRANSCRIBED))

    def drop(self) -> None:
        trial = noisy.Altered(partial(noisy.dropped, db=DROP_DB))
        title = f"Coffee orders that drop {DROP_DB} dB half way"
        self._orders(title, trial, trial.tally.rows(noisy.SERVED))

    def whispers(self) -> None:
        trial = noisy.Altered(noisy.whispered)
        self._orders("Coffee orders without their voicing", trial, trial.tally.rows(noisy.SERVED))

    def mandarin(self) -> None:
        clips = [
            relabelled(clip, interrupts=MANDARIN_INTERRUPTS.get(clip.labels.model_dump()["kind"]))
            for clip in self._clips("mandarin")
        ]
        with self._server(*MANDARIN_FLAGS) as url:
            self._measure("Mandarin", url, clips)

    def _talk(self) -> dict[str, noisy.Background]:
        # These people say none of an order's phrases, so can't supply one by chance.
        people = self._flags.people
        return {
            name: noisy.talk([clip for folder in folders for clip in read_clips(people / folder)])
            for name, folders in TALKERS.items()
        }

    def _over(self, name: str, background: noisy.Background) -> None:
        if re.search(self._flags.background, name):
            trial = noisy.OverBackground(background, self._flags.below_db)
            title = f"Coffee orders, with {name} {trial.below_db:g} dB below"
            self._orders(title, trial, trial.tally.rows(noisy.SERVED, noisy.JOINED))

    def _orders(self, title: str, trial: Trial, more: tables.Rows) -> None:
        with self._server(*self._vocabulary("coffee")) as url:
            clips = self._clips("coffee")
            self._measure(title, url, clips, trial, noisy.CallerWithBackground, more)

    def _clips(self, *folders: str, text: str | None = None) -> list[LabelledClip]:
        clips = (clip for folder in folders for clip in read_clips(self._flags.people / folder))
        return self._chosen(clip for clip in clips if text in (None, clip.labels.text))

    def _chosen(self, clips: Iterator[LabelledClip]) -> list[LabelledClip]:
        chosen = [clip for clip in clips if is_chosen(clip.labels.file, self._flags)]
        most = self._flags.sample
        return random.Random(0).sample(chosen, min(most, len(chosen))) if most else chosen

    def _vocabulary(self, folder: str) -> list[str]:
        return [] if self._flags.no_vocabulary else vocabulary_flags(folder)

    @contextlib.contextmanager
    def _server(self, *flags: str) -> Iterator[str]:
        if self._flags.url:
            yield self._flags.url
            return
        with servers.measured(self._flags.server, self._flags, *flags) as server:
            yield server.url
            if server.llm_url:
                print(f"\nThe LLM had {server.llm_requests()} requests.", file=sys.stderr)

    def _measure(
        self,
        title: str,
        url: str,
        clips: list[LabelledClip],
        trial: Trial | None = None,
        caller: type[ClipCaller] = ClipCaller,
        more: tables.Rows | None = None,
    ) -> None:
        tell = partial(print, end="", file=sys.stderr, flush=True)
        tell(f"{title}, {len(clips)} clips ")
        probe = ClipProbe(url, parallel=self._flags.parallel, new_caller=caller)
        probe.on_outcome = lambda one: tell("E" if one.error else ".")
        if eagerness := self._flags.eagerness:
            audio = {"input": {"turn_detection": {"type": "semantic_vad", "eagerness": eagerness}}}
            session = {"type": "realtime", "audio": audio}
            probe.setup = [{"type": "session.update", "session": session}]
        outcomes = self.outcomes[title] = run(probe.run(clips, trial))
        print("", *probe.errors, sep="\n", file=sys.stderr)
        tables.print_figures(title, outcomes, more or {})
        tables.print_worst(outcomes, self._flags.worst)
        if path := self._flags.json:
            path.write_text(json.dumps(self.outcomes, default=dataclasses.asdict, indent=1))


SCENARIOS = {
    **{
        name: partial(Bench.turns, folder=name) for name in ("callers", "bank", "coffee", "accents")
    },
    "unfinished": Bench.unfinished,
    "interruptions": Bench.interruptions,
    "early-answers": Bench.early_answers,
    "other-voices": Bench.other_voices,
    "noise": Bench.noise,
    "television": Bench.television,
    "drop": Bench.drop,
    "whispers": Bench.whispers,
    "mandarin": Bench.mandarin,
}


def relabelled(clip: LabelledClip, **labels: object) -> LabelledClip:
    return LabelledClip(clip.path, clip.labels.model_copy(update=labels))


def is_chosen(file: str, flags: argparse.Namespace) -> bool:
    half = "held-out" if trials.is_held_out(file) else "tuning"
    return flags.half in (None, half) and bool(re.search(flags.match, file))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--people", type=Path, required=True, help="the folder of recordings")
    add("--rooms", type=Path, help="a folder whose noise/ has recordings of noise")
    add("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    add("--half", choices=("tuning", "held-out"))
    add("--match", default="", metavar="REGEX", help="only the clips whose file matches")
    add("--sample", type=int, metavar="N", help="only N clips of each scenario, always the same")
    add("--url", help="measure this running server, with whatever flags it has")
    add("--server", choices=servers.NAMES, default="voxline")
    servers.add_flags(parser)
    add("--eagerness", choices=("high", "medium", "low"))
    add("--no-vocabulary", action="store_true", help="don't tell the server the coffee's names")
    add("--below-db", type=float, default=10, help="how much quieter noise and other voices are")
    add("--background", default="", metavar="REGEX", help="only the noises or talk that match")
    add("--parallel", type=int, default=1, metavar="N", help="calls at once, which slow each other")
    add("--json", type=Path, help="write each clip's result here")
    add("--worst", type=int, default=15, metavar="N", help="how many faulty clips to list")
    flags = parser.parse_args()
    bench = Bench(flags)
    try:
        for name in flags.only:
            SCENARIOS[name](bench)
    except (CallError, ClipListError) as error:
        sys.exit(f"\n{error}")


if __name__ == "__main__":
    main()
