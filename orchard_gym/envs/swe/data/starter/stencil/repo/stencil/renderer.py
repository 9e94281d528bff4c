"""Turns parsed templates into text."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from .errors import RenderError, TemplateError
from .expressions import Filters
from .filters import Markup, escape, to_text
from .parser import Node, Template

MAX_DEPTH = 40


@dataclass(frozen=True)
class _Frame:
    name: str
    scope: dict[str, Any]
    lineage: list[Template]
    depth: int
    block: str = ""
    overridden: tuple[Template, ...] = ()


@contextmanager
def _located(name: str, line: int) -> Iterator[None]:
    try:
        yield
    except TemplateError as error:
        error.locate(name, line)
        raise
    except (ArithmeticError, AttributeError, TypeError, ValueError) as cause:
        failure = RenderError(str(cause))
        failure.locate(name, line)
        raise failure from cause


@dataclass(frozen=True)
class Renderer:
    """Renders templates, fetching the ones they refer to with `load`."""

    load: Callable[[str], Template]
    filters: Filters
    autoescape: bool

    def render(self, template: Template, variables: dict[str, Any], depth: int = 0) -> str:
        """Render a template. `depth` counts the includes that led to it."""
        lineage = [template]
        while (tag := lineage[-1].extends) and tag.expression:
            with _located(lineage[-1].name, tag.line):
                parent = self.load(to_text(tag.expression(variables, self.filters)))
                if any(parent.name == child.name for child in lineage):
                    raise RenderError(f"{parent.name!r} extends itself")
            lineage.append(parent)
        root = lineage[-1]
        return self._body(root.body, _Frame(root.name, dict(variables), lineage, depth))

    def _body(self, nodes: list[Node], frame: _Frame) -> str:
        parts = []
        for node in nodes:
            with _located(frame.name, node.line):
                parts.append(self._node(node, frame))
        return "".join(parts)

    def _node(self, node: Node, frame: _Frame) -> str:
        value = node.expression(frame.scope, self.filters) if node.expression else None
        match node.kind:
            case "text":
                return node.text
            case "output":
                return escape(value) if self.autoescape else to_text(value)
            case "if":
                return self._body(node.body if value else node.otherwise, frame)
            case "for":
                return self._loop(node, [] if value is None else list(value), frame)
            case "set":
                frame.scope[node.text] = value if node.expression else self._capture(node, frame)
            case "include":
                if frame.depth >= MAX_DEPTH:
                    raise RenderError(f"includes are nested more than {MAX_DEPTH} deep")
                return self.render(self.load(to_text(value)), frame.scope, frame.depth + 1)
            case "block":
                owners = tuple(template for template in frame.lineage if node.text in template.blocks)
                return self._block(node.text, owners, frame)
            case "super":
                if not frame.overridden:
                    raise RenderError("'super' is not in a block that overrides another")
                return self._block(frame.block, frame.overridden, frame)
        return ""

    def _loop(self, node: Node, items: list[Any], frame: _Frame) -> str:
        if not items:
            return self._body(node.otherwise, frame)
        parts = []
        for index, item in enumerate(items, 1):
            loop = {"index": index, "first": index == 1, "last": index == len(items)}
            scope = {**frame.scope, "loop": loop, node.text: item}
            parts.append(self._body(node.body, replace(frame, scope=scope)))
        return "".join(parts)

    def _capture(self, node: Node, frame: _Frame) -> str:
        text = self._body(node.body, frame)
        return Markup(text) if self.autoescape else text

    def _block(self, block: str, owners: tuple[Template, ...], frame: _Frame) -> str:
        inner = replace(
            frame, name=owners[0].name, scope=dict(frame.scope), block=block, overridden=owners[1:]
        )
        return self._body(owners[0].blocks[block].body, inner)
