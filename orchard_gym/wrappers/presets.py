"""The noise that `eval --noise` names."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from orchard_gym.core.errors import InputError
from orchard_gym.core.seam import AnyEnv
from orchard_gym.wrappers import ApiDrift, EventNoise, ScreenNoise, ToolNoise, UserNoise
from orchard_gym.wrappers.base import Unsuited
from orchard_gym.wrappers.noise import Noise

_WRAPPERS: dict[str, type[Noise]] = {
    kind._source: kind for kind in (EventNoise, ScreenNoise, UserNoise, ToolNoise, ApiDrift)
}
# Results that name a preset are compared across releases, so these never change.
PRESETS = {
    "light": ["event:0.02:1", "screen:0.1:1", "user:0.3:1", "tool:0.1:1", "drift:0.1:1"],
    "heavy": ["event:0.1:3", "screen:0.3:3", "user:1:3", "tool:0.3:3", "drift:0.5:3"],
    "gaia2": [f"event:{10 / 60}:1", "failure:0.1:1", "names+descriptions:1:2"],
}


class Layer(NamedTuple):
    wrapper: type[Noise]
    options: dict[str, Any]


def layers_for(env: AnyEnv, noise: str | Sequence[str]) -> list[Layer]:
    """The wrappers for these names. A name stands for those of its wrappers that suit the env."""
    parts = [noise] if isinstance(noise, str) else noise
    if not isinstance(parts, Sequence) or not parts or not all(isinstance(part, str) for part in parts):
        raise InputError(f"noise must be a name or a list of names, not {noise!r}. {_known()}")
    layers = []
    for name in (name.strip() for part in parts for name in part.split(",")):
        suited, refusals = [], []
        for layer in (layer for each in PRESETS.get(name, [name]) for layer in _read(each)):
            try:
                suited.append(layer._replace(options=layer.wrapper(env, **layer.options)._saved_kwargs))
            except Unsuited as refusal:
                refusals.append(refusal)
        if not suited:
            raise refusals[0]
        layers += suited
    return layers


def _read(text: str) -> list[Layer]:
    """`NAME[:RATE[:LEVEL]]`, where the name is a source, a kind, or `source.kind`."""
    name, *settings = text.split(":")
    try:
        pairs = zip((("rate", float), ("level", int))[: len(settings)], settings, strict=True)
        options: dict[str, Any] = {key: convert(value) for (key, convert), value in pairs}
    except ValueError:
        raise InputError(f"Write noise as NAME, NAME:RATE or NAME:RATE:LEVEL, not {text!r}.") from None
    if name in PRESETS:
        raise InputError(f"The preset {name} takes no rate or level.")
    if name in _WRAPPERS:
        return [Layer(_WRAPPERS[name], options)]
    source, _, listed = name.rpartition(".")
    kinds = listed.split("+")
    layers = [
        Layer(wrapper, options | {"kinds": kinds})
        for wrapper in _WRAPPERS.values()
        if source in ("", wrapper._source) and set(kinds) <= set(wrapper._all_kinds)
    ]
    if not layers:
        raise InputError(f"There is no noise {name!r}. {_known()}")
    return layers


def _known() -> str:
    sources = "; ".join(f"{source} ({', '.join(kind._all_kinds)})" for source, kind in _WRAPPERS.items())
    return f"Use a preset ({', '.join(PRESETS)}), or a source or one of its kinds: {sources}."
