"""Partners that need no model. All that they know of an episode is what their role is shown."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from orchard_gym.core.calls import Call, call
from orchard_gym.core.functions import get_tools
from orchard_gym.core.messages import Message
from orchard_gym.core.parsing import parse_action
from orchard_gym.core.seam import AnyEnv, Info, Observation

SCREEN = "On the screen, by the number to give as `element`:"

_MESSAGE = "message_"
_CALL_START = re.compile(r"(?<![\w-])([A-Za-z_][\w-]{0,99}+)\((?=\s*+(?:\)|[\w-]++\s*+=))")
_STRING = r"""\"\"\"(?:[^\\]|\\.)*?\"\"\"|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_PIECE = re.compile(rf"{_STRING}|[()]", re.DOTALL)
_JSON_WORDS = {"true": True, "false": False, "null": None}
_MOST_TRIES = 32  # each may read to the message's end


class Partner:
    """An agent. `decide` gets each observation's info once, and gives the next call, or `None` to pass."""

    def __init__(self) -> None:
        self._tools: list[str] = []
        self._arguments: Mapping[str, list[str]] = {}
        self._menu = ""

    def start(self, env: AnyEnv) -> None:
        functions = [tool["function"] for tool in get_tools(env)]
        arguments = {each["name"]: list(each["parameters"].get("properties", ())) for each in functions}
        self.learn(list(arguments), arguments)
        self._menu = "\n".join(_signature(each) for each in functions if each["name"] in self._work_tools)

    def learn(self, tools: Sequence[str], arguments: Mapping[str, list[str]]) -> None:
        self._tools, self._arguments = list(tools), arguments
        self._menu = ", ".join(self._work_tools)

    def __call__(self, obs: Observation, info: Info) -> str:
        action = self.decide(info)
        return "" if action is None else call(action.name, **action.arguments)

    def decide(self, info: Info) -> Call | None:
        raise NotImplementedError

    @property
    def _work_tools(self) -> list[str]:
        return [name for name in self._tools if not name.startswith(_MESSAGE)]

    def _say(self, recipient: str, text: str) -> Call | None:
        name = _MESSAGE + recipient
        return Call(name, {"content": text}) if name in self._tools else None


def letters(info: Info) -> list[Message]:
    """The messages from other roles."""
    return [message for message in info["messages"] if message["role"] == "user" and "name" in message]


def results(info: Info) -> list[Message]:
    """Those of its own calls, but for sending messages."""
    tools = (message for message in info["messages"] if message["role"] == "tool")
    return [message for message in tools if not message["name"].startswith(_MESSAGE)]


class Runner(Partner):
    """Makes the calls that a message spells out, and sends back their results. Or it lists its tools."""

    def __init__(self) -> None:
        super().__init__()
        self._requests: list[Message] = []
        self._asker: str | None = None
        self._calls: list[Call] = []
        self._report: list[str] = []

    def decide(self, info: Info) -> Call | None:
        self._requests += letters(info)
        self._report += [message["content"] for message in results(info)]
        if self._asker is None:
            if not self._requests:
                return None
            request = self._requests.pop(0)
            self._asker, self._report = request["name"], []
            self._calls = [self._resolved(each) for each in calls_in(request["content"], self._tools)]
            if not self._calls:
                self._report = [f"Tell me which call to make, written as name(argument=value).\n{self._menu}"]
        if self._calls:
            return self._calls.pop(0)
        asker, self._asker = self._asker, None
        return self._say(asker, "\n\n".join([*self._report, *_screen(info)]).strip() or "(no output)")

    def _resolved(self, asked: Call) -> Call:
        """An app's name may be left out."""
        full = [name for name in self._work_tools if name.endswith(f"__{asked.name}")]
        return Call(full[0], asked.arguments) if len(full) == 1 and asked.name not in self._tools else asked


class Relay(Partner):
    """Passes on what the user says. It takes questions to the user if it can, or else repeats itself."""

    def __init__(self, listener: str) -> None:
        super().__init__()
        self._listener = listener
        self._told: list[str] = []

    def decide(self, info: Info) -> Call | None:
        news = [each["content"] for each in info["messages"] if each["role"] == "user" and "name" not in each]
        self._told += news
        if news := [*(message["content"] for message in results(info)), *news]:
            return self._say(self._listener, "\n\n".join(news))
        if (asked := letters(info)) and self._work_tools:
            return self._ask_user(asked[-1]["content"])
        return self._say(self._listener, "\n\n".join(["All that I know is this:", *self._told]))

    def _ask_user(self, question: str) -> Call:
        name = self._work_tools[0]  # the one that `UserNoise` adds
        return Call(name, {self._arguments[name][0]: question})


def dictation(planned: Call) -> str:
    if not all(name.isidentifier() for name in planned.arguments):
        return call(planned.name, **planned.arguments)
    arguments = ", ".join(
        f"{name}={value!r}" for name, value in json.loads(json.dumps(planned.arguments)).items()
    )
    return f"Please run {planned.name}({arguments})"


def calls_in(message: str, tools: Sequence[str]) -> list[Call]:
    """As JSON, or as `name(argument=value)` with Python's or JSON's literals. Nothing is evaluated."""
    text = re.sub(r"\AFrom [\w-]+: ", "", message)
    calls, place = [], 0
    for _ in range(_MOST_TRIES):
        if text.lstrip().startswith(("{", "[", "<tool_call>")) or not (
            start := _CALL_START.search(text, place)
        ):
            break
        place = start.end()
        if (end := _closing_bracket(text, place)) and (arguments := _literals(text[place:end])) is not None:
            calls.append(Call(start[1], arguments))
            place = end
    return calls or [each for each in parse_action(text, tools).calls if not each.problem]


def _closing_bracket(text: str, start: int) -> int | None:
    depth = 1
    for piece in _PIECE.finditer(text, start):
        depth += {"(": 1, ")": -1}.get(piece[0], 0)
        if not depth:
            return piece.start()
    return None


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_JSON_WORDS[node.id]) if node.id in _JSON_WORDS else node


def _literals(arguments: str) -> dict[str, Any] | None:
    try:
        node = _JsonWords().visit(ast.parse(f"f({arguments})", mode="eval")).body
        values = {keyword.arg: ast.literal_eval(keyword.value) for keyword in node.keywords}
        return None if node.args or None in values else json.loads(json.dumps(values, allow_nan=False))
    except (SyntaxError, ValueError, TypeError, AttributeError, RecursionError, MemoryError):
        return None


def _signature(function: dict[str, Any]) -> str:
    summary = function.get("description", "").partition("\n")[0]
    return f"{function['name']}({', '.join(function['parameters'].get('properties', ()))}): {summary}"


def _screen(info: Info) -> list[str]:
    if "elements" not in info:
        return []
    lines = (
        f"[{each['id']}] {each['role']} {json.dumps(each['name'], ensure_ascii=False)}"
        for each in info["elements"]
    )
    return ["\n".join([SCREEN, *lines])]
