"""The manual's pages and their fenced blocks.

A page's blocks run in order, in a folder that holds only a copy of examples/. The fence says how:

    python            Runs in the page's one interpreter. `print(…)  # TEXT` must print the line TEXT.
    sh, bash          Runs in a new shell, and every command must succeed.
    sh serves         Is started, asked for the address that it prints, and stopped after the last block.
    ANY title="FILE"  Is saved as FILE, which a later block must use.
    json mcp-client   Is a client's configuration, whose servers are started and asked for their tools.
    text              Is all that the block before it prints, where `...` stands for anything.

`needs=MARKER` moves a block to a test with that marker, and `data=NAME` copies in that outside data.
A model server's address becomes a scripted server's, and the port of a command that serves a free one.
deploy/README.md needs a cluster, so tests/sandboxes/test_deploy.py runs its blocks.
"""

import shlex
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    options: dict[str, str]
    code: str


def name_of(page: Path):
    return str(page.relative_to(ROOT))


def tokens_of(text):
    return MarkdownIt("commonmark").enable("table").parse(text)


def blocks_in(text, name):
    blocks = []
    for token in tokens_of(text):
        if token.type in ("fence", "code_block"):
            language, *options = shlex.split(token.info) or [""]
            pairs = dict(option.partition("=")[::2] for option in options)
            blocks.append(Block(f"{name}:{token.map[0] + 1}", language, pairs, token.content))
    return blocks


def blocks_of(page):
    return blocks_in(page.read_text(), name_of(page))
