"""Defines the rule table and the helpers that a language's rules are written with.

The normalizer settles text at a word of only letters, or at a punctuation mark and a space. So a
rule may look back freely, but ahead only as far as the first of these, and at most 350 characters.
A word whose rule must look further is one that its language's `Breaks.looks_ahead` finds.
"""

import functools
import re
from collections.abc import Callable

Match = re.Match[str]
Read = Callable[[Match], str | None]
"""Returns the words for a match, or None to leave it to later rules."""

CONTEXT_CHARS = 40

_ENDINGS = (
    "com|org|net|edu|gov|io|ai|co|dev|app|info|me|tv|cn|uk|de|fr|jp|ca|au|eu|us|xyz|biz|shop|site|tech|cloud|COM|ORG|NET"
    "|txt|pdf|docx?|xlsx?|csv|json|ya?ml|toml|md|html?|css|js|ts|py|sh|exe|zip|png|jpe?g|wav|mp[34]"
    "|tsx|jsx|cpp|java|rs|xml|ini|cfg|conf|log|env"
)
_PATH = r"(?:[/?#][\w/%.~+=&?#:@-]{0,200}(?<![.?:]))?"
_ADDRESS = (
    rf"(?:https?://|www\.)[\w.-]{{1,100}}(?<!\.)(?::\d{{1,5}})?{_PATH}"
    r"|\w[\w.+-]{0,63}@[\w-]{1,63}(?:\.[\w-]{1,30}){1,4}"
    rf"|(?:\w[\w-]{{0,29}}\.){{1,4}}(?:{_ENDINGS})\b{_PATH}"
)
_PART = r"[\w.$-]{1,40}(?<![.-])"
_FOLDER = r"\.?[A-Za-z_][\w.-]{0,40}(?<![.-])"
_FILE_PATH = (
    rf"(?<![\w/.)%°-])(?<!\d )(?:~|\.\.?)?(?:/\.\.){{0,4}}/{_FOLDER}(?:/{_PART}){{1,9}}/?"
    rf"|(?<![^ \n(\"“])(?<!\d )(?:~|\.\.?)?/{_FOLDER}/?"
    rf"|~/{_PART}|\b[A-Za-z]:(?:\\{{1,2}}{_PART}){{1,9}}"
    rf"|(?:[A-Za-z_][\w-]{{0,30}}/){{1,9}}[\w-]{{1,40}}\.(?:{_ENDINGS})\b"
)
# A voice would take these parts of a path for other words, such as "et cetera".
_SPELLED = {"etc": "E-T-C", "usr": "U-S-R", "tmp": "T-M-P", "www": "W W W"}


class Rules:
    """Patterns with their readings, tried in order. Use an instance as a decorator to add one."""

    def __init__(self) -> None:
        self.all: list[tuple[re.Pattern[str], Read]] = []

    def __call__(self, *patterns: str) -> Callable[[Read], Read]:
        def add(read: Read) -> Read:
            self.all += [(re.compile(pattern, re.ASCII), read) for pattern in patterns]
            return read

        return add

    def include(self, *others: "Rules") -> None:
        self.all += [rule for other in others for rule in other.all]

    def words(self, table: dict[str, str]) -> None:
        """Add patterns that are always read as the same words."""
        for pattern, spoken in table.items():
            self(pattern)(lambda _, spoken=spoken: spoken)

    def addresses(self, marks: dict[str, str], digits: Callable[[str], str]) -> None:
        """Add the rule for URLs, emails and files. It skips a URL's scheme and query."""
        names = _SPELLED | marks

        @self(_ADDRESS, _FILE_PATH)
        def read(match: Match) -> str:
            address = re.sub(r"^https?://|/?[?#].*|/$", "", match[0])
            parts = re.findall(r"[A-Za-z]+|\d+|.", re.sub(r"%\w\w|\\(?=\\)", " ", address))
            said = (digits(p) if p.isdigit() else names.get(p, p * p.isalpha()) for p in parts)
            return " ".join(filter(None, said))

    def read(self, text: str, at: int, stop: int) -> tuple[int, str] | None:
        """Return the end and the words of the first rule that matches from `at`, within `stop`."""
        for pattern, read in self.all:
            if (match := pattern.match(text, at)) and match.end() > stop:
                match = pattern.match(text, at, stop)
            if match and (spoken := read(match)) is not None:
                return match.end(), spoken
        return None


def after(match: Match, pattern: str) -> bool:
    """Return whether `match` comes right after `pattern`, ignoring case."""
    before = match.string[max(0, match.start() - CONTEXT_CHARS) : match.start()]
    return bool(_compiled(rf"(?i:{pattern})\Z").search(before))


def before(match: Match, pattern: str) -> bool:
    """Return whether `match` comes right before `pattern`."""
    return bool(_compiled(pattern).match(match.string, match.end()))


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Compile a rule's context once. There are more than `re` is sure to keep in its own cache."""
    return re.compile(pattern, re.ASCII)


def any_of(words: "dict[str, str] | list[str]") -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))


def pairs(table: str) -> dict[str, str]:
    """Parse a table such as "Mr Mister, e.g for example" into a dict keyed by first words."""
    return {key: " ".join(rest) for key, *rest in map(str.split, table.split(","))}
