"""Records when each word of a reply was played, so that the history holds only what was heard."""

from dataclasses import dataclass, field


@dataclass
class SpokenText:
    """It outlives its reply, whose audio it does not hold."""

    text: str = ""
    """All that was written. It is filled in when the reply ends."""
    fillers: list[slice] = field(default_factory=list)
    audible_at: float = 0.0
    """The monotonic time of the first frame."""
    marks: list[tuple[int, int]] = field(default_factory=list)
    """When each word or cue began, in ms from the first frame, and where in the text it ends."""

    def up_to(self, end: int) -> str:
        """Return the text up to an offset, without the fillers, which were not the model's."""
        text = self.text[:end]
        for filler in reversed(self.fillers):
            text = text[: filler.start] + text[filler.stop :]
        return text.strip()

    def begun_by(self, heard_ms: float) -> str:
        """Return the words that had begun by then."""
        return self.up_to(max((end for at_ms, end in self.marks if at_ms < heard_ms), default=0))
