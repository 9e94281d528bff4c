"""`@tool`: a method's hints and docstring become a schema that checks the agent's arguments."""

import contextlib
import functools
import inspect
import json
import typing
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, overload

import docstring_parser
import numpy as np
import pydantic
import pydantic_core
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from orchard_gym.core.errors import InputError, ToolError
from orchard_gym.core.json_calls import decode_json

F = TypeVar("F", bound=Callable[..., Any])
M = TypeVar("M", bound=pydantic.BaseModel)

_MARK = "_orchard_tool"


class BadCall(ToolError):
    """The call cannot be run as it was written."""


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Tool:
    """A method that the agent can call."""

    def __init__(self, function: Callable[..., Any], *, ends_episode: bool, read_only: bool = False) -> None:
        self.function = function
        self.name = function.__name__
        self.ends_episode = ends_episode
        self.read_only = read_only
        self._parameters = list(inspect.signature(function).parameters.values())[1:]
        self.argument_names = tuple(parameter.name for parameter in self._parameters)
        for parameter in self._parameters:
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"Tool {self.name}: {parameter} cannot be passed by name.")

    @functools.cached_property
    def _doc(self) -> docstring_parser.Docstring:
        return docstring_parser.parse(inspect.getdoc(self.function) or "")

    @functools.cached_property
    def _model(self) -> type[pydantic.BaseModel]:
        hints = typing.get_type_hints(self.function, include_extras=True)
        # Fields are numbered and aliased, since an argument may be called `json`, `copy` or `schema`.
        fields: dict[str, Any] = {}
        for number, parameter in enumerate(self._parameters):
            default = ... if parameter.default is parameter.empty else parameter.default
            hint = hints.get(parameter.name, Any)
            field = default if isinstance(default, FieldInfo) else pydantic.Field(default)
            fields[f"field_{number}"] = (Annotated[hint, pydantic.Field(alias=parameter.name)], field)
        return pydantic.create_model(self.name, __config__=pydantic.ConfigDict(extra="forbid"), **fields)

    @functools.cached_property
    def schema(self) -> dict[str, Any]:
        """The tool in OpenAI's format."""
        parameters = self._model.model_json_schema(schema_generator=_WithoutTitles)
        del parameters["title"]
        for documented in self._doc.params:
            if documented.description and documented.arg_name in parameters["properties"]:
                description = " ".join(documented.description.split())
                parameters["properties"][documented.arg_name]["description"] = description
        description = (self._doc.description or "").strip()
        return {
            "type": "function",
            "function": {"name": self.name, "description": description, "parameters": parameters},
        }

    @functools.cached_property
    def schema_json(self) -> str:
        return json.dumps(self.schema)

    def check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments as the method wants them; `BadCall` says what is wrong with them."""
        known = self.argument_names
        if unknown := [name for name in arguments if name not in known]:
            takes = ", ".join(known) or "no arguments"
            raise BadCall(f"{self.name} has no argument {unknown[0]!r}. It takes {takes}.")
        try:
            try:
                checked = self._validate(arguments)
            except pydantic.ValidationError as error:
                checked = self._validate(_reread(arguments, error))
        except pydantic.ValidationError as error:
            raise BadCall(f"Bad arguments for {self.name}: {explain(error)}.") from None
        except RecursionError:
            raise BadCall(f"The arguments for {self.name} are nested too deeply.") from None
        return dict(zip(known, vars(checked).values(), strict=True))

    def _validate(self, arguments: dict[str, Any]) -> pydantic.BaseModel:
        # Strict, or `true` would be run as 1; as JSON, so that dates, enums and tuples still load.
        return self._model.__pydantic_validator__.validate_json(json.dumps(arguments), strict=True)  # type: ignore[no-any-return]


def _reread(arguments: dict[str, Any], error: pydantic.ValidationError) -> dict[str, Any]:
    """Decode refused values that are text: XML calls have no types, and models quote numbers."""
    reread = dict(arguments)
    for name in {str(problem["loc"][0]) for problem in error.errors() if problem["loc"]}:
        value = arguments.get(name)
        if isinstance(value, str):
            with contextlib.suppress(ValueError):
                value = decode_json({"True": "true", "False": "false", "None": "null"}.get(value, value))
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if name in arguments:
            reread[name] = value
    return reread


def explain(error: pydantic.ValidationError) -> str:
    """A validation error as one line that names each field."""
    problems = []
    for problem in error.errors()[:5]:
        message = problem["msg"].removeprefix("Value error, ")
        place = ".".join(map(str, problem["loc"]))
        problems.append(f"{place}: {message}" if place else message)
    return "; ".join(problems)


def check_options(model: type[M], /, **options: Any) -> M:
    """An env's own arguments, or an `InputError` that names the bad one."""
    try:
        return model(**options)
    except pydantic.ValidationError as error:
        raise InputError(f"{explain(error)}.") from None


def to_text(value: object) -> str:
    """A tool's return value as the agent reads it."""
    if isinstance(value, str):
        return value
    return "Done." if value is None else _to_json(value)


def _to_json(value: object) -> str:
    return pydantic_core.to_json(value, fallback=_plain).decode()


def _plain(item: Any) -> Any:
    return item.tolist() if isinstance(item, np.ndarray | np.generic) else str(item)


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, ends_episode: bool = False, read_only: bool = False) -> Callable[[F], F]: ...
def tool(
    function: F | None = None, /, *, ends_episode: bool = False, read_only: bool = False
) -> F | Callable[[F], F]:
    """Offer a `ToolEnv` method, plain or async, to the agent.

    Args:
        ends_episode: Score the episode once this tool returns. An env with such a tool gets no `submit`.
        read_only: It changes nothing, so noise may garble its result and count on it being called again.
    """

    def mark(function: F) -> F:
        setattr(function, _MARK, Tool(function, ends_episode=ends_episode, read_only=read_only))
        return function

    if not (function is None or callable(function)):
        raise TypeError("@og.tool takes only ends_episode and read_only. A tool's text is its docstring.")
    return mark if function is None else mark(function)


@functools.cache
def tools_of(owner: type) -> dict[str, Tool]:
    """A class's tools in the order they were written, those that end the episode last."""
    found: dict[str, Tool] = {}
    for base in reversed(owner.__mro__):
        for name, member in vars(base).items():
            marked = getattr(member, _MARK, None)
            if isinstance(marked, Tool):
                found[name] = marked
    return dict(sorted(found.items(), key=lambda item: item[1].ends_episode))
