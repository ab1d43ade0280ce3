import pytest

from voxline.languages.known import language_of
from voxline.tts.text.chunker import Chunker, Stall


def _tokens(parts, language, lexicon, stall):
    chunker, tokens = Chunker(language, lexicon=lexicon), []
    for part in [*parts, None]:
        chunker.finish() if part is None else chunker.write(part)
        while (chunk := chunker.take(stall)) or chunker.reading:
            tokens += chunk.tokens if chunk else []
    assert chunker.exhausted
    return tokens


def _reading(tokens):
    return [(t.start, t.spoken.rstrip(".,。，"), t.cues, t.pronunciation, t.rate) for t in tokens]


@pytest.fixture
def tokens_of():
    """Returns a text's tokens, after checking that they are the same wherever the text is split."""

    def tokens_of(text, lexicon=None, language=None):
        language = language or language_of(text).code
        whole = _tokens([text], language, lexicon, Stall.NONE)
        for parts in [text, *([text[:cut], text[cut:]] for cut in range(1, len(text)))]:
            assert _reading(_tokens(parts, language, lexicon, Stall.NONE)) == _reading(whole), parts
        return whole

    return tokens_of
