"""How pods are made, from the ORCHARD_K8S_* variables."""

import math
import os
from dataclasses import dataclass

from orchard_gym.core.errors import InputError

_PREFIX = "ORCHARD_K8S_"


@dataclass(frozen=True)
class Settings:
    """docs/reference.md describes each."""

    namespace: str | None
    pull_policy: str
    pull_secrets: tuple[str, ...]
    node_selector: tuple[tuple[str, str], ...]
    tolerate: tuple[str, ...]
    runtime_class: str | None
    agent_image: str
    cpu: float
    overcommit: float
    deadline: float
    start_timeout: float
    grace: float


def read_settings() -> Settings:
    known = {_PREFIX + name.upper() for name in Settings.__dataclass_fields__}
    if unknown := sorted(name for name in os.environ if name.startswith(_PREFIX) and name not in known):
        raise InputError(f"{unknown[0]} is no setting. These are: {', '.join(sorted(known))}.")
    policy = _text("PULL_POLICY") or "IfNotPresent"
    if policy not in ("Always", "IfNotPresent", "Never"):
        raise InputError(f"{_PREFIX}PULL_POLICY must be Always, IfNotPresent or Never, not {policy!r}.")
    if odd := [word for word in _words("NODE_SELECTOR") if "=" not in word]:
        raise InputError(f"{_PREFIX}NODE_SELECTOR takes label=value pairs, not {odd[0]!r}.")
    return Settings(
        namespace=_text("NAMESPACE"),
        pull_policy=policy,
        pull_secrets=_words("PULL_SECRETS"),
        node_selector=tuple(word.partition("=")[::2] for word in _words("NODE_SELECTOR")),
        tolerate=_words("TOLERATE"),
        runtime_class=_text("RUNTIME_CLASS"),
        agent_image=_text("AGENT_IMAGE") or "python:3.12-alpine",
        cpu=_number("CPU", 2, least=0.01),
        overcommit=_number("OVERCOMMIT", 8),
        deadline=_number("DEADLINE", 6 * 3600),
        start_timeout=_number("START_TIMEOUT", 600),
        grace=_number("GRACE", 120),
    )


def _text(name: str) -> str | None:
    return os.environ.get(_PREFIX + name, "").strip() or None


def _words(name: str) -> tuple[str, ...]:
    return tuple(word.strip() for word in (_text(name) or "").split(",") if word.strip())


def _number(name: str, default: float, *, least: float = 1) -> float:
    try:
        number = float(_text(name) or default)
    except ValueError:
        number = math.nan
    if not least <= number < 2**31:
        raise InputError(f"{_PREFIX}{name} must be a number of at least {least}, not {_text(name)!r}.")
    return number
