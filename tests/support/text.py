"""The text front end, as a writer drives it."""

import re

from voxline.languages.scripts import join
from voxline.tts.profiles import DEFAULT_PROFILE
from voxline.tts.text.chunker import Chunker, Stall


def written(
    parts, language="en", profile=DEFAULT_PROFILE, streams=True, stall=Stall.NONE, finish=True
):
    """The chunks, each taken as soon as it is there."""
    chunker, chunks = Chunker(language, profile, streams), []

    def take_all(stall):
        read = -1
        while (chunk := chunker.take(stall)) or chunker.reading:
            assert chunk or chunker._markup.at > read, "it neither reads on nor gives a chunk"
            chunks.extend([chunk] if chunk else [])
            read = chunker._markup.at

    for part in parts:
        take_all(stall)
        chunker.write(part)
    if finish:
        chunker.finish()
    take_all(stall)
    assert chunker.exhausted or not finish
    return chunks


def plain(text):
    return join(re.findall(r"[^\W_]+(?:'\w+)?", text.lower()))
