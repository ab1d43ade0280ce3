from voxline.probe.replay import ReplayedTurn, ReplayResult
from voxline.probe.replay_source import Exchange
from voxline.probe.reporting.comparison import print_replay

MARKUP = "[bold]:smile:\x1b[2J\u202e\ud800"


def test_both_sides_are_printed_and_their_text_stays_text(capsys):
    then = Exchange(0, 500, MARKUP, answered=MARKUP, voice_to_voice_ms=700)
    now = Exchange(0, 500, "", interrupted=True)
    turns = [ReplayedTurn(0, then, now), ReplayedTurn(61_000, None, now)]
    print_replay(ReplayResult(MARKUP, 90_000, 62_000, True, MARKUP, [MARKUP], turns))
    text = capsys.readouterr().out
    assert text.count("[bold]:smile:") == 5 and not {"\x1b", "\u202e"} & set(text)
    assert all(part in text for part in ("700 ms", "1:01.0", "(interrupted)", "(no turn ended"))
