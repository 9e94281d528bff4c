"""A role: what one member of a team may call, see and say."""

import dataclasses
import fnmatch
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pydantic

from orchard_gym.core.errors import InputError
from orchard_gym.core.tools import explain

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,49}")


@dataclasses.dataclass(frozen=True)
class Role:
    """One member of a team. The first role leads: it alone has something to do at the start.

    Attributes:
        tools: Names of the env's tools, which may hold `*`. By default, all that no other role names.
        prompt: Its instructions.
        about: What the others are told of it.
        sees_task: Whether it gets the env's system prompt and the user's messages. By default only the lead.
        sees_world: Whether it gets the notifications, the screen and the env's info. Likewise.
        talks_to: The roles that it can write to. By default all.
    """

    name: str
    _: dataclasses.KW_ONLY
    tools: list[str] | None = None
    prompt: str = ""
    about: str = ""
    sees_task: pydantic.StrictBool | None = None
    sees_world: pydantic.StrictBool | None = None
    talks_to: list[str] | None = None

    def _names(self, tool: str) -> bool:
        return any(fnmatch.fnmatchcase(tool, pattern) for pattern in self.tools or ())


_ROLE = pydantic.TypeAdapter(Role)
_FIELDS = [field.name for field in dataclasses.fields(Role)]


def checked(roles: Sequence[Role | Mapping[str, Any]]) -> list[Role]:
    """With every default but `tools` filled in."""
    if not isinstance(roles, Sequence) or len(roles) < 2:
        raise InputError("A team needs a list of two or more roles.")
    team = [_read(role) for role in roles]
    names = [role.name for role in team]
    for role in team:
        if not _NAME.fullmatch(role.name):
            raise InputError(f"A role's name is a word of letters, digits, _ and -, not {role.name!r}.")
        if names.count(role.name) > 1 or agent_id(role.name) in names:
            raise InputError(f"Two roles are called {role.name}.")
        for other in role.talks_to or ():
            if other not in names or other == role.name:
                raise InputError(f"The role {role.name} talks to {other!r}, which is no other role.")
    return [
        dataclasses.replace(
            role,
            sees_task=not place if role.sees_task is None else role.sees_task,
            sees_world=not place if role.sees_world is None else role.sees_world,
            talks_to=[name for name in names if name != role.name]
            if role.talks_to is None
            else role.talks_to,
        )
        for place, role in enumerate(team)
    ]


def _read(role: object) -> Role:
    fields = dataclasses.asdict(role) if isinstance(role, Role) else role
    if not isinstance(fields, Mapping) or not fields.keys() <= set(_FIELDS):
        raise InputError(f"A role is a Role, or a dict with some of {', '.join(_FIELDS)}; not {role!r}.")
    try:
        return _ROLE.validate_python(fields)
    except pydantic.ValidationError as error:
        raise InputError(f"The role {fields.get('name')}: {explain(error)}.") from None


def agent_id(role: str) -> str:
    """As PettingZoo would have it."""
    return f"{role}_0"


def role_called(name: object, roles: Sequence[str]) -> str:
    """By its name or its agent id."""
    for role in roles:
        if name in (role, agent_id(role)):
            return role
    raise InputError(f"There is no role {name!r}. The roles are: {', '.join(roles)}.")
