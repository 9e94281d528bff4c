"""From a line that a person types to an action."""

import json
import shlex
from typing import Any

from orchard_gym.core.calls import call
from orchard_gym.core.errors import InputError

Tools = dict[str, dict[str, Any]]  # each one's `function`, by name


def find_tool(word: str, tools: Tools) -> dict[str, Any] | None:
    """By its name, or by the part after `App__` if only one app has it."""
    names = [word] if word in tools else [name for name in tools if name.endswith(f"__{word}")]
    if len(names) > 1:
        raise InputError(f"Which one: {', '.join(names)}?")
    return tools[names[0]] if names else None


def action_for(line: str, tools: Tools) -> str:
    """`tool name=value …` is a call. All else is a command where there is a shell, or the action itself."""
    word, _, rest = line.strip().partition(" ")
    if word != "bash" and (tool := find_tool(word, tools)):
        return call(tool["name"], **_arguments(tool, rest.strip()))
    if "bash" in tools and not line.lstrip().startswith(('{"', '[{"', "<tool_call>")):
        return call("bash", command=line)
    return line


def signature(tool: dict[str, Any]) -> str:
    schema = tool.get("parameters", {})
    names = (
        name if name in schema.get("required", ()) else f"[{name}]" for name in schema.get("properties", ())
    )
    return " ".join([tool["name"], *names])


def _arguments(tool: dict[str, Any], text: str) -> dict[str, Any]:
    schemas = tool.get("parameters", {}).get("properties", {})
    if (
        len(schemas) == 1
        and _is_text(*schemas.values())
        and not text.startswith(('"', f"{next(iter(schemas))}="))
    ):
        return dict.fromkeys(schemas, text) if text else {}
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"{error}.") from None
    named = {
        name: value
        for name, equals, value in (word.partition("=") for word in words)
        if equals and name in schemas
    }
    bare = [word for word in words if "=" not in word or word.partition("=")[0] not in schemas]
    free = [name for name in schemas if name not in named]
    if len(bare) > len(free) or any(word.partition("=")[0].isidentifier() and "=" in word for word in bare):
        raise InputError(
            f"Write it as: {signature(tool)}, each a value or name=value. Quote what has spaces."
        )
    return {
        name: _value(value, schemas[name])
        for name, value in (dict(zip(free, bare, strict=False)) | named).items()
    }


def _kinds(schema: dict[str, Any]) -> set[str]:
    return {str(each.get("type")) for each in schema.get("anyOf", [schema])} - {"null"}


def _is_text(schema: dict[str, Any]) -> bool:
    return _kinds(schema) == {"string"}


def _value(text: str, schema: dict[str, Any]) -> Any:
    if _is_text(schema):
        return text
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = text
    if "array" in _kinds(schema) and not isinstance(value, list):
        listed = next(each for each in schema.get("anyOf", [schema]) if each.get("type") == "array")
        return [_value(part.strip(), listed.get("items") or {}) for part in text.strip("[]").split(",")]
    return value
