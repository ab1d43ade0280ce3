"""Turns the bytes of a user's file into text."""

from typing import NamedTuple

# Among all the encodings that there are, a file of a few words could not be told.
_UNICODE = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"
_UNICODE += "utf-32", "utf-32-le", "utf-32-be"
_OLDER = "cp1252", "gb18030"


class DecodedText(NamedTuple):
    text: str
    warning: str | None
    """What to tell the user, if the encoding had to be guessed."""


def decoded(data: bytes) -> DecodedText:
    """Read text in Unicode, Windows-1252 or GBK. Raises ValueError for anything else."""
    import chardet  # It loads its models.

    sample = data.replace(b"\x1b", b" ")  # A terminal's colour codes would look like binary data.
    encoding = chardet.detect(
        sample,
        max_bytes=len(data) + 1,  # The only character that is not ASCII may be anywhere.
        include_encodings=_UNICODE + _OLDER,
        no_match_encoding=None,
        compat_names=False,
    )["encoding"]
    if not encoding:
        raise ValueError("it is not plain text in a known encoding")
    warning = f"Read as {encoding}. If that is wrong, save it as UTF-8."
    return DecodedText(data.decode(encoding), warning if encoding in _OLDER else None)
