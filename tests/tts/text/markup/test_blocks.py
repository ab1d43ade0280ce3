"""Prose is spoken whatever stands before it, and what is not prose is not. Model-labelled."""

import pytest

from support.text import plain, written
from voxline.languages.scripts import join

FILE = "iVBORw0KGgo" * 60


@pytest.fixture
def said(tokens_of):
    return lambda text: plain(join([token.spoken for token in tokens_of(text)]))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("One.\n~~~\nand then it rained\n~~~\nand stopped", "one and then it rained and stopped"),
        ("Story:\n~~~\nIt was late.\n~~~\nShe slept.", "story it was late she slept"),
        ("Setup\n~~~~~\nStep one\n\nUsage\n~~~~~\nrun it", "setup step one usage run it"),
        ("~~~~~~~~~~~~~~~~\r\nTitle\r\n~~~~~~~~~~~~~~~~\r\nText.", "title text"),
        ("~~~ Chapter Two ~~~\nShe woke.", "chapter two she woke"),
        ("~~~ later\nShe woke.", "later she woke"),
        ("Menu:\n~~~~~\nsoup of the day\nfish\n\nEnjoy.", "menu soup of the day fish enjoy"),
        ("Milk\n~~~\n- eggs\n~~~\n- tea", "milk eggs tea"),
        ("~~~好的\n第一章\n~~~\n天亮了。\n~~~\n完", "好的第一章天亮了完"),
    ],
)
def test_tildes_divide_and_underline(said, text, words):
    assert said(text) == words


@pytest.mark.parametrize(
    "code",
    [
        "~~~python\n\nimport os\n~~~",
        "~~~\nls -la\n~~~~~",
        "~~~ js\nlet a\n~~~",
        "Run:\n~~~\nmake all\n~~~",
        "  ~~~sh\n  make\n  ~~~",
        "```\nA sentence in a fence.\n```",
        "```py\nparts = text.split('```')\nprint(parts)\n```",
        '```py\nif "````json" in text:\n    name = "a"```',
    ],
)
def test_fenced_code_is_not_spoken(said, code):
    assert said(f"Before.\n{code}\nAfter.").replace(" run", "") == "before after"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A <!-- slip. More. <!-- hidden --> End.", "a slip more end"),
        ("A <!-- slip.\n\nOne --> two.", "a slip one two"),
        ("<!-- Oops\nThe lamp went out.", "oops the lamp went out"),
        ("<!-- hidden\n\nand hidden -->Hi", "hi"),
        ("It starts with <!-- and ends with -->.", "it starts with and ends with"),
        ("Type `<!--` first, then `-->` last.", "type first then last"),
        ("她输入了<!--然后灯灭了。", "她输入了然后灯灭了"),
        ("He typed <script> by mistake. It broke.", "he typed by mistake it broke"),
        ("<style>\np { color: red }\n\nIt broke.", "it broke"),
        ("Try:\n```py\nprint(1)\n\nThat prints one.", "try that prints one"),
        ("Try:\n```py\nx = 1\n\nThen this.\n\n```py\ny = 2\n```\nDone.", "try then this done"),
        ("Try:\n```py\ndef f():\n    Return the sum.\n    retu", "try"),
        ("Use ```make```\nThen go home.\n```\nx\n```", "use make then go home"),
        ("Put code in ```\nThen send it.", "put code in then send it"),
        ("运行：\n```\nls\n\n然后告诉我。", "运行然后告诉我"),
        ('<a href="x.html Click here. It is good.', "click here it is good"),
        ('<a href="x.html>Click</a> and "go" on.', "click and go on"),
        ("<![CDATA[Hello]]> there", "hello there"),
    ],
)
def test_a_mark_that_is_never_closed_takes_no_prose_with_it(said, text, words):
    assert said(text) == words


@pytest.mark.parametrize(
    "markup",
    [
        f'<img alt="" src="data:image/png;base64,{FILE}">',
        f"<a href=https://example.com/{FILE}></a>",
        f"![](data:image/png;base64,{FILE})",
        f'<svg\n  viewBox="0 0 1 1"><path d="{"M 1 2 L 3.5 4 " * 40}"/></svg>',
        '<img alt="One. Two > one." onclick="x=>y">',
        '<button own @click="go" :kind="b"></button>',
        "<Card onClick={() => go} style={{top: 1}}/>",
        "<?php echo 1; ?>",
    ],
    ids=lambda markup: markup[:20],
)
def test_a_tag_of_any_length_is_silent(said, markup):
    assert said(f"Before. {markup} After.") == "before after"


@pytest.mark.parametrize("start", ['<img src="data:', "![](data:"])
def test_a_long_tag_that_is_cut_off_is_silent(said, start):
    assert said(f"Before. {start}{FILE}") == "before"


CALL = '{"name": "book", "arguments": {"note": "By the door ] please."}}'


@pytest.mark.parametrize(
    "call",
    [
        CALL,
        f"[\n  {CALL}\n]",
        '{"type": "function", "function": {"name": "book"}}',
        '{"type": "tool_use", "id": "t1", "name": "book", "input": {"guests": 4}}',
        '{"tool": "book", "params": {"guests": 4}}',
        "[book(guests=4), pay()]",
        '<function=book>{"guests": 4}</function>',
        '<function=book{"guests": 4}</function>',
        '<function=book>{"guests": 4}',
        f"<functioncall> {CALL}",
        f"<tool_call>{CALL}",
        "<tool_call>\n<function=book>\n<parameter=n>\n4\n</parameter>\n</function>\n</tool_call>",
        '<function_calls><invoke name="book">Four</invoke></function_calls>',
        '<minimax:tool_call><invoke name="book">Four</invoke></minimax:tool_call>',
        "<tool_response>It is sunny.</tool_response>",
        f"[TOOL_CALLS][{CALL}]",
        f"[TOOL_CALLS] [{CALL[:-1]}",
        '[TOOL_CALLS]book[CALL_ID]a1b[ARGS]{"guests": 4}',
        '[TOOL_REQUEST]{"guests": 4}[END_TOOL_REQUEST]',
        '<|python_tag|>search.call(query="rain")<|eom_id|>',
        '<|tool_call|>[{"name": "book"}]',
        "<|tool_call>call:book{guests:4}<tool_call|>",
        "<|tool_call_start|>[book(guests=4)]<|tool_call_end|>",
        "<|tool_calls_section_begin|><|tool_call_begin|>book:0<|tool_calls_section_end|>",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>book\n```json\n{}\n```<｜tool▁calls▁end｜>",
        '<|channel|>commentary to=functions.book json<|message|>{"guests": 4}<|call|>',
        '<|START_ACTION|>[{"guests": 4}]<|END_ACTION|>',
    ],
    ids=lambda call: ascii(call)[:30],
)
def test_a_leaked_tool_call_is_not_spoken(said, call):
    assert said(f"One moment. {call} It is booked.") == "one moment it is booked"
    assert said(f"One moment. {call[: call.rfind('4') if '4' in call else None]}") == "one moment"


def test_other_json_is_spoken(said):
    assert said('It is {"name": "Ann"} or {a, b}.') == "it is name ann or a b"
    assert said('It is {"function": "sum", "input": "a"}.') == "it is function sum input a"


@pytest.mark.parametrize(
    "thought", ["<|channel>thought\nLet me see.<channel|>", "<|START_THINKING|>Hm.<|END_THINKING|>"]
)
def test_reasoning_between_control_tokens_is_not_spoken(said, thought):
    assert said(f"{thought}It is noon.") == "it is noon"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Pick option [2] or [3].", "pick option two or three"),
        ("Press [1] now.", "press one now"),
        ("请选择[2]。", "请选择二"),
        ("So a[0] is first.", "so a zero is first"),
        ("Use [user_name] as the key.", "use user name as the key"),
        ("Mark [x] for yes.", "mark x for yes"),
        ("<Name>, welcome back.", "name welcome back"),
        ("Tags: <think>, and so on. Both work.", "tags think and so on both work"),
        ("It rained [1][2], then stopped.[3] Bye. [end_turn]", "it rained then stopped bye"),
        ("It is a good option [1], and in use [2].", "it is a good option and in use"),
        ("它有重要作用[1]，是好的选择[2]。", "它有重要作用是好的选择"),
        ("- [x] Milk\n- [ ] Tea", "milk tea"),
    ],
)
def test_a_bracketed_word_is_spoken_where_its_sentence_needs_it(said, text, words):
    assert said(text) == words


@pytest.mark.parametrize(
    "start", ["One.\n\n~~~\n\n", "One.\n~~~~\n", "One <!-- slip.\n\n", "One. [TOOL_CALLS][{}] "]
)
def test_prose_does_not_wait_for_the_end_of_the_text(start):
    text = (
        f"{start}The storm came. It blew all night, and it did not stop until the sun was up again"
    )
    assert "The storm came." in [chunk.spoken for chunk in written(text, finish=False)]
