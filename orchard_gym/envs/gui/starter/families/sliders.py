"""The browser's own sliders, and one that a page draws."""

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.starter.draw import CITIES, Draw, listed
from orchard_gym.envs.gui.starter.family import Exercise, View, family
from orchard_gym.envs.gui.starter.fields import Field
from orchard_gym.envs.gui.starter.moves import SEND, control, labelled
from orchard_gym.envs.gui.steps import Target, drag, press

_NOTCHES = 20
_TRACK, _THUMB = 300, 16  # pixels, as in the style of a native slider
_MIXERS = {
    "Sound": listed("Music, Voices, Effects, Alerts, Ambience, Microphone"),
    "Photo adjustments": listed("Brightness, Contrast, Saturation, Warmth, Sharpness, Grain"),
    "Lighting": listed("Kitchen, Hallway, Bedroom, Study, Porch, Bathroom"),
}
_RANGES = (
    ("Flight alert", "price", "$", "", (20, 25, 50)),
    ("Flat alert", "floor area", "", " m²", (5, 10)),
    ("Used car alert", "power", "", " kW", (10, 20)),
    ("Trail alert", "distance", "", " km", (1, 2, 5)),
)


@family("slider", "medium")
def set_sliders(draw: Draw) -> Exercise:
    title = draw.choice(list(_MIXERS))
    levels = tuple(str(notch * 5) for notch in range(_NOTCHES + 1))
    fields = [Field(name, "range", draw.choice(levels), levels) for name in draw.some(_MIXERS[title], 4, 5)]
    first, second, third = draw.some(fields, 3)
    one, two = draw.other(levels, first.value), draw.other(levels, second.value)

    def spot(field: Field, level: str) -> Target:
        along = _THUMB / 2 + (_TRACK - _THUMB) * levels.index(level) / _NOTCHES
        return Target(control(field), at=(along / _TRACK, 0.5))

    def slide(field: Field, level: str) -> Call:
        return drag(spot(field, field.value), spot(field, level))

    both = [slide(first, one), slide(second, two)]
    return Exercise(
        prompt=draw.one(
            f"Set {first.key} to {one}% and {second.key} to {two}%, then apply.",
            f"Apply these levels: {first.key} {one}%, {second.key} {two}%.",
            f"{first.key} should be at {one}% and {second.key} at {two}%. Adjust them and apply the change.",
        ),
        view=View(
            "form", title, "Nothing changes until you apply it.", {"fields": fields, "button": "Apply"}
        ),
        fields=fields,
        goal={first.key: one, second.key: two},
        solution=[*both, SEND],
        near_misses={
            "a notch off": [*both, press("ArrowLeft" if two == levels[-1] else "ArrowRight"), SEND],
            "a third slider moved": [*both, slide(third, draw.other(levels, third.value)), SEND],
            "not applied": both,
        },
    )


@family("slider", "medium")
def set_range(draw: Draw) -> Exercise:
    title, what, before, after, steps = draw.choice(_RANGES)
    step = draw.choice(steps)
    options = tuple(str(notch * step) for notch in range(_NOTCHES + 1))
    low = draw.randint(1, _NOTCHES - 4)
    high = draw.randint(low + 3, _NOTCHES - 1)
    old_low = draw.other(range(_NOTCHES // 2 - 1), low)
    old_high = draw.other(range(_NOTCHES // 2 + 1, _NOTCHES + 1), high)
    least = Field(f"Minimum {what}", "choice", options[old_low], options)
    most = Field(f"Maximum {what}", "choice", options[old_high], options)
    start, end = (f"{before}{options[notch]}{after}" for notch in (low, high))

    def slide(first: int, last: int) -> list[Call]:
        moves = [
            drag(labelled(field.key), Target(".track", at=(notch / _NOTCHES, 0.5)))
            for field, notch in ((least, first), (most, last))
        ]
        return moves[::-1] if last > old_high else moves  # one handle cannot pass the other

    return Exercise(
        prompt=draw.one(
            f"Set the {what} range to run from {start} to {end}, and save the alert.",
            f"Save this alert with a minimum {what} of {start} and a maximum of {end}.",
            f"I only want results with a {what} between {start} and {end}. Update the alert.",
        ),
        view=View(
            "range",
            f"{title}: {draw.choice(CITIES)}",
            "We email you when something new matches.",
            {"fields": [least, most], "what": what, "before": before, "after": after, "step": step},
        ),
        fields=[least, most],
        goal={least.key: options[low], most.key: options[high]},
        solution=[*slide(low, high), SEND],
        near_misses={"a notch off": [*slide(low, high - 1), SEND], "not saved": slide(low, high)},
    )
