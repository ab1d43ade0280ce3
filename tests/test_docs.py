"""Every relative link in the Markdown files leads to a file, and to a heading if it names one."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest
from contract.pages import DOCS, ROOT, nodes

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("[!.]*/**/*.md")])


def anchors(page):
    """Return the headings' anchors as GitHub makes them. A repeated one gets a number."""
    seen, found = Counter(), set()
    for heading in (node for node in nodes(page) if node.type == "heading"):
        text = "".join(one.content for one in heading.walk() if one.type in ("text", "code_inline"))
        anchor = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
        found.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
        seen[anchor] += 1
    return found


def links(page):
    """Yield each relative link, with the file and the anchor that it names."""
    for node in nodes(page):
        if node.type in ("link", "image"):
            url = urlsplit(link := node.attrs.get("href") or node.attrs["src"])
            if not url.scheme:
                target = (page.parent / unquote(url.path)).resolve() if url.path else page
                yield link, target, unquote(url.fragment)


def resolves(target, anchor):
    is_here = target.is_relative_to(ROOT) and target.exists()
    return is_here and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert [link for link, target, anchor in links(page) if not resolves(target, anchor)] == []


def test_the_index_leads_to_every_page():
    index = DOCS / "README.md"
    assert not set(DOCS.rglob("*.md")) - {index, *(target for _, target, _ in links(index))}
