"""The steps that work the controls which the families share."""

import json
from collections.abc import Mapping, Sequence

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.starter.fields import Field
from orchard_gym.envs.gui.steps import Target, click, fill, select

SEND = click("#app .primary")


def having(attribute: str, value: str) -> str:
    return f"[{attribute}={json.dumps(value, ensure_ascii=False)}]"


def control(field: Field) -> str:
    return having("name", field.key)


def labelled(name: str) -> str:
    return having("aria-label", name)


def push(text: str) -> Call:
    return click(Target("#app button", text))


def enter(field: Field, value: str) -> list[Call]:
    """For a field that still shows its first value."""
    match field.kind:
        case "select":
            return [select(control(field), value)]
        case "radio":
            return [click(control(field) + having("value", value))]
        case "switch" | "checkbox":
            return [click(control(field))] if value != field.value else []
        case "date" | "time":
            # The field's right end is the button of its pop-up.
            return fill(Target(control(field), at=(0.1, 0.5)), value)
    return fill(control(field), value)


def enter_all(fields: Sequence[Field], values: Mapping[str, str]) -> list[Call]:
    return [step for field in fields if field.key in values for step in enter(field, values[field.key])]
