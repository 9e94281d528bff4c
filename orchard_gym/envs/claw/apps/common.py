"""Argument types, field types and paging that several apps share."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, Field

from orchard_gym.core.errors import ToolError

T = TypeVar("T")

Offset = Annotated[int, Field(ge=0)]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
Time = Annotated[str, Field(description="YYYY-MM-DD HH:MM:SS")]

# Fields that a saved record may leave out.
Optional = Annotated[T | None, Field(default=None)]
Text = Annotated[str, Field(default="")]
Many = Annotated[list[T], Field(default_factory=list)]
Table = Annotated[dict[str, T], Field(default_factory=dict)]
Epoch = Annotated[float, Field(ge=-1e10, le=1e11)]


def keyed_by(field: str) -> AfterValidator:
    """For a `Table`. The agent is shown a record's own id, so that must be the one that finds it."""

    def check(table: dict[str, Any]) -> dict[str, Any]:
        for key, record in table.items():
            if record[field] != key:
                raise ValueError(f"the record under {key!r} has the {field} {record[field]!r}")
        return table

    return AfterValidator(check)


def page(name: str, items: Sequence[Any], offset: int, limit: int, show: Any = None) -> dict[str, Any]:
    shown = items[offset : offset + limit]
    return {
        name: list(map(show, shown)) if show else shown,
        "range": (offset, offset + len(shown)),
        "total": len(items),
    }


def one_of(value: str, choices: Sequence[str], what: str) -> str:
    """The choice that `value` names, in any case."""
    for choice in choices:
        if choice.lower() == value.strip().lower():
            return choice
    raise ToolError(f"{value!r} is not a {what}. Use {', '.join(choices)}.")


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
