"""The public Python names have the signatures that the docs show, and do what those say."""

import ast
import importlib.util
import inspect
import json
import pkgutil
import re

import pytest

from voxline.agent import Agent
from voxline.testing import ScriptedLlm, TextCall
from voxline.tts import Voice

from . import pages
from .clients import client_of
from .documented import DOCUMENTED
from .endpoint import ANSWER
from .process import PYTHON, STAND_INS, TONE, missing, run, serving

KEYWORDS = {
    "voxline.agent:Agent": pages.names("reference/python.md", "keyword"),
    "voxline.agent:tool": pages.names("guides/tools.md", "option"),
    "voxline.agent:McpServer": pages.names("guides/tools.md", "argument"),
    "voxline.testing:TextCall": ["llm", "metadata", "client_data"],
}
# A voice need not have `close`. test_lifecycle.py shows that one is called.
SIGNATURES = {name: one for name, one in pages.signatures().items() if "Voice.close" not in name}
CUT_OFF_AGENT = """
from voxline.agent import Agent
from voxline.llm import CutOff, Llm

class Brief(Llm):
    async def answer(self, messages, tools=(), tool_choice="auto"):
        yield "Once upon a"
        yield CutOff()

agent = Agent(llm=Brief())
"""


@pytest.mark.parametrize(("name", "parameters"), SIGNATURES.items())
def test_a_function_takes_the_call_that_the_docs_show(name, parameters):
    shown = ast.parse(f"def f({parameters}): ...").body[0].args
    real = inspect.signature(pkgutil.resolve_name(name))
    real = real.replace(parameters=[one for one in real.parameters.values() if one.name != "self"])
    positional = [one.arg for one in shown.args]
    keywords = [one.arg for one in shown.kwonlyargs]
    required = positional[: len(positional) - len(shown.defaults)]
    assert list(real.bind(*positional).arguments) == positional
    real.bind(*required)
    real.bind(**dict.fromkeys(positional + keywords))
    optional = positional[len(required) :] + keywords
    for parameter, default in zip(optional, shown.defaults + shown.kw_defaults, strict=True):
        assert real.parameters[parameter].default == ast.literal_eval(default)


@pytest.mark.parametrize("name", KEYWORDS)
def test_every_keyword_is_taken(name):
    assert set(KEYWORDS[name]) <= inspect.signature(pkgutil.resolve_name(name)).parameters.keys()


@pytest.mark.parametrize("package", ["llm", "stt", "tts"])
def test_every_class_can_be_imported(package):
    listed = pages.names("guides/own-models.md", f"in `voxline.{package}`")
    for name in (re.match(r"\w+", one)[0] for one in listed if one[0].isupper()):
        assert callable(pkgutil.resolve_name(f"voxline.{package}:{name}"))


def test_a_voice_needs_only_a_name_a_rate_and_synthesize():
    class Least(Voice):
        name, rate = "least", 24_000

        def synthesize(self, phrase):
            yield from ()

    voice = Least()
    assert voice.language == "en"
    assert not (voice.streams or voice.takes_speed or voice.takes_style)


async def test_a_tool_does_not_run_on_an_argument_that_it_does_not_name():
    def refund(order: str = "all") -> str:
        """Refund an order."""
        refunded.append(order)
        return "Refunded."

    refunded = []
    llm = ScriptedLlm({"refund": {"order_id": "A17"}}, {"refund": {"order": "A17"}}, "Done.")
    async with TextCall(Agent(tools=[refund]), llm=llm) as caller:
        assert await caller.say("Refund A17.") == "Done."
        assert pages.members("TextCall") <= set(dir(caller))
    assert refunded == ["A17"]


async def test_an_answer_that_is_cut_off_is_incomplete(endpoint, tmp_path):
    (bot := tmp_path / "bot.py").write_text(CUT_OFF_AGENT)
    with serving(f"--agent={bot}:agent", *endpoint.flags(), "--voice", TONE) as server:
        async with client_of(server) as client:
            await (call := await client.call()).ask("A story, please.")
            assert (await call.expect("response.done"))["response"]["status"] == "incomplete"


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
        assert pages.members("Turn") <= set(seen["turn"])
        assert pages.members("Call") <= set(seen["call"])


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
    deployments = DOCUMENTED["ray"]["deployments"]
    every_args = json.dumps(list(deployments.values()))
    result = run(
        STAND_INS / "ray_build.py", DOCUMENTED["ray"]["import_path"], every_args, command=PYTHON
    )
    assert result.stdout.split() == list(deployments), result.stderr
