"""The `voxline say` command, which speaks a text into an audio file."""

import json
import math
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from ..runtime.process import run
from ..runtime.scheduler import Scheduler
from ..tts.profiles import PROFILES
from ..tts.spec import VoiceSpec
from ..tts.text.decoding import decoded
from .output import OUTPUT_FILE, replacing

if TYPE_CHECKING:
    from ..media.encoders import Format
    from ..tts.options import SpeechOptions
    from ..tts.pieces import Problem
    from ..tts.voice_set import Voices

RATE = 24_000
MAX_INPUT_BYTES = 1_000_000  # This is about 18 hours of English.


@click.command()
@click.argument("text")
@click.option(
    "-o",
    "--output",
    default="speech.wav",
    type=OUTPUT_FILE,
    help="The file to write: .wav, .mp3, .opus, .aac, .flac or .pcm.",
)
@click.option("--voice", metavar="VOICE", help="The voice, as for serve.  [default: by language]")
@click.option(
    "--language",
    help="The text's language, such as en or zh.  [default: the voice's, or detected]",
)
@click.option(
    "--profile", default="fast", type=click.Choice(list(PROFILES)), help="How to chunk the text."
)
@click.option(
    "--speed", default=1.0, type=click.FloatRange(0.25, 4), help="1 is the voice's own pace."
)
@click.option("--style", help="How to speak, for a voice that takes instructions.")
@click.option("--lexicon", metavar="FILE", help="How to say some words, as for serve.")
@click.option(
    "--dry-run", is_flag=True, help="Load no model: print each chunk's source and words as JSON."
)
def say(
    text: str,
    output: Path,
    voice: str | None,
    language: str | None,
    profile: str,
    speed: float,
    style: str | None,
    lexicon: str | None,
    dry_run: bool,
) -> None:
    """Speak TEXT into a file. With - as TEXT, read standard input."""
    # Slow imports are kept inside functions, so that the other commands start quickly.
    from ..languages.known import language_for, language_of
    from ..media.encoders import CONTENT_TYPES
    from ..runtime.models.files import ModelError
    from ..tts.load import load_voices
    from ..tts.options import SpeechOptions
    from ..tts.pieces import left_out
    from ..tts.text.chunker import chunks_of
    from ..tts.text.lexicon import Lexicon
    from ..tts.text.markup.stripper import left_out_of

    if math.isnan(speed):
        raise click.UsageError("--speed must be from 0.25 to 4.")
    audio_format = output.suffix.lower().removeprefix(".")
    if audio_format not in CONTENT_TYPES:
        raise click.UsageError(f"Give -o a name that ends in .{', .'.join(CONTENT_TYPES)}.")
    try:
        spec = VoiceSpec.parse(voice) if voice else None
        words = Lexicon.read(lexicon) if lexicon else Lexicon()
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    text = read_text(sys.stdin.buffer) if text == "-" else text
    if not text.strip():
        raise click.UsageError("The text is empty.")
    if language in (None, "auto"):
        language = (spec and spec.language) or language_of(text).code
    if dry_run:
        voice_streams = not spec or spec.options.get("exact") != "true"
        for chunk in chunks_of(text, language, PROFILES[profile], voice_streams, words):
            line = json.dumps({"source": chunk.source, "spoken": chunk.spoken}, ensure_ascii=False)
            click.echo(line.encode(errors="replace"))
        for hidden in left_out_of(text):
            _report(left_out(hidden))
        return
    if not voice and not language_for(language).voices:
        raise click.UsageError(f"There is no default voice for {language!r}: give --voice.")
    try:
        with replacing(output) as path, closing(Scheduler("tts")) as scheduler:
            names = [voice] if voice else []
            voices = load_voices(names, None, language, scheduler, max_defaults=1)
            if style and not voices.default.voice.takes_style:
                raise click.UsageError(f"The voice {voices.default.voice.name} takes no --style.")
            options = SpeechOptions(voices.default, PROFILES[profile], speed, style, words)
            seconds = run(_speak(text, voices, options, audio_format, path))
    except ModelError as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"Wrote {seconds:.1f} s of speech to {output}", err=True)


def read_text(file: BinaryIO) -> str:
    """Read plain text, and refuse documents and binary files."""
    data = file.read(MAX_INPUT_BYTES + 1)
    if len(data) > MAX_INPUT_BYTES:
        raise click.ClickException(f"The input is over {MAX_INPUT_BYTES:,} bytes. Split it.")
    if data.startswith(b"{\\rtf"):
        raise click.ClickException("The input is a document, not plain text. Save it as text.")
    try:
        text, warning = decoded(data)
    except ValueError as error:
        raise click.ClickException(f"Can't read the input: {error}. Save it as UTF-8.") from None
    if warning:
        click.echo(warning, err=True)
    return text


async def _speak(
    text: str, voices: "Voices", options: "SpeechOptions", audio_format: "Format", path: Path
) -> float:
    """Write the speech to `path`, and return its length in seconds."""
    from ..media.encoders import AudioEncoder
    from ..tts.speech import SpeechStream

    encoder = AudioEncoder(audio_format, RATE, path)
    speech = SpeechStream(options, RATE, _report)
    speech.write(text)
    speech.finish()
    samples = 0
    try:
        if options.runner.voice.streams:  # Warming up measures a streaming voice's loudness.
            await voices.warm_up()
        async for piece in speech.pieces(after_calls=True):  # Nobody is waiting on a line.
            encoder.encode(piece.pcm)
            samples += len(piece.pcm)
    finally:
        encoder.finish()
        await voices.close()
    if not samples:
        raise click.ClickException("The text has nothing that can be spoken.")
    return samples / RATE


def _report(problem: "Problem") -> None:
    """Warn of text that is left out. Raises ClickException if the voice has failed."""
    if problem.code == "unsupported_script":
        click.echo(f"Warning: {problem.message} That text is left out.", err=True)
    elif problem.lost:
        raise click.ClickException(problem.message)
    else:
        click.echo(f"Warning: {problem.message}", err=True)
