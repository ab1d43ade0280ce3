"""This module reads the tables and the code out of the user docs."""

import functools
import re
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

ROOT = Path(__file__).resolve().parents[2]
DOCS, EXAMPLES = ROOT / "docs", ROOT / "examples"
COMMANDS = ["serve", "doctor", "say", "probe", "bridge"]
USER_PAGES = ["README.md", "tutorial.md", *sorted(DOCS.glob("*/*.md"))]


@functools.cache
def nodes(page):
    """Return every node of a page, which is named by its path from docs/ or by a whole path."""
    text = (DOCS / page).read_text(encoding="utf-8")
    return list(SyntaxTreeNode(MarkdownIt().enable("table").parse(text)).walk())


def blocks(page, language):
    return [one.content for one in nodes(page) if one.type == "fence" and one.info == language]


def block(page, language, containing):
    [code] = [one for one in blocks(page, language) if containing in one]
    return code


def tables(page, heading):
    """Return the rows of each table whose first column has this heading. Cells are Markdown."""
    found = []
    for table in (one for one in nodes(page) if one.type == "table"):
        lines = (one for one in table.walk() if one.type == "tr")
        head, *body = ([cell.children[0].content for cell in line.children] for line in lines)
        if head[0] == heading:
            found.append(body)
    assert found, f"{page} has no table that begins with {heading!r}."
    return found


def rows(page, heading):
    return [row for table in tables(page, heading) for row in table]


def spans(cell):
    return re.findall(r"`([^`]+)`", cell)


def names(page, heading):
    """Return what is set as code in the first column of these tables."""
    return [name for row in rows(page, heading) for name in spans(row[0])]


@functools.cache
def quoted():
    """Return every word, flag and path that the user docs set as code."""
    kinds = "code_inline", "fence"
    code = " ".join(one.content for page in USER_PAGES for one in nodes(page) if one.type in kinds)
    return {*re.findall(r"\w+", code), *re.findall(r"[\w/{}-]+", code)}


def flags_of(command):
    """Return each of a command's flags, with its default as the docs word it."""
    server, agent, say = tables("reference/commands.md", "flag")
    listed = {
        "serve": server + agent,
        "doctor": server + agent,
        "say": say,
        "probe": rows("reference/probe.md", "flag"),
        "bridge": [*rows("guides/sfus.md", "flag"), *agent, ["`--media-address`", "all", ""]],
    }
    flags = {}
    for row in listed[command]:
        defaults = row[-2].replace("`", "").split(", ")
        for at, flag in enumerate(spans(row[0])):
            flags[flag] = defaults[min(at, len(defaults) - 1)]
    return flags


def http_statuses():
    """Return each error code's status. A row with several has a semicolon between their codes."""
    found = {}
    for page in ("reference/protocol.md", "reference/speech-api.md", "guides/sfus.md"):
        for statuses, codes in rows(page, "status"):
            for status, group in zip(re.findall(r"\d{3}", statuses), codes.split(";"), strict=True):
                found |= dict.fromkeys(spans(group), int(status))
    return found


def members(name):
    """Return the attributes and methods of `Turn`, `Call` or `TextCall`."""
    listed = names("reference/python.md", f"member of `{name}`")
    return {one.removeprefix("await ").partition("(")[0] for one in listed}


def signatures():
    """Return the parameters of each function in the Python tables, by its importable name."""
    own_models, python = "guides/own-models.md", "reference/python.md"
    by_prefix = {
        "voxline.agent:Turn.": names(python, "member of `Turn`"),
        "voxline.agent:Call.": names(python, "member of `Call`"),
        "voxline.testing:TextCall.": names(python, "member of `TextCall`"),
        **{f"voxline.{p}:": names(own_models, f"in `voxline.{p}`") for p in ("llm", "stt", "tts")},
    }
    return {
        prefix + call[1]: call[2]
        for prefix, listed in by_prefix.items()
        for name in listed
        if (call := re.fullmatch(r"(?:await )?([\w.]+)\((.*)\)", name))
    }
