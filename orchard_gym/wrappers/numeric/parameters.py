"""Tools' schemas, read for what each parameter can take."""

import functools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from orchard_gym.wrappers.numeric.values import Scalar

_SHORT_RANGE = 12
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# With the words that an API, or `ApiDrift`, may use instead.
_ELEMENT = {"element", "elem", "node"}
_COMMAND = {"command", "cmd", "script"}


@functools.lru_cache(maxsize=4096)
def name_parts(name: str) -> tuple[str, ...]:
    return tuple(part.lower() for part in _NAME_PART.findall(name))


def names_an_id(name: str) -> bool:
    return name_parts(name)[-1:] in (("id",), ("ids",))


@dataclass(frozen=True)
class Parameter:
    """One of a tool's parameters.

    Attributes:
        kinds: The JSON types of the shown values that it takes, alone or as a list's one item.
        fixed: The only values that it takes, if the schema lists them.
    """

    name: str
    required: bool
    kinds: frozenset[str]
    fixed: tuple[Any, ...]
    is_list: bool
    is_element: bool
    is_command: bool
    is_id: bool
    schema: Mapping[str, Any]

    def fit(self, value: Scalar) -> Scalar | None:
        """The value as this parameter takes it, if it does."""
        schema = self.schema
        if not isinstance(value, str) and (
            "number" in self.kinds or ("integer" in self.kinds and isinstance(value, int))
        ):
            within = schema.get("minimum", -math.inf) <= value <= schema.get("maximum", math.inf)
            inside = (
                schema.get("exclusiveMinimum", -math.inf) < value < schema.get("exclusiveMaximum", math.inf)
            )
            return value if within and inside else None
        if "string" not in self.kinds:
            return None
        text = str(value)
        return text if schema.get("minLength", 0) <= len(text) <= schema.get("maxLength", math.inf) else None

    def __deepcopy__(self, memo: object) -> "Parameter":
        return self


class Signature(NamedTuple):
    """A tool. Those in `asked` are filled one by one, and the `optional` ones if the policy wants."""

    name: str
    asked: tuple[Parameter, ...]
    optional: tuple[Parameter, ...]


def read_tool(schema: Mapping[str, Any], *, on_screen: bool) -> Signature:
    function = schema["function"]
    whole = function.get("parameters", {})
    parameters = [
        _read_parameter(name, each, name in whole.get("required", ()), whole.get("$defs", {}), on_screen)
        for name, each in whole.get("properties", {}).items()
    ]
    return Signature(
        function["name"],
        tuple(each for each in parameters if each.required or each.is_element),
        tuple(each for each in parameters if not each.required and not each.is_element),
    )


def _read_parameter(
    name: str, schema: Mapping[str, Any], required: bool, known: Mapping[str, Any], on_screen: bool
) -> Parameter:
    forms = _forms(schema, known)
    lists = [form for form in forms if form.get("type") == "array" and form.get("minItems", 0) <= 1]
    is_list = bool(lists) and not any(map(_kinds, forms))
    if is_list:
        forms = _forms(lists[0].get("items", {}), known)
    forms = [form for form in forms if _kinds(form)]
    kinds = frozenset(kind for form in forms for kind in _kinds(form))
    listed = [_listed(form) for form in forms]
    fixed = [value for each in listed for value in each] if all(listed) else []
    parts = name_parts(name)
    return Parameter(
        name=name,
        required=required,
        kinds=frozenset() if fixed else kinds,
        fixed=tuple(value for value in fixed if required or value != schema.get("default")),
        is_list=is_list,
        is_element=on_screen and kinds == {"integer"} and not _ELEMENT.isdisjoint(parts),
        is_command="string" in kinds and not _COMMAND.isdisjoint(parts),
        is_id=names_an_id(name),
        schema={key: value for form in forms for key, value in form.items()},
    )


def _forms(schema: Mapping[str, Any], known: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The alternatives of a schema."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return _forms(known[name], {key: known[key] for key in known if key != name}) if name in known else []
    if alternatives := schema.get("anyOf") or schema.get("oneOf"):
        return [form for each in alternatives for form in _forms(each, known)]
    return [schema]


def _kinds(form: Mapping[str, Any]) -> set[str]:
    kinds = form.get("type", ["string", "number"])
    return {*([kinds] if isinstance(kinds, str) else kinds)} - {"null", "array", "object"}


def _listed(form: Mapping[str, Any]) -> list[Any]:
    if "const" in form:
        return [form["const"]]
    low, high = form.get("minimum", -math.inf), form.get("maximum", math.inf)
    if form.get("type") == "integer" and "enum" not in form and high - low < _SHORT_RANGE:
        return list(range(math.ceil(low), math.floor(high) + 1))
    return list(form.get("enum", [True, False] if form.get("type") == "boolean" else []))
