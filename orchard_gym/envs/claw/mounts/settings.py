"""The `mcp_servers` argument: how to reach each server, and which of that is secret."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic

from orchard_gym.core.errors import InputError
from orchard_gym.core.tasks import JsonText
from orchard_gym.core.text_files import read_json
from orchard_gym.core.tools import explain
from orchard_gym.traces.format import NOT_STORED, storable

ServerSource = Mapping[str, Mapping[str, Any]] | str | os.PathLike[str]

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*")
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-((?:(?!\$\{)[^}])*))?\}")
# An editor's own, such as `${input:key}`, and a default that holds another variable.
_UNSUPPORTED_VARIABLE = re.compile(r"\$\{(input:|command:|config:|\w+:-(?=[^}]*\$\{))")
_SHORTEST_SECRET = 8  # shorter values, such as `1` or `info`, would be hidden all over a result
# In other clients' files, and of no meaning here. Any other key may change what a server can do.
_IGNORED = {"description", "autoApprove", "alwaysAllow", "disabled"}


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    type: Literal["stdio", "http", "streamable-http"] | None = None  # as other clients' files have it
    command: str = ""
    args: Annotated[list[str], JsonText] = []
    env: dict[str, str] = pydantic.Field({}, repr=False)
    cwd: str | None = None
    url: str = pydantic.Field("", repr=False)
    headers: dict[str, str] = pydantic.Field({}, repr=False)
    read_only: Annotated[list[str], JsonText] = []
    timeout: float = pydantic.Field(60, gt=0, le=1e6)

    @pydantic.model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        others = {"headers"} if self.command else {"args", "env", "cwd"}
        if stray := sorted(others & self.model_fields_set):
            raise ValueError(f"{stray[0]} does not go with a {'command' if self.command else 'url'}")
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise ValueError("the url must start with http:// or https://")
        return self

    def expanded(self, name: str) -> tuple[Self, "Secrets"]:
        """With each `${VARIABLE}`, `${env:VARIABLE}` or `${VARIABLE:-default}` replaced by its value."""
        taken: list[tuple[str, str]] = []

        def value_of(match: re.Match[str]) -> str:
            value = os.environ.get(match[1]) if match[2] is None else os.environ.get(match[1]) or match[2]
            if value is None:
                raise InputError(f"mcp_servers: {name} needs the variable {match[1]}, which is not set.")
            taken.append((match[1], value))
            return value

        def expand(text: str) -> str:
            if other := _UNSUPPORTED_VARIABLE.search(text):
                raise InputError(f"mcp_servers: {name}: {other[0]}…}} cannot be expanded. Use ${{VARIABLE}}.")
            return _VARIABLE.sub(value_of, text)

        env = {key: expand(value) for key, value in self.env.items()}
        headers = {key: expand(value).strip() for key, value in self.headers.items()}
        for key, value in headers.items():
            if not (value.isascii() and value.isprintable()):  # the HTTP library's error would quote it
                raise InputError(f"mcp_servers: {name}: the header {key} holds characters that none may.")
        parts = {
            "command": os.path.expanduser(expand(self.command)),
            "args": list(map(expand, self.args)),
            "url": expand(self.url),
            "cwd": self.cwd and os.path.expanduser(expand(self.cwd)),
        }
        tokens = [(key, value.rpartition(" ")[2]) for key, value in headers.items()]  # after `Bearer`
        secrets = Secrets([*taken, *env.items(), *headers.items(), *tokens])
        return self.model_copy(update=parts | {"env": env, "headers": headers}), secrets


class Secrets:
    """Servers quote their keys in errors, and some have a tool that prints their environment."""

    def __init__(self, named: list[tuple[str, str]]) -> None:
        values = {
            value
            for name, value in named
            if (value and storable({name: value})[name] == NOT_STORED)
            or (len(value) >= _SHORTEST_SECRET and not os.path.exists(value))
        }
        forms = {form for value in values for form in (value, json.dumps(value)[1:-1], repr(value)[1:-1])}
        patterns = (
            re.escape(form) if len(form) >= _SHORTEST_SECRET else rf"(?<!\w){re.escape(form)}(?!\w)"
            for form in sorted(forms, key=len, reverse=True)
        )
        self._pattern = re.compile("|".join(patterns) or "(?!)")

    def hidden_in(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.hidden_in(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.hidden_in(item) for item in value]
        return self._pattern.sub("[hidden]", value) if isinstance(value, str) else value


def read_settings(source: ServerSource) -> dict[str, Settings]:
    file = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    try:
        servers: Any = read_json(file) if file else source
    except InputError as error:
        raise InputError(f"mcp_servers: {error}") from None
    place = f"mcp_servers: {file}" if file else "mcp_servers"
    if isinstance(servers, Mapping):
        servers = _unwrapped(servers)
    if not isinstance(servers, Mapping):
        hint = "" if file else ", or be the path of a JSON file that does"
        raise InputError(f"{place} must map names to servers{hint}.")
    settings = {}
    for name, entry in servers.items():
        if isinstance(entry, Mapping) and entry.get("disabled") is True:
            continue
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise InputError(f"{place}: {name!r} is no name. Use letters and digits, and single _ or -.")
        settings[name] = server = _checked(entry, f"{place}: {name}")
        # An env's arguments are stored with its traces, and no name shows which value is a key.
        for key, value in () if file else (server.env | server.headers).items():
            variables = _VARIABLE.findall(value)
            if not variables or any(default for _, default in variables):
                raise InputError(
                    f"mcp_servers: {name}: traces would store the value of {key}. Write it as "
                    "${VARIABLE}, or put the servers in a JSON file and pass its path."
                )
    return settings


def _unwrapped(content: Mapping[Any, Any]) -> Any:
    """Clients keep the servers under different keys. A server may itself be called `servers`."""
    if "mcpServers" in content:
        return content["mcpServers"]
    for key, value in content.items():
        may_hold_them = re.fullmatch(r"(mcp_?)?servers", str(key).lower()) and isinstance(value, Mapping)
        if may_hold_them and not any(isinstance(value.get(field), str) for field in ("command", "url")):
            return value
    return content


def _checked(entry: Any, place: str) -> Settings:
    if isinstance(entry, Mapping):
        if entry.get("disabled") not in (None, False):
            raise InputError(f"{place}: disabled: it must be true or false.")
        entry = {key: value for key, value in entry.items() if key not in _IGNORED and value is not None}
    try:
        return Settings.model_validate(entry)
    except pydantic.ValidationError as error:
        raise InputError(f"{place}: {explain(error)}.") from None
