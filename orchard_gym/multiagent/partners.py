"""Partners that need no model. All that they know of an episode is what their role is shown."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from orchard_gym.core.calls import Call, call
from orchard_gym.core.functions import get_tools
from orchard_gym.core.messages import Message
from orchard_gym.core.parsing import parse_action
from orchard_gym.core.seam import AnyEnv, Info, Observation

SCREEN = "On the screen, by the number to give as `element`:"

_MESSAGE = "message_"
_CALL_START = re.compile(r"(?<![\w-])([A-Za-z_][\w-]{0,99}+)\((?P<by_name>(?=\s*+(?:\)|[\w-]++\s*+=)))?")
_FORM = "Write it as name(argument=value), with plain values."
_STRING = r"""\"\"\"(?:[^\\]|\\.)*?\"\"\"|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_PIECE = re.compile(rf"{_STRING}|[()]", re.DOTALL)
_JSON_WORDS = {"true": True, "false": False, "null": None}
_MOST_CALLS = 32  # each may be read to the message's end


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


def from_user(info: Info) -> list[str]:
    """What the env's own user says."""
    return [each["content"] for each in info["messages"] if each["role"] == "user" and "name" not in each]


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
        self._is_labelled = False
        self._news: list[str] = []

    def decide(self, info: Info) -> Call | None:
        self._requests += letters(info)
        self._report += [self._entry(message["name"], message["content"]) for message in results(info)]
        notes = [message["content"] for message in info["messages"] if message["role"] == "notification"]
        self._news = notes or self._news
        if self._asker is None:
            if not self._requests:
                return None
            self._take(self._requests.pop(0))
        while self._calls:
            asked = self._calls.pop(0)
            if not (problem := asked.problem or "I only use my own tools." * asked.name.startswith(_MESSAGE)):
                return asked
            self._report.append(self._entry(asked.name, f"Not run. {problem}"))
        asker, self._asker = self._asker or "", None
        screen = [*self._news, _elements(info["elements"])] if "elements" in info else []
        return self._say(asker, "\n\n".join([*self._report, *screen]).strip() or "(no output)")

    def _take(self, request: Message) -> None:
        names = [*self._tools, *(name.rpartition("__")[2] for name in self._tools)]
        self._calls = [self._resolved(each) for each in calls_in(request["content"], names)]
        self._asker, self._is_labelled = request["name"], len(self._calls) > 1
        self._report = [] if self._calls else [f"Tell me which call to make. {_FORM}\n{self._menu}"]

    def _entry(self, name: str, text: str) -> str:
        return f"{name}: {text}" if self._is_labelled else text

    def _resolved(self, asked: Call) -> Call:
        """An app's name may be left out."""
        full = [name for name in self._work_tools if name.endswith(f"__{asked.name}")]
        return replace(asked, name=full[0]) if len(full) == 1 and asked.name not in self._tools else asked


class Relay(Partner):
    """Passes on what the user says. It takes questions to the user if it can, or else repeats itself."""

    def __init__(self, listener: str) -> None:
        super().__init__()
        self._listener = listener
        self._told: list[str] = []

    def decide(self, info: Info) -> Call | None:
        news = from_user(info)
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
    if not all(_literals(f"{name}=0") == {name: 0} for name in planned.arguments):  # such as `a-b` or `if`
        return call(planned.name, **planned.arguments)
    arguments = ", ".join(
        f"{name}={value!r}" for name, value in json.loads(json.dumps(planned.arguments)).items()
    )
    return f"Please run {planned.name}({arguments})"


def calls_in(message: str, tools: Sequence[str]) -> list[Call]:
    """As JSON, or as `name(argument=value)` with Python's or JSON's literals. Nothing is evaluated."""
    text = re.sub(r"\AFrom [\w-]+: ", "", message)
    calls: list[Call] = []
    place = len(text) if text.lstrip().startswith(("{", "[", "<tool_call>")) else 0
    while len(calls) <= _MOST_CALLS and (start := _CALL_START.search(text, place)):
        name, place = start[1], start.end()
        if start["by_name"] is None and name not in tools:  # only prose
            continue
        if (end := _closing_bracket(text, place)) and (arguments := _literals(text[place:end])) is not None:
            calls.append(Call(name, arguments))
        else:
            calls.append(Call(name, problem=_FORM))
        place = end or place
    calls = calls or parse_action(text, tools).calls
    rest = Call("the rest", problem=f"I make at most {_MOST_CALLS} calls for a message.")
    return calls if len(calls) <= _MOST_CALLS else [*calls[:_MOST_CALLS], rest]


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
    except Exception:  # the text is an agent's, and any error here would turn its loss into a fault
        return None


def _signature(function: dict[str, Any]) -> str:
    summary = function.get("description", "").partition("\n")[0]
    return f"{function['name']}({', '.join(function['parameters'].get('properties', ()))}): {summary}"


def _elements(elements: list[dict[str, Any]]) -> str:
    lines = (
        f"[{each['id']}] {each['role']} {json.dumps(each['name'], ensure_ascii=False)}" for each in elements
    )
    return "\n".join([SCREEN, *lines])
