"""The public Python names must keep their signatures, and do what their pages say."""

import ast
import importlib.util
import inspect
import json
import pkgutil

import pytest

from voxline.tts import Phrase, Voice, VoiceError

from .endpoint import ANSWER
from .process import PYTHON, STAND_INS, missing, run
from .released import RELEASED

RELEASED_PYTHON = RELEASED["python"]


@pytest.mark.parametrize("name", RELEASED_PYTHON["signatures"])
def test_a_signature_takes_every_call_that_it_took(name):
    then = ast.parse(f"def f({RELEASED_PYTHON['signatures'][name]}): ...").body[0].args
    now = inspect.signature(pkgutil.resolve_name(name))
    positional = [one.arg for one in then.args]
    keywords = [one.arg for one in then.kwonlyargs]
    required = positional[: len(positional) - len(then.defaults)]
    assert list(now.bind(*positional).arguments) == positional
    now.bind(*required)
    now.bind(**dict.fromkeys(positional + keywords))
    optional = positional[len(required) :] + keywords
    for parameter, default in zip(optional, then.defaults + then.kw_defaults, strict=True):
        if (value := ast.literal_eval(default)) is not ...:
            assert now.parameters[parameter].default == value


@pytest.mark.parametrize("name", RELEASED_PYTHON["names"])
def test_a_name_can_be_imported(name):
    assert callable(pkgutil.resolve_name(name))


def test_a_voice_needs_only_a_name_a_rate_and_synthesize():
    class Least(Voice):
        name, rate = "least", 24_000

        def synthesize(self, phrase):
            yield from ()

    defaults = RELEASED_PYTHON["voice_defaults"]
    assert {name: getattr(Least(), name) for name in defaults} == defaults
    assert Phrase(["Good", "morning."]).text == "Good morning."
    assert issubclass(VoiceError, Exception)


async def test_an_agent_sees_its_turn_and_its_call(own_agent):
    call = await own_agent.call()
    assert call.session["instructions"] == "Be kind."
    await call.send("speech.say", text="Hello.")
    await call.reply()
    for turns in (1, 2):
        await call.ask("Now describe", output_modalities=["text"])
        seen = json.loads((await call.expect("response.output_text.done"))["text"])
        assert seen["state"] == {"connected": True, "turns": turns}
        assert seen["text"] == "Now describe"
        assert seen["history"][0] == {"role": "assistant", "content": "Hello."}
        assert seen["history"][-1] == {"role": "user", "content": "Now describe"}
        assert set(RELEASED_PYTHON["turn"]) <= set(seen["turn"])
        assert set(RELEASED_PYTHON["call"]) <= set(seen["call"])


async def test_an_agent_asks_the_model_with_instructions_of_its_own(own_agent, endpoint):
    await (call := await own_agent.call()).ask("Hello.")
    assert await call.reply() == ANSWER
    messages = json.loads(endpoint.last("/completions").body)["messages"]
    assert messages[0] == {"role": "system", "content": "Be brief."}


async def test_an_agent_queues_speech_and_hangs_up_after_it(own_agent):
    await (call := await own_agent.call()).ask("overflow")
    assert await call.reply() == "Refused."
    await call.ask("leave")
    assert [await call.reply(), await call.reply()] == ["First.", "Second."]
    assert (await call.expect("call.ended"))["reason"] == "hung_up"


def test_ray_serve_builds_each_deployment_from_its_args():
    """The applications are built as Serve builds them, but no cluster runs them."""
    if not importlib.util.find_spec("ray"):
        missing("the extra `ray`")
    deployments = RELEASED["ray"]["deployments"]
    every_args = json.dumps(list(deployments.values()))
    result = run(
        STAND_INS / "ray_build.py", RELEASED["ray"]["import_path"], every_args, command=PYTHON
    )
    assert result.stdout.split() == list(deployments), result.stderr
