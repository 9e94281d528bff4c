import collections
import functools
import re
import subprocess

import pytest

from tests.docs.pages import PAGES, name_of, tokens_of
from tests.helpers import ROOT


@functools.cache
def anchors_of(page):
    """As GitHub makes them from the headings."""
    tokens, seen, anchors = tokens_of(page.read_text()), collections.Counter(), set()
    for place, token in enumerate(tokens):
        if token.type == "heading_open":
            text = "".join(part.content for part in tokens[place + 1].children)
            slug = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            anchors.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return anchors


@functools.cache
def links_of(page):
    """Each relative link's file and anchor."""
    addresses = []
    for token in tokens_of(page.read_text()):
        for part in [token, *(token.children or ())]:
            addresses += [part.attrs[name] for name in ("href", "src") if name in part.attrs]
            if part.type.startswith("html_"):
                addresses += re.findall(r'(?:href|src|srcset)="([^"]+)"', part.content)
    parts = [address.partition("#") for address in addresses if not re.match(r"\w+:", address)]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "deploy" / "README.md"], ids=name_of)
def test_every_link_resolves(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert not broken


def test_every_file_of_the_manual_can_be_reached_from_the_readme():
    reached, waiting = set(), [PAGES[0]]
    while waiting:
        if (file := waiting.pop()) not in reached:
            reached.add(file)
            waiting += [target for target, _ in links_of(file)] if file in PAGES else []
    assert not {file for file in (ROOT / "docs").rglob("*") if file.is_file()} - reached


def test_every_page_that_the_code_names_exists():
    folders = ["orchard_gym", "orchard_gym_verifiers", "benchmarks", "examples", "scripts", "Makefile"]
    search = ["grep", "-rIoE", r"\bdocs/[a-z0-9/-]+\.md", *folders]
    mentions = subprocess.check_output(search, cwd=ROOT, text=True).splitlines()
    assert not [mention for mention in mentions if not (ROOT / mention.partition(":")[2]).is_file()]
