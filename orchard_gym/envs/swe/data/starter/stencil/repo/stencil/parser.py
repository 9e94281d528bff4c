"""Builds the tree of a template from its tokens."""

import re
from dataclasses import dataclass, field

from .errors import TemplateSyntaxError
from .expressions import Expression, compile_expression
from .lexer import tokenize


@dataclass
class Node:
    """A text, an output or a tag. Which fields are used depends on `kind`."""

    kind: str
    line: int
    text: str = ""
    expression: Expression | None = None
    body: list["Node"] = field(default_factory=list)
    otherwise: list["Node"] = field(default_factory=list)


@dataclass
class Template:
    """A parsed template."""

    name: str
    body: list[Node] = field(default_factory=list)
    blocks: dict[str, Node] = field(default_factory=dict)
    extends: Node | None = None


def parse(source: str, name: str) -> Template:
    """Parse `source`. Errors are reported under `name`."""
    template = Template(name)
    try:
        template.body = _Parser(source, template).body(None)[0]
    except TemplateSyntaxError as error:
        error.locate(name, 1)
        raise
    return template


class _Parser:
    def __init__(self, source: str, template: Template) -> None:
        self._tokens = tokenize(source)
        self._template = template

    def body(self, parent: Node | None, *ends: str) -> tuple[list[Node], Node]:
        """Read up to one of the tags `ends`, and return the nodes and that tag."""
        nodes: list[Node] = []
        for token in self._tokens:
            if token.kind == "text":
                nodes.append(Node("text", token.line, token.value))
            elif token.kind == "output":
                nodes.append(Node("output", token.line, "", compile_expression(token.value, token.line)))
            else:
                keyword, *rest = token.value.split(None, 1) or [""]
                tag = Node(keyword, token.line, "".join(rest))
                if keyword in ends:
                    return nodes, tag
                nodes.append(self._complete(tag))
        if parent is not None:
            raise TemplateSyntaxError(f"{parent.kind!r} has no {ends[-1]!r}", parent.line)
        return nodes, Node("end", 0)

    def _complete(self, tag: Node) -> Node:
        match tag.kind:
            case "if":
                self._if(tag)
            case "for":
                tag.text, source = self._split(tag, r"(\w+)\s+in\s+(.+)")
                tag.expression = compile_expression(source, tag.line)
                tag.body, end = self.body(tag, "else", "endfor")
                if end.kind == "else":
                    tag.otherwise, _ = self.body(tag, "endfor")
            case "set":
                tag.text, source = self._split(tag, r"(\w+)\s*(?:=(.+))?")
                if source:
                    tag.expression = compile_expression(source, tag.line)
                else:
                    tag.body, _ = self.body(tag, "endset")
            case "block":
                self._split(tag, r"\w+")
                if self._template.blocks.setdefault(tag.text, tag) is not tag:
                    raise TemplateSyntaxError(f"block {tag.text!r} is defined twice", tag.line)
                tag.body, _ = self.body(tag, "endblock")
            case "extends":
                if self._template.extends is not None:
                    raise TemplateSyntaxError("a template can extend only one other", tag.line)
                tag.expression = compile_expression(tag.text, tag.line)
                self._template.extends = tag
            case "include":
                tag.expression = compile_expression(tag.text, tag.line)
            case "super":
                self._split(tag, "")
            case _:
                raise TemplateSyntaxError(f"unexpected tag {tag.kind!r}", tag.line)
        return tag

    def _if(self, tag: Node) -> None:
        tag.expression = compile_expression(tag.text, tag.line)
        tag.body, end = self.body(tag, "elif", "else", "endif")
        if end.kind == "elif":
            tag.otherwise = [self._complete(Node("if", end.line, end.text))]
        elif end.kind == "else":
            tag.otherwise, _ = self.body(tag, "endif")

    @staticmethod
    def _split(tag: Node, pattern: str) -> tuple[str, ...]:
        match = re.fullmatch(pattern, tag.text, re.DOTALL)
        if match is None:
            raise TemplateSyntaxError(f"malformed {tag.kind!r} tag", tag.line)
        return match.groups("")
