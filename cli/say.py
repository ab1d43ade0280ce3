"""`voxline say`."""

import json
import math
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..runtime.process import run
from ..tts.profiles import PROFILES
from .output import replacing
from .text_input import read_text

if TYPE_CHECKING:
    from ..media.encoders import Format
    from ..tts.speech import Problem, SpeechOptions
    from ..tts.voice_set import Voices

RATE = 24_000


@click.command()
@click.argument("text")
@click.option(
    "-o",
    "--output",
    default="speech.wav",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write: .wav, .mp3, .opus, .aac, .flac or .pcm.",
)
@click.option("--voice", metavar="VOICE", help="As for serve.  [default: by the language]")
@click.option(
    "--language",
    help="The text's, such as en or zh.  [default: the voice's, or told from the text]",
)
@click.option(
    "--profile", default="fast", type=click.Choice(list(PROFILES)), help="How the text is cut."
)
@click.option(
    "--speed", default=1.0, type=click.FloatRange(0.25, 4), help="1 is the voice's own pace."
)
@click.option("--style", help="How to speak, for a voice that takes instructions.")
@click.option(
    "--dry-run", is_flag=True, help="Load no model: print each chunk's source and words as JSON."
)
def say(
    text: str, output: Path, voice: str | None, language: str | None, dry_run: bool, **how: Any
) -> None:
    """Speak TEXT into a file. With - as TEXT, read standard input."""
    from ..media.encoders import CONTENT_TYPES
    from ..tts.spec import VoiceSpec
    from ..tts.text.scripts import base_language, language_of

    if math.isnan(how["speed"]):
        raise click.UsageError("--speed is from 0.25 to 4.")
    form = output.suffix.lower().removeprefix(".")
    if form not in CONTENT_TYPES:
        raise click.UsageError(f"Give -o a name that ends in .{', .'.join(CONTENT_TYPES)}.")
    try:
        choice = VoiceSpec.parse(voice) if voice else None
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    text = read_text(sys.stdin.buffer) if text == "-" else text
    if not text.strip():
        raise click.UsageError("The text is empty.")
    if language in (None, "auto"):
        language = (choice and choice.language) or language_of(text)
    if not (voice or dry_run) and base_language(language) not in ("en", "zh"):
        raise click.UsageError(f"There is no default voice for {language!r}: give --voice.")
    how["profile"] = PROFILES[how["profile"]]
    if dry_run:
        _print_chunks(text, language, how, streams=not choice or choice.engine != "kokoro")
        return
    with replacing(output) as path:
        seconds = _write(text, voice, language, how, form, path)
    click.echo(f"Wrote {seconds:.1f} s of speech to {output}", err=True)


def _print_chunks(text: str, language: str, how: dict[str, Any], streams: bool) -> None:
    from ..tts.text.chunker import chunks_of

    for chunk in chunks_of(text, language, how["profile"], streams):
        line = json.dumps({"source": chunk.source, "spoken": chunk.spoken}, ensure_ascii=False)
        click.echo(line.encode(errors="replace"))


def _write(
    text: str, voice: str | None, language: str, how: dict[str, Any], form: "Format", path: Path
) -> float:
    from ..runtime.models.files import ModelError
    from ..runtime.scheduler import Scheduler
    from ..tts.load import DEFAULT_VOICES, load_voices
    from ..tts.speech import SpeechOptions

    try:
        with closing(Scheduler("tts")) as scheduler:
            voices = load_voices(
                [voice] if voice else [], None, language, scheduler, DEFAULT_VOICES[:1]
            )
            if how["style"] and not voices.default.voice.takes_style:
                raise click.UsageError(f"The voice {voices.default.voice.name} takes no --style.")
            return run(_speak(text, voices, SpeechOptions(voices.default, **how), form, path))
    except ModelError as error:
        raise click.ClickException(str(error)) from None


async def _speak(
    text: str, voices: "Voices", speech_options: "SpeechOptions", form: "Format", path: Path
) -> float:
    from ..media.encoders import AudioEncoder
    from ..tts.speech import SpeechStream

    def report(problem: "Problem") -> None:
        if problem.code != "unsupported_script":
            raise click.ClickException(problem.message)
        click.echo(f"Warning: {problem.message} That text is left out.", err=True)

    samples, encoder, speech = (
        0,
        AudioEncoder(form, RATE, path),
        SpeechStream(speech_options, RATE, report),
    )
    speech.write(text)
    speech.finish()
    try:
        if speech_options.runner.voice.streams:  # Its loudness has to be known before it begins.
            await voices.warm_up()
        async for piece in speech.pieces():
            encoder.encode(piece.pcm)
            samples += len(piece.pcm)
    finally:
        encoder.finish()
        await voices.close()
    if not samples:
        raise click.ClickException("The text has nothing that can be spoken.")
    return samples / RATE
