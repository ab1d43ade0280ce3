import pytest

from voxline.agent.history import History


def test_empty_messages_are_left_out_and_neighbours_of_one_role_are_joined():
    history = History(1000)
    for role, text in [("user", "a"), ("assistant", ""), ("user", "b"), ("assistant", "c")]:
        history.add(role, text)
    for _ in range(2):
        assert [tuple(message.values()) for message in history.messages()] == [
            ("user", "a b"),
            ("assistant", "c"),
        ]


def test_a_long_call_stays_bounded_starts_with_the_caller_and_seldom_changes_its_start():
    history, starts = History(2000), set()
    for turn in range(1000):
        history.add("user", f"question {turn}")
        prompt = history.messages()
        assert prompt[0]["role"] == "user" and prompt[-1]["content"] == f"question {turn}"
        assert sum(len(message["content"]) for message in prompt) < 2100
        starts.add(prompt[0]["content"])
        history.set_text(history.add("assistant", ""), "an answer of some length")
        history.trim()
    assert len(starts) < 100


def test_a_call_that_never_rests_is_bounded_too_and_a_result_never_outlives_its_tool_call():
    history = History(1000)
    for _ in range(300):
        reply = history.add("assistant", "words " * 5)
        asked = {"role": "assistant", "content": "", "tool_calls": [{"id": "a"}]}
        history.add_before(reply, [asked, {"role": "tool", "content": "x" * 70}])
        messages = history.messages()
        assert sum(len(message["content"]) for message in messages) < 2100
        assert messages[0]["role"] != "tool"


@pytest.mark.parametrize("text", ["ok", ""])
def test_each_message_is_measured_only_a_few_times_however_many_there_are(text):
    class Counted(dict):
        def __getitem__(self, name):
            reads[0] += 1
            return super().__getitem__(name)

    history, reads = History(24_000), [0]
    for _ in range(6000):
        history.place_last([Counted(role="user", content=text)])
        assert reads[0] < 60_000
    assert len(str(history.messages())) < 48_000
    assert sum(len(one["content"].split()) for one in history.whole()) == 6000 * bool(text)


def test_the_whole_history_keeps_its_order_when_an_answer_is_forgotten_before_its_question():
    history = History(2600)
    for role, text in [("user", "Q" * 6000), ("assistant", "A."), ("user", "")]:
        history.add(role, text)
    assert [message["role"] for message in history.whole()] == ["user", "assistant"]
