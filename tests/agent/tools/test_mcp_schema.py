"""An MCP tool runs only on arguments that its schema knows, and no schema costs a turn."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from support.mcp_servers import ToolUser

pytestmark = pytest.mark.usefixtures("patient")

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
ORDER = {"properties": {"order": {"type": "string", "default": "all"}}}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
PAIR = {"type": "array", "items": [NUMBER, TEXT]}
EITHER = {
    "oneOf": [
        {"properties": {"by": {"const": "id"}, "id": NUMBER}, "required": ["by"]},
        {"properties": {"by": {"const": "name"}, "name": TEXT}, "required": ["by"]},
    ]
}


def of(schema):
    return {"properties": {"x": schema}}


async def test_a_tool_does_not_run_on_its_defaults_for_arguments_that_were_meant(shop, runs):
    async with ToolUser(shop) as user:
        told = await user.use("refund", {"order_id": "A17"})
        assert "'order_id' is not a known name. The names are: order, amount, to." in told
        assert "$.to: 'town' is not" in await user.use("refund", {"to": {"town": "Leeds"}})
        assert "$.order: 17 is not of type 'string'" in await user.use("refund", {"order": 17})
        for value in ("NaN", "Infinity", "-Infinity", "1e999"):
            assert (await user.use("refund", f'{{"amount": {value}}}')).startswith("Error:")
        assert (await user.use("refund", r'{"order": "\ud800"}')).startswith("Error:")
        right = {"order": "A17", "amount": None, "to": {"city": "Leeds"}}
        assert await user.use("refund", right) == "Refunded A17."
    assert runs.all() == ["A17"]


# Each has a schema, arguments that run it, arguments that don't, and a part of the reason.
CASES = {
    "no properties": ({}, {}, {"order": "A17"}, "The names are: none."),
    "required": ({"required": ["x"]}, {"x": 1}, {}, "'x' is a required property"),
    "enum": (of({"enum": ["a"]}), {"x": "a"}, {"x": "b"}, "is not one of ['a']"),
    "bound": (of({"minimum": 0}), {"x": 0}, {"x": -1}, "less than the minimum"),
    "cents": (of({"multipleOf": 0.01}), {"x": 19.99}, {"x": 19.995}, "not a multiple"),
    "letters": (of({"pattern": r"^\p{L}+$"}), {"x": "Zoë"}, {"x": "7"}, "does not match"),
    "slow pattern": (of({"pattern": "^(a|aa)+$"}), {"x": "a"}, {"x": "a" * 80 + "!"}, "Timeout"),
    "open": (
        ORDER | {"additionalProperties": True},
        {"order": "A17", "note": "Late."},
        {"order_id": "A17"},
        "'order_id' is not",
    ),
    "map": ({"additionalProperties": ORDER}, {"a": {"order": "1"}}, {"a": {"id": 1}}, "$.a: 'id'"),
    "free object": (of({"type": "object"}), {"x": {"a": {"b": 1}}}, {"y": {}}, "'y' is not"),
    "by pattern": ({"patternProperties": {"^x_": TEXT}}, {"x_a": ""}, {"y": ""}, "'y' is not"),
    "names of letters": (
        {"patternProperties": {r"^\p{L}+$": TEXT}, "additionalProperties": False},
        {"Zoë": ""},
        {"Zoë": 1},
        "is not of type",
    ),
    "slow names": ({"patternProperties": {"^(a|aa)+$": TEXT}}, {}, {"a" * 80 + "!": ""}, "Timeout"),
    "nulls": (of(TEXT | {"enum": None}) | {"required": None}, {"x": ""}, {"x": 1}, "not of type"),
    "null properties": ({"properties": None}, {}, {"x": 1}, "The names are: none."),
    "nullable": (of(TEXT | {"nullable": True}), {"x": None}, {"x": 1}, "is not of type"),
    "notes": (of(TEXT | {"$id": "#/x", "examples": "a"}), {"x": ""}, {"x": 1}, "is not of type"),
    "in a list": (of({"items": ORDER}), {"x": [{}]}, {"x": [{}, {"id": 1}]}, "$.x[1]: 'id'"),
    "reference": (
        of({"$ref": "#/$defs/order"}) | {"$defs": {"order": ORDER}},
        {"x": {"order": "A17"}},
        {"x": {"id": "A17"}},
        "$.x: 'id' is not",
    ),
    "recursion": (DRAFT_7 | of({"$ref": "#"}), {"x": {"x": {}}}, {"x": {"y": 1}}, "$.x: 'y'"),
    "all of": ({"allOf": [ORDER, of(TEXT)]}, {"order": "", "x": ""}, {"y": ""}, "order, x."),
    "one of": (EITHER, {"by": "id", "id": 1}, {"by": "id", "name": "A"}, "'name' is not"),
    "tuple": (DRAFT_7 | of(PAIR), {"x": [1, "a"]}, {"x": ["a", 1]}, "is not of type"),
    "dependencies": (
        DRAFT_7 | {"properties": {"x": TEXT, "y": TEXT}, "dependencies": {"x": ["y"]}},
        {"x": "", "y": ""},
        {"x": ""},
        "'y' is a dependency",
    ),
    "draft 4": (of({"minimum": 0, "exclusiveMinimum": True}), {"x": 1}, {"x": 0}, "or equal to"),
    "draft 3": (of({"required": True}), {"x": 1}, {}, "'x' is a required property"),
}


@pytest.mark.parametrize(("schema", "right", "wrong", "reason"), CASES.values(), ids=list(CASES))
async def test_a_server_that_checks_nothing_gets_only_right_arguments(
    host, schema, right, wrong, reason
):
    async with ToolUser(host.with_tools({"act": schema})) as user:
        told = await user.use("act", wrong)
        assert told.startswith("Error: wrong arguments") and reason in told
        assert await user.use("act", right) == "Done."
    assert host.runs.all() == [["act", right]]


async def test_arguments_are_checked_against_the_schema_that_the_server_has_now(host):
    async with ToolUser(host.with_tools({"refund": {"properties": {"id": TEXT}}})) as user:
        await user.offered()
        host.list([("refund", ORDER)])
        assert "The names are: order." in await user.use("refund", {"id": "A17"})
    assert host.runs.all() == []


async def test_a_reference_to_a_url_is_not_fetched(host):
    fetched = []

    async def serve(request):
        fetched.append(request.path)
        return web.json_response({})

    app = web.Application()
    app.router.add_get("/schema", serve)
    async with TestServer(app) as site:
        schema = of({"$ref": str(site.make_url("/schema"))})
        async with ToolUser(host.with_tools({"act": schema})) as user:
            assert "could not be checked" in await user.use("act", {"x": 1})
    assert fetched == [] and host.runs.all() == []


@pytest.mark.logs_error("'broken' has no valid input schema")
async def test_the_model_is_offered_only_schemas_that_openai_takes(host):
    listed = {
        "bare": {},
        "list": of({"anyOf": [{"type": "array"}, {"type": "null"}]}),
        "tuple": DRAFT_7 | of(PAIR),
        "union": EITHER,
        "referred": {"$ref": "#/$defs/a", "$defs": {"a": of(TEXT) | {"required": ["x"]}}},
        "broken": of({"type": "text"}),
    }
    by = {"anyOf": [{"const": "id"}, {"const": "name"}]}
    offered = {
        "bare": {"properties": {}},
        "list": of({"anyOf": [{"type": "array", "items": {}}, {"type": "null"}]}),
        "tuple": of({"type": "array", "prefixItems": [NUMBER, TEXT], "items": {}}),
        "union": {"properties": {"by": by, "id": NUMBER, "name": TEXT}},
        "referred": of(TEXT) | {"required": ["x"], "$defs": listed["referred"]["$defs"]},
    }
    async with ToolUser(host.with_tools(listed)) as user:
        assert await user.offered() == {
            name: {"type": "object", **one} for name, one in offered.items()
        }
