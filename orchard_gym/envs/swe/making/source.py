"""A Python file's syntax tree, with each node's place in its bytes."""

import ast
import codecs
import itertools
import re
import warnings
from collections.abc import Sequence
from typing import Any

from orchard_gym.envs.swe.edits import Edit, Span

Function = ast.FunctionDef | ast.AsyncFunctionDef

_TEST_PATH = re.compile(r"(^|/)(tests?|testing|test_[^/]*|[^/]*_tests?|conftest)(/|\.py$)")
_TEST_FILE = re.compile(r"(^|/)(tests?|test_[^/]*|[^/]*_tests?)\.py$")


def is_test_path(path: str) -> bool:
    """Tests, and their data and helpers."""
    return bool(_TEST_PATH.search(path))


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def parse(content: bytes) -> ast.Module | None:
    """None if this Python cannot compile it, or it is not UTF-8. Nothing in it is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(content.decode("utf-8-sig"))
            compile(module, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return module


class Source:
    def __init__(self, path: str, content: bytes, module: ast.Module) -> None:
        self.path, self.content, self.module = path, content, module
        self._starts = [0, *itertools.accumulate(map(len, content.splitlines(keepends=True)))]
        self._starts[0] = len(codecs.BOM_UTF8) * content.startswith(codecs.BOM_UTF8)

    def span(self, node: Any) -> Span:
        return self._starts[node.lineno - 1] + node.col_offset, self._starts[
            node.end_lineno - 1
        ] + node.end_col_offset

    def lines(self, block: Sequence[ast.stmt]) -> Span:
        """The whole lines of these statements, with their decorators."""
        first = min(node.lineno for node in (block[0], *getattr(block[0], "decorator_list", ())))
        return self._starts[first - 1], self._starts[block[-1].end_lineno or first]

    def stands_alone(self, node: ast.stmt) -> bool:
        """Whether no other statement shares its lines."""
        (_, last), (start, end) = self.lines([node]), self.span(node)
        before, after = self.content[self._starts[node.lineno - 1] : start], self.content[end:last].strip()
        return not before.strip() and (not after or after.startswith(b"#"))

    def replace(self, span: Span, *parts: str | Span) -> Edit:
        return Edit(self.path, *span, parts)

    def swap(self, first: Span, second: Span) -> Edit:
        return self.replace((first[0], second[1]), second, (first[1], second[0]), first)

    def find(self, pattern: str, start: int, end: int) -> Span | None:
        """A token between two nodes, where no comment could be mistaken for it."""
        gap = self.content[start:end]
        match = None if b"#" in gap else re.search(pattern.encode(), gap)
        return match and (start + match.start(), start + match.end())
