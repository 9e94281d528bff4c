import asyncio
import datetime
import sys
from typing import Annotated, Literal

import numpy as np
import pydantic
import pytest

import orchard_gym as og
from orchard_gym.core.tools import BadCall, Tool, to_text
from tests.helpers import Counter, tool_names


class Point(pydantic.BaseModel):
    x: int


def checked(hint, value):
    def use(self, value: hint): ...

    return Tool(use, ends_episode=False).check({"value": value})["value"]


def test_schema_comes_from_hints_and_docstring():
    def find(
        self,
        json: str,
        copy: Annotated[int, pydantic.Field(ge=1)] = 2,
        page: int = pydantic.Field(1, le=9),
    ):
        """Find things.

        Args:
            json: What to
                look for.
        """

    tool = Tool(find, ends_episode=False)
    properties = {
        "json": {"type": "string", "description": "What to look for."},
        "copy": {"type": "integer", "minimum": 1, "default": 2},
        "page": {"type": "integer", "maximum": 9, "default": 1},
    }
    parameters = {
        "type": "object",
        "additionalProperties": False,
        "required": ["json"],
        "properties": properties,
    }
    assert tool.schema == {
        "type": "function",
        "function": {"name": "find", "description": "Find things.", "parameters": parameters},
    }
    assert tool.check({"page": 3, "json": "a"}) == {"json": "a", "copy": 2, "page": 3}
    assert tool.check({"json": "a"}) == {"json": "a", "copy": 2, "page": 1}
    with pytest.raises(BadCall, match=r"json: Field required; page: .* less than or equal to 9"):
        tool.check({"page": 10})
    with pytest.raises(BadCall, match=r"no argument 'field_0'\. It takes json, copy, page"):
        tool.check({"field_0": "a"})


@pytest.mark.parametrize(
    ("hint", "given", "expected"),
    [
        (int, "3", 3),
        (int, 3.0, 3),
        (float, 3, 3.0),
        (str, "3", "3"),
        (str | None, "null", "null"),
        (int | None, "None", None),
        (bool, "False", False),
        (list[int], "[1, 2]", [1, 2]),
        (tuple[int, int], [1, 2], (1, 2)),
        (datetime.date, "2024-02-01", datetime.date(2024, 2, 1)),
        (Point, {"x": 1}, Point(x=1)),
    ],
)
def test_arguments_arrive_as_hinted(hint, given, expected):
    assert repr(checked(hint, given)) == repr(expected)


@pytest.mark.parametrize(
    ("hint", "given"),
    [
        (int, True),
        (int, "true"),
        (int, 1.5),
        (int, None),
        (float, "NaN"),
        (float, "1e999"),
        (bool, 1),
        (str, 5),
        (str, "\ud800"),
        (list[str], "a"),
        (Literal["up"], "down"),
    ],
)
def test_bad_arguments_are_refused(hint, given):
    with pytest.raises(BadCall, match="Bad arguments for use"):
        checked(hint, given)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("a", "a"),
        (None, "Done."),
        (0, "0"),
        ({"é": [True]}, '{"é":[true]}'),
        (Point(x=1), '{"x":1}'),
        ([np.int64(1), np.arange(2)], "[1,[0,1]]"),
    ],
)
def test_results_become_text(value, text):
    assert to_text(value) == text


def test_an_ending_tool_replaces_submit_and_overrides_keep_the_schema():
    class Answering(Counter):
        @og.tool(ends_episode=True)
        def answer(self, total: int):
            self.total = total

        def add(self, amount):
            return "overridden"

    assert tool_names(Counter()) == ["add", "echo", "roll", "fail", "submit"]
    env = Answering(task_id="count/2")
    assert tool_names(env) == ["add", "echo", "roll", "fail", "answer"]
    env.reset()
    assert env.step(og.call("add", amount=1))[0]["text"] == "overridden"
    assert env.step(og.call("answer", total="many"))[1:4] == (0, False, False)
    assert env.step(og.call("answer", total=2))[1:4] == (1, True, False)


def test_schemas_are_the_callers_own():
    og.get_tools(Counter())[0]["function"]["name"] = "changed"
    assert tool_names(Counter())[0] == "add"


def test_tools_that_cannot_work_are_refused_where_they_are_written():
    with pytest.raises(TypeError, match=r"\*words cannot be passed by name"):
        og.tool(lambda self, *words: None)
    with pytest.raises(TypeError, match="a tool cannot be called close"):

        class Tickets(Counter):
            @og.tool
            def close(self, ticket: str): ...


class Delegating(Counter):
    @og.tool
    async def ask(self):
        inner = Counter()
        inner.reset()
        return inner.step(og.call("echo", text="inner"))[0]["text"]

    @og.tool
    async def leave(self):
        sys.exit(3)


def test_async_tools_nest_and_run_inside_a_running_loop():
    async def notebook():
        env = Delegating()
        env.reset()
        return env.step(og.call("ask"))[0]["text"]

    assert asyncio.run(notebook()) == "inner"


def test_async_tools_still_run_after_one_exits():
    env = Delegating()
    env.reset()
    assert env.step(og.call("leave"))[0]["text"] == "Error: leave failed with SystemExit."
    assert env.step(og.call("echo", text="alive"))[0]["text"] == "alive"
