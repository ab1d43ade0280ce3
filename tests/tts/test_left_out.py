"""What is left out on purpose is reported, and is no failure."""

import json

import pytest

from support.fakes import ToneVoice
from voxline.agent import events
from voxline.tts.options import SpeechOptions
from voxline.tts.running.runner import VoiceRunner
from voxline.tts.speech import SpeechStream

CODE = "```py\nprint(1)\n```"


async def problems_of(text):
    runner = VoiceRunner(ToneVoice())
    speech = SpeechStream(SpeechOptions(runner), 24_000, (problems := []).append)
    speech.write(text)
    speech.finish()
    async for _ in speech.pieces():
        pass
    await runner.close()
    return problems


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        (f"Try:\n{CODE}\nOr:\n{CODE}", ["code"]),
        ("Hi <script>go()</script> <!-- note --> there", ["code", "comment"]),
        ("<think>Hm.</think>Yes. <think>Or", ["reasoning"]),
        ('Wait. [TOOL_CALLS][{"name": "book"}]', ["tool call"]),
        ("<think>\n\n</think>One <b>two</b> 👍 <!-- three\n\n~~~\n\nFour.", []),
    ],
)
async def test_each_kind_is_reported_once(text, kinds):
    problems = await problems_of(text)
    assert [problem.message.rpartition(": ")[2].rstrip(".") for problem in problems] == kinds
    assert all((problem.code, problem.lost) == ("text_left_out", False) for problem in problems)


async def test_a_text_of_only_code_has_nothing_to_say():
    codes = [problem.code for problem in await problems_of(CODE)]
    assert codes == ["nothing_to_say", "text_left_out"]


async def test_a_reply_with_code_is_completed_and_gets_no_apology(open_conversation, models):
    models.llm.script = ["Try:\n", f"{CODE}\n" * 20, "\nDone."]
    await (conversation := open_conversation()).ask(4000)
    assert [failure.code for failure in conversation.of(events.ReplyFailed)] == ["text_left_out"]
    assert [outcome for outcome, _ in conversation.outcomes()] == ["completed"]


async def test_the_speech_socket_reports_it_and_goes_on(app):
    async with app.http.ws_connect("/v1/audio/speech/stream") as socket:
        await socket.send_json({"type": "input.text", "text": f"Try:\n{CODE}\nDone."})
        await socket.send_json({"type": "input.done"})
        got = []
        while not got or got[-1]["type"] != "session.done":
            data = (await socket.receive(30)).data
            got += [json.loads(data)] if isinstance(data, str) else []
    assert [event["code"] for event in got if event["type"] == "error"] == ["text_left_out"]
    assert [event["text"] for event in got if event["type"] == "speech.word"] == ["Try:", "Done."]


async def test_code_at_the_end_of_a_reply_stays_in_the_history(open_conversation, models):
    models.llm.script = ["Try this:\n", CODE]
    await (conversation := open_conversation()).ask(3000)
    assert conversation.call.history[-1]["content"] == f"Try this:\n{CODE}"
