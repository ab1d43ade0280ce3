"""What a caller hears when their turn can't be answered, on fake models."""

from dataclasses import replace

import pytest

from support.conversation import QUIET, VOICE
from support.fakes import ToneVoice, speak_with
from voxline.agent import Agent, Call, events
from voxline.languages.scripts import scripts_of_language
from voxline.llm.protocol import LlmError, ToolCall
from voxline.stt.protocol import SttError
from voxline.tts import VoiceError
from voxline.tts.options import SpeechOptions
from voxline.tts.running.runner import VoiceRunner
from voxline.tts.voice_set import Voices

SORRY = "completed", "Sorry, something went wrong. Please try again."
STORY = "one two three four five six seven eight nine ten eleven twelve."


class DeadVoice(ToneVoice):
    def synthesize(self, phrase):
        raise VoiceError("It is down.")
        yield


@pytest.fixture
async def conversation(open_conversation):
    return open_conversation()


def causes(conversation):
    return [one.apology_for for one in conversation.of(events.ReplyStarted) if one.apology_for]


@pytest.mark.parametrize(
    ("script", "code", "played"),
    [
        ([LlmError("It is down.")], "llm_failed", ""),
        (["Half of it", KeyError()], "llm_failed", "Half of it"),
        ([" "], "llm_failed", ""),
        (["👍"], "nothing_to_say", ""),
        (["Конечно, я помогу."], "unsupported_script", ""),
        (["Сейчас почти 5"], "unsupported_script", "Сейчас почти 5"),
        (["Fine. ", "boom now."], "tts_failed", "Fine."),
        ([None], "reply_timeout", ""),
    ],
)
@pytest.mark.logs_error("The LLM raised", "The voice tones raised")
async def test_a_failed_answer_gets_one_apology_that_the_model_never_reads(
    conversation, models, script, code, played
):
    models.llm.script = script
    await conversation.ask(50_000 if script == [None] else 4000)
    models.llm.script = ["Better."]
    await conversation.ask(1500)
    assert [failure.code for failure in conversation.of(events.ReplyFailed)] == [code]
    assert conversation.outcomes() == [("failed", played), SORRY, ("completed", "Better.")]
    assert causes(conversation) == [code] and models.llm.open == 0
    assert "Sorry" not in str([models.llm.prompts, conversation.history.messages()])


async def test_an_answer_that_lost_only_a_word_needs_no_apology(conversation, models):
    models.llm.script = ["In Russian you would say да to agree."]
    await conversation.ask(4000)
    assert [outcome for outcome, _ in conversation.outcomes()] == ["failed"]


@pytest.mark.parametrize(
    ("wording", "heard"), [("Oh dear.", [("completed", "Oh dear.")]), ("", [])]
)
async def test_it_can_be_reworded_or_turned_off(open_conversation, models, wording, heard):
    models.llm.script = [LlmError("It is down.")]
    await (conversation := open_conversation(Agent(apology=wording))).ask(3000)
    assert conversation.outcomes() == [("failed", ""), *heard]


@pytest.mark.parametrize(("language", "heard"), [("zh_CN", "Why?"), ("en_US", "为什么？")])
async def test_a_mandarin_caller_gets_it_in_mandarin(open_conversation, models, language, heard):
    (voice := ToneVoice()).language = language
    models.voices = Voices([VoiceRunner(voice, scripts_of_language("zh"), models.tts_scheduler)])
    models.speech_options = SpeechOptions(models.voices.default)
    models.stt.text, models.llm.script = heard, [LlmError("It is down.")]
    await (conversation := open_conversation()).ask(5000)
    assert conversation.outcomes()[1] == ("completed", "抱歉，出了点问题，请再试一次。")


async def test_text_that_was_not_an_answer_and_a_text_answer_get_none(conversation, models):
    models.llm.script = [LlmError("It is down.")]
    conversation.controls.say("👍")
    conversation.controls.answer(lambda config: replace(config, spoken=False))
    await conversation.run(1000)
    assert conversation.outcomes() == [("failed", "")] * 2


async def test_each_voice_is_tried_once(open_conversation, models):
    speak_with(models, DeadVoice("a"), DeadVoice("b"), ToneVoice("c"))
    await (conversation := open_conversation()).ask(4000)
    assert conversation.outcomes() == [("failed", ""), ("failed", ""), SORRY]

    speak_with(models, DeadVoice("a"), DeadVoice("b"))
    await (conversation := open_conversation()).ask(4000)
    assert conversation.outcomes() == [("failed", "")] * 3


@pytest.mark.parametrize("hangs_up", [False, True])
async def test_silence_after_a_tool_is_a_failure_unless_the_tool_acted(
    open_conversation, models, hangs_up
):
    async def act(call: Call) -> str:
        return call.hang_up() if hangs_up else "Done."

    models.llm.script = lambda prompt: (
        [] if prompt[-1]["role"] == "tool" else [ToolCall("a", "act")]
    )
    await (conversation := open_conversation(Agent(tools=[act]))).ask(4000)
    assert conversation.outcomes() == ([("completed", "")] if hangs_up else [("failed", ""), SORRY])


@pytest.mark.logs_error("Transcription raised")
async def test_a_failed_transcription_gets_one_and_an_empty_one_none(conversation, models):
    for models.stt.text in (RuntimeError(), SttError("It is down."), "", "Hello?"):
        await conversation.ask(3000)
    assert len(conversation.of(events.TranscriptionFailed)) == 2
    assert [event.text for event in conversation.of(events.Transcribed)] == ["", "Hello?"]
    assert conversation.outcomes() == [SORRY, SORRY, ("completed", "An answer.")]


async def test_with_the_recogniser_down_stop_does_not_restart_the_answer(conversation, models):
    models.llm.script = [STORY]
    await conversation.ask(1000)
    models.stt.text = SttError("It is down.")
    await conversation.ask(6000)
    (cut, _), *rest = conversation.outcomes()
    assert (cut, rest, len(models.llm.prompts)) == ("turn_detected", [SORRY], 1)


@pytest.mark.parametrize("down", ["stt", "llm"])
async def test_its_own_echo_does_not_make_it_loop(open_conversation, models, down):
    models.stt.text = SttError("It is down.") if down == "stt" else "So sorry."
    models.llm.script = [LlmError("It is down.")]
    conversation = open_conversation(Agent(apology="So sorry."))
    await conversation.run(400, VOICE)
    for _ in range(600):
        echoes = len(conversation.frames) > 20 and conversation.frames[-20] is not None
        await conversation.run(20, VOICE if echoes else QUIET)
    assert causes(conversation) == [f"{down}_failed"] * 2


@pytest.mark.parametrize("then_heard", [SttError("It is down."), ""])
async def test_cut_off_by_a_lost_or_wordless_sound_it_is_said_again(
    conversation, models, then_heard
):
    models.stt.text = SttError("It is down.")
    await conversation.ask(700)
    models.stt.text = then_heard
    await conversation.run(1200, VOICE)
    await conversation.run(4000)
    (cut, _), *rest = conversation.outcomes()
    assert (cut, rest) == ("turn_detected", [SORRY])


async def test_a_caller_who_keeps_asking_a_hung_model_gets_one(conversation, models):
    models.llm.script = [None]
    for _ in range(2):
        await conversation.ask(9000)
    assert conversation.outcomes() == [("turn_detected", ""), ("failed", ""), SORRY]


async def test_turns_that_a_hung_recogniser_holds_get_one_between_them(conversation, models):
    models.stt.may_answer.clear()
    for _ in range(3):
        await conversation.ask(5000)
    await conversation.run(32_000)
    assert len(conversation.of(events.TranscriptionFailed)) == 3
    assert conversation.outcomes() == [SORRY]


async def test_stop_is_not_ignored_by_a_hung_recogniser(conversation, models):
    models.llm.script = [f"{STORY} " * 6]
    await conversation.ask(1000)
    models.stt.may_answer.clear()
    await conversation.ask(12_000)
    (cut, _), *rest = conversation.outcomes()
    assert (cut, rest) == ("turn_detected", [SORRY])


async def test_it_comes_before_an_answer_that_was_waiting(open_conversation, models):
    models.llm.script = [None]
    await (conversation := open_conversation(barge_in="off")).ask(1000)
    models.llm.script = ["Better."]
    await conversation.ask(48_000)
    assert conversation.outcomes() == [("failed", ""), SORRY, ("completed", "Better.")]


async def test_a_request_that_follows_a_lost_turn_does_not_restart_the_answer(conversation, models):
    conversation.configure(replace(conversation.config, auto_answer=False))
    models.stt.text = SttError("It is down.")
    await conversation.ask(700)
    conversation.controls.answer()
    await conversation.run(4000)
    assert conversation.outcomes() == [SORRY] and conversation.of(events.AnswerDropped)


async def test_a_model_that_spoke_before_its_tool_may_add_nothing(open_conversation, models):
    async def act() -> str:
        return "Done."

    first = ["Lights on.", ToolCall("a", "act")]
    models.llm.script = lambda prompt: [] if prompt[-1]["role"] == "tool" else first
    await (conversation := open_conversation(Agent(tools=[act]))).ask(3000)
    assert conversation.outcomes() == [("completed", "Lights on.")]


@pytest.mark.parametrize("typed", ["", "Can you read this?"])
async def test_a_request_for_a_lost_turn_is_dropped_unless_words_were_typed(
    conversation, models, typed
):
    models.stt.text = SttError("It is down.")
    conversation.configure(replace(conversation.config, push_to_talk=True))
    conversation.controls.clear_input()
    await conversation.run(400, VOICE)
    conversation.controls.commit_input(is_complete=False)
    conversation.controls.add_message("user", typed)
    conversation.controls.answer()
    await conversation.run(3000)
    assert conversation.outcomes() == [("completed", "An answer.") if typed else SORRY]
    assert len(conversation.of(events.AnswerDropped)) == (not typed)
