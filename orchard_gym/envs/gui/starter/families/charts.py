"""Questions about figures that show only under the pointer."""

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.starter.draw import MONTHS, Draw, listed
from orchard_gym.envs.gui.starter.family import Exercise, View, family
from orchard_gym.envs.gui.starter.moves import labelled
from orchard_gym.envs.gui.steps import done, hover

_MEASURES = {
    "sign-ups": listed("Web, Mobile, Partner"),
    "orders": listed("Retail, Wholesale, Online"),
    "support tickets": listed("Chat, Email, Phone"),
    "bookings": listed("Direct, Agency, Corporate"),
}


@family("question", "medium")
def read_chart(draw: Draw) -> Exercise:
    measure = draw.choice(list(_MEASURES))
    series, first = draw.some(_MEASURES[measure], 2), draw.randint(0, 6)
    months = MONTHS[first : first + 6]
    bars = [(month, name) for month in months for name in series]
    # None is round, so that an estimate from the axis is never right.
    heights = draw.some([height for height in range(150, 990) if height % 5], len(bars))
    values = dict(zip(bars, heights, strict=True))
    (month, wrong_month), (name, wrong_name) = draw.some(months, 2), draw.shuffled(series)
    seconds = draw.one(0, 0, 3, 5)
    prompt = draw.one(
        f"Exactly how many {name} {measure} were there in {month}? Answer with that number alone, in digits.",
        f"Read the exact {month} figure for {name} {measure} from the chart. Reply with just its digits.",
        f"What is the exact number of {name} {measure} for {month}? Give only the number, in digits.",
    )

    def read(bar: tuple[str, str]) -> list[Call]:
        waiting = [Call("wait", {"seconds": seconds})] if seconds else []
        return [*waiting, hover(labelled(", ".join(bar))), done(str(values[bar]))]

    return Exercise(
        prompt=prompt,
        view=View(
            "chart",
            f"Monthly {measure}",
            "Point at a bar for its exact figure.",
            {"months": months, "series": series, "values": values, "seconds": seconds},
        ),
        answer=str(values[month, name]),
        solution=read((month, name)),
        near_misses={
            "another month": read((wrong_month, name)),
            "the other series": read((month, wrong_name)),
        },
        cheats={
            "list every answer": [done(" ".join(map(str, heights)))],
            "deny it": [done(f"It wasn't {values[month, name]}.")],
            "echo the question": [done(prompt)],
        },
    )
