"""What `task.toml` says, and which of it cannot be honoured."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

import pydantic

from orchard_gym.core.json_calls import MAX_DEPTH, TOO_DEEP, check_depth
from orchard_gym.core.slips import resembled

_TEMPLATE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")
_SIZE = re.compile(r"\s*(\d+(?:\.\d*)?)\s*([KMG])(?:i?B?)\s*", re.IGNORECASE)
_MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024}


def _from_size(value: Any) -> Any:
    if not isinstance(value, str) or not (size := _SIZE.fullmatch(value)):
        raise ValueError(f'must be a size such as "2G" or "512M", not {value!r}')
    return int(float(size[1]) * _MEGABYTES[size[2].upper()])


def is_image_name(name: str) -> bool:
    """Some runtimes take a file's path for an image, and a task must not show the agent the user's files."""
    return bool(re.fullmatch(r"[A-Za-z0-9][\w.:/@-]*", name, re.ASCII)) and not (
        "://" in name or name == "scratch" or name.endswith((".sif", ".tar", ".tar.gz", ".tgz"))
    )


def _check_image(name: str) -> str:
    if name and not is_image_name(name):
        raise ValueError(f"must be an image's name as Docker takes it, not {name!r}")
    return name


def _check_absolute(path: str) -> str:
    if path and not path.startswith("/"):
        raise ValueError(f"must start with /, unlike {path!r}")
    return path


Text = Annotated[str, pydantic.Field(pattern=r"^[^\x00]*$")]
Variables = dict[Annotated[str, pydantic.Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], Text]
Seconds = Annotated[float, pydantic.Field(gt=0)]
Size = Annotated[pydantic.PositiveInt, pydantic.BeforeValidator(_from_size)]


class _Table(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)


class _Networked(_Table):
    network_mode: Literal["public", "no-network", "allowlist"] | None = None
    allowed_hosts: list[str] = []


class Healthcheck(_Table):
    command: Text
    interval_sec: pydantic.NonNegativeFloat = 5
    timeout_sec: Seconds = 30
    start_period_sec: pydantic.NonNegativeFloat = 0
    start_interval_sec: pydantic.NonNegativeFloat = 5
    retries: int = 3


class Environment(_Networked):
    docker_image: Annotated[str, pydantic.AfterValidator(_check_image)] = ""
    build_timeout_sec: Seconds = 600
    workdir: Annotated[Text, pydantic.AfterValidator(_check_absolute)] = ""
    env: Variables = {}
    healthcheck: Healthcheck | None = None
    cpus: pydantic.PositiveFloat | None = None
    memory_mb: pydantic.PositiveInt | None = None
    storage_mb: pydantic.PositiveInt | None = None
    memory: Size | None = None  # this and the next two are the older spellings
    storage: Size | None = None
    allow_internet: bool | None = None
    os: str = "linux"
    gpus: int = 0
    gpu_types: Any = None
    tpu: Any = None
    mcp_servers: Any = None
    skills_dir: Any = None

    @pydantic.model_validator(mode="after")
    def _check_sizes(self) -> "Environment":
        for name in ("memory", "storage"):
            if len({getattr(self, name), getattr(self, f"{name}_mb")} - {None}) > 1:
                raise ValueError(f"{name} and {name}_mb disagree")
        return self


class Agent(_Networked):
    timeout_sec: Seconds | None = None
    user: str | int | None = None


class Verifier(_Networked):
    timeout_sec: Seconds = 600
    user: str | int | None = None
    env: Variables = {}
    environment_mode: Literal["shared", "separate"] | None = None
    environment: Any = None
    collect: Any = None


class Solution(_Table):
    env: Variables = {}


# The parser's time and memory grow with the square of a dotted key's length.
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}""")


def _toml(text: str) -> dict[str, Any]:
    if _LONG_KEY.search(text):
        raise ValueError(f"{TOO_DEEP}.")
    try:
        check_depth(table := tomllib.loads(text))
    except RecursionError:
        raise ValueError(f"{TOO_DEEP}.") from None
    return table


class Settings(_Table):
    schema_version: Any = None
    version: Any = None
    source: Any = None
    task: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    environment: Environment = Environment()
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    solution: Solution = Solution()
    steps: Any = None
    multi_step_reward_strategy: Any = None
    artifacts: Any = None

    @classmethod
    def parse(cls, text: str) -> "Settings":
        settings = cls.model_validate(_toml(text))
        for place, table in settings._tables():
            absent = tuple(name for name in type(table).model_fields if name not in table.model_fields_set)
            for name in table.model_extra or {}:
                if meant := resembled(name, absent):
                    raise ValueError(f"{place}{name} is not a setting. Did you mean {place}{meant}?")
        return settings

    @property
    def network(self) -> bool:
        return self._network_of(self.agent) == "public"

    @property
    def tags(self) -> tuple[str, ...]:
        named = [self.metadata.get("difficulty"), self.metadata.get("category")]
        for listed in (self.metadata.get("tags"), self.task.get("keywords")):
            named += listed if isinstance(listed, list) else []
        return tuple(dict.fromkeys(tag for tag in named if tag and isinstance(tag, str)))

    def _network_of(self, phase: _Networked) -> str:
        by_default = "no-network" if self.environment.allow_internet is False else "public"
        return phase.network_mode or self.environment.network_mode or by_default

    def _tables(self) -> Iterator[tuple[str, _Table]]:
        yield "", self
        for name in ("environment", "agent", "verifier", "solution"):
            yield f"{name}.", getattr(self, name)
        if self.environment.healthcheck:
            yield "environment.healthcheck.", self.environment.healthcheck

    def without_effect(self) -> Iterator[str]:
        """Settings that change no verdict. Harbor too passes over those that it does not know."""
        yield from ["artifacts"] * bool(self.artifacts)
        for place, table in self._tables():
            yield from (f"{place}{name}" for name in table.model_extra or {})

    def unsupported(self) -> Iterator[str]:
        environment, verifier = self.environment, self.verifier
        yield from ["steps"] * bool(self.steps)
        for name in ("gpus", "tpu", "mcp_servers", "skills_dir"):
            yield from [f"environment.{name}"] * bool(getattr(environment, name))
        if environment.os.lower() != "linux":
            yield f'environment.os = "{environment.os}"'
        if verifier.environment_mode == "separate" or verifier.environment is not None:
            yield 'verifier.environment_mode = "separate"'
        yield from ["verifier.collect"] * bool(verifier.collect)
        if self._network_of(self.agent) != self._network_of(verifier):
            yield "a network_mode that differs between agent and verifier"
        for place, table in self._tables():
            if isinstance(table, _Networked) and (table.network_mode == "allowlist" or table.allowed_hosts):
                yield f'{place}network_mode = "allowlist"'
            if isinstance(table, Agent | Verifier) and not is_root(table.user):
                yield f'{place}user = "{table.user}"'
        for place in ("environment", "verifier", "solution"):
            for name, value in getattr(self, place).env.items():
                template = _TEMPLATE.fullmatch(value)
                if template and template[2] is None and (place == "solution" or template[1] not in granted()):
                    yield f"{place}.env.{name}, which reads your variable {template[1]}"


def is_root(user: str | int | None) -> bool:
    return user is None or set(str(user).split(":")) <= {"", "0", "root"}


def granted() -> dict[str, str]:
    """This machine's variables that the user lets tasks read."""
    names = os.environ.get("ORCHARD_HARBOR_VARIABLES", "").replace(",", " ").split()
    return {name: os.environ[name] for name in names if name in os.environ}


def resolved(variables: Variables, known: Mapping[str, str]) -> dict[str, str]:
    """With `${NAME}` and `${NAME:-default}` looked up in `known`."""
    return {
        name: known.get(template[1], template[2] or "") if (template := _TEMPLATE.fullmatch(value)) else value
        for name, value in variables.items()
    }
