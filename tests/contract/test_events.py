"""A few calls send every documented client event, and must bring every documented server event."""

import json

import pytest

from . import sound
from .clients import LONG_TEXT, Call, client_of, typed
from .documented import DOCUMENTED, check_received, check_sent
from .endpoint import ANSWER, QUESTION

REALTIME = DOCUMENTED["realtime"]
TRANSCRIPTION = "conversation.item.input_audio_transcription"


async def say_text(call, endpoint):
    await call.send("speech.say", text="Good morning.", interruptible=False)
    assert await call.reply() == "Good morning."
    assert [word["text"] for word in call.of_type("speech.word")] == ["Good", "morning."]
    assert sound.pitch_hz(call.audio()) == 400
    await call.send("playback.stalled", count=2)
    await call.send("speech.append", text="Good ", interruptible=True)
    await call.send("speech.append", text="night.")
    await call.send("speech.flush")
    assert await call.reply() == "Good night."


async def answer_speech(call, endpoint):
    await call.speak()
    assert (await call.expect(f"{TRANSCRIPTION}.completed"))["transcript"] == QUESTION
    assert (await call.expect("response.done"))["response"]["status"] == "completed"
    assert call.of_type("response.output_audio_transcript.done")[0]["transcript"] == ANSWER


async def push_to_talk(call, endpoint):
    await call.update(audio={"input": {"turn_detection": None}})
    await call.send("input_audio_buffer.clear")
    await call.expect("input_audio_buffer.cleared")
    endpoint.transcript = None
    await call.speak(silence_s=0)
    await call.send("input_audio_buffer.commit")
    await call.expect(f"{TRANSCRIPTION}.failed")


async def pause_then_interrupt(call, endpoint):
    await call.send("speech.say", text=LONG_TEXT)
    await call.expect("speech.word")
    endpoint.transcript = ""
    await call.speak(0.5, silence_s=0.4)
    await call.expect("speech.paused")
    await call.expect("speech.resumed")
    endpoint.transcript = QUESTION
    await call.speak(2)
    await check_cancelled(call, "turn_detected")


async def cancel_replies(call, endpoint):
    await call.send("speech.say", text=LONG_TEXT)
    started = await call.expect("output_audio_buffer.started")
    await call.send("response.cancel", response_id=started["response_id"])
    await check_cancelled(call, "client_cancelled")
    await call.send("speech.say", text=LONG_TEXT)
    item = (await call.expect("response.output_item.added"))["item"]
    await call.expect("speech.word")
    await call.send("output_audio_buffer.clear")
    await check_cancelled(call, "client_cancelled")
    cut = {"item_id": item["id"], "content_index": 0, "audio_end_ms": 0}
    await call.send("conversation.item.truncate", **cut)
    assert cut.items() <= (await call.expect("conversation.item.truncated")).items()


async def check_cancelled(call, reason):
    response = (await call.expect("response.done"))["response"]
    assert (response["status"], response["status_details"]["reason"]) == ("cancelled", reason)


async def edit_history(call, endpoint):
    await call.send("conversation.item.create", item=typed("One.", id="one"))
    await call.send("conversation.item.create", item=typed("Two.", id="two"))
    await call.send("conversation.item.create", item=typed("Between."), previous_item_id="one")
    await call.send("conversation.item.retrieve", item_id="two")
    item = (await call.expect("conversation.item.retrieved"))["item"]
    assert typed("Two.").items() <= item.items()
    assert call.of_type("conversation.item.added")[2]["previous_item_id"] == "one"
    await call.send("conversation.item.delete", item_id="one")
    assert (await call.expect("conversation.item.deleted"))["item_id"] == "one"


async def call_a_function(call, endpoint):
    tool = {"type": "function", "name": "book", "parameters": {"type": "object"}}
    await call.update(tools=[tool], tool_choice="auto", output_modalities=["text"])
    await call.ask("A table, please.", metadata={"topic": "dinner"})
    called = await call.expect("response.function_call_arguments.done")
    assert (called["name"], json.loads(called["arguments"])["guests"]) == ("book", 2)
    assert (await call.expect("response.done"))["response"]["metadata"] == {"topic": "dinner"}
    output = {"type": "function_call_output", "call_id": called["call_id"], "output": "Booked."}
    await call.send("conversation.item.create", item=output)
    await call.send("response.create")
    assert (await call.expect("response.output_text.done"))["text"] == "Booked."


async def show_a_face(call, endpoint):
    await call.update(audio={"output": {"visemes": True}})
    await call.send("speech.say", text="[happy] Moo.")
    assert (await call.expect("speech.cue"))["name"] == "happy"
    await call.expect("response.done")
    assert call.of_type("speech.visemes")[0]["visemes"][0]["viseme"] == "PP"


async def stay_silent(call, endpoint):
    await call.send("ping")
    await call.expect("pong")
    detection = {"type": "server_vad", "idle_timeout_ms": 1000}
    await call.update(audio={"input": {"turn_detection": detection}})
    await call.expect("input_audio_buffer.timeout_triggered")
    assert await call.reply() == ANSWER


async def wait_for_an_answer(call, endpoint):
    await call.ask("ponder")
    assert (await call.expect("wait_notice.started"))["text"] == "Hold on."
    await call.expect("wait_notice.stopped")


async def pause_in_a_turn(call, endpoint):
    endpoint.transcript = "I would like to, um"
    await call.speak(silence_s=0.5)
    assert (await call.expect("turn.partial"))["text"] == endpoint.transcript
    endpoint.transcript = QUESTION


async def go_on_after_a_pause(call, endpoint):
    endpoint.transcript = "ponder"
    await call.speak()
    await call.expect("response.created")
    await call.speak()
    await call.expect("turn.joined")
    endpoint.transcript = QUESTION


async def hang_up(client):
    call = await client.rtc_call()
    sideband = await client.call(f"?call_id={call.id}")
    await sideband.send("speech.say", text="Goodbye.")
    assert await call.reply() == "Goodbye."
    await client.request("POST", f"/v1/realtime/calls/{call.id}/hangup")
    assert (await sideband.expect("call.ended"))["reason"] == "hung_up"
    return [call, sideband]


SCENES = [
    say_text,
    answer_speech,
    pause_then_interrupt,
    cancel_replies,
    edit_history,
    call_a_function,
    show_a_face,
    stay_silent,
    pause_in_a_turn,
]
# Only the stand-in agent is slow, and only its server may log a transcription that fails.
SCENES_OF_OWN_AGENT = [wait_for_an_answer, go_on_after_a_pause, push_to_talk]


async def test_every_event_is_taken_or_sent(chat, agent_server, endpoint):
    calls = await hang_up(chat)
    for scene in SCENES + SCENES_OF_OWN_AGENT:
        async with client_of(chat.server if scene in SCENES else agent_server) as client:
            calls.append(call := await client.call())
            await scene(call, endpoint)
            assert not call.of_type("error")
    await (refused := await chat.call()).send("speech.say", text="")
    await refused.expect("error")
    received = [event for call in [*calls, refused] for event in call.received]
    check_received(received, REALTIME["server_events"], ["event_id"])
    check_sent([event for call in calls for event in call.sent], REALTIME["client_events"])


async def test_a_client_that_does_not_ask_gets_only_standard_events(chat):
    call = await chat.socket("/v1/realtime", Call)
    await call.ask("Hello.")
    assert await call.reply() == ANSWER
    assert not call.of_type("speech.word") and not call.of_type("turn.metrics")


async def test_a_session_takes_its_settings(chat):
    call = await chat.call()
    output = {"voice": "spare", "speed": 1.5, "profile": "quality", "style": "calm"}
    detection = {"type": "server_vad", "create_response": False, "interrupt_response": False}
    audio = {"input": {"turn_detection": detection}, "output": output}
    session = await call.update(instructions="Be brief.", audio=audio)
    assert session["instructions"] == "Be brief."
    assert output.items() <= session["audio"]["output"].items()
    assert detection.items() <= session["audio"]["input"]["turn_detection"].items()
    await call.ask("Hello.", audio={"output": {"voice": "alloy"}})
    assert await call.reply() == ANSWER
    assert sound.pitch_hz(call.audio()) == 400


async def test_settings_that_have_no_effect_bring_no_error(chat):
    call = await chat.call()
    detection = {"type": "server_vad", "eagerness": "low", "threshold": 0.5}
    detection |= {"prefix_padding_ms": 300, "silence_duration_ms": 500}
    heard = {"noise_reduction": {"type": "near_field"}, "transcription": {"model": "any"}}
    await call.update(
        id="any",
        object="realtime.session",
        model="any",
        max_output_tokens=100,
        parallel_tool_calls=True,
        reasoning={"effort": "low"},
        tracing="auto",
        truncation="auto",
        audio={"input": {"turn_detection": detection, **heard}},
    )
    await call.update()  # An error about the first update would come before this one's answer.
    assert not call.of_type("error")


@pytest.mark.parametrize("form", REALTIME["audio_formats"])
async def test_audio_format(form, chat):
    both = {side: {"format": {"type": form}} for side in ("input", "output")}
    audio = (await (await chat.call()).update(audio=both))["audio"]
    assert audio["input"]["format"]["type"] == audio["output"]["format"]["type"] == form
