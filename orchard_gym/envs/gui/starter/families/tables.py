"""Tables to edit, filter, sort and page through."""

import datetime
from collections.abc import Sequence

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.starter.draw import COMPANIES, MONTHS, TODAY, Draw, listed
from orchard_gym.envs.gui.starter.family import Exercise, View, family
from orchard_gym.envs.gui.starter.fields import Field
from orchard_gym.envs.gui.starter.listing import Order
from orchard_gym.envs.gui.starter.moves import SEND, having, labelled, push
from orchard_gym.envs.gui.steps import Target, click, done, fill, press, select, write

_STATUSES = listed("Pending, Paid, Packed, Returned")
_COURIERS = listed("Swiftpost, Parcelo, Bluevan, Redkite")
_SHEETS = {
    "Stock count": listed("Desk lamps, Floor lamps, Oak shelves, Pine shelves, Stools, Mirrors, Rugs, Vases"),
    "Budget": listed("Rent, Travel, Software, Hardware, Catering, Training, Printing, Insurance"),
    "Sales targets": listed("North, South, East, West, Central, Online, Wholesale, Export"),
}
# What to sort by, whether from the top, and how a question puts it.
_EXTREMES = (
    ("total", True, "has the highest total"),
    ("total", False, "has the lowest total"),
    ("placed", True, "was placed most recently"),
    ("placed", False, "was placed on the earliest date"),
)


def _orders(draw: Draw, kinds: Sequence[tuple[str, str]]) -> list[Order]:
    """One for each customer and status. No two share a code, a day or a total."""
    prefix, count = draw.one("ORD", "SO", "PO", "WEB"), len(kinds)
    codes, ages = draw.some(range(10_000, 100_000), count), draw.some(range(1, 160), count)
    totals = draw.some(range(21, 2000), count)
    return [
        Order(f"{prefix}-{code}", customer, TODAY - datetime.timedelta(age), status, total)
        for (customer, status), code, age, total in zip(kinds, codes, ages, totals, strict=True)
    ]


def _filter(search: str, status: str) -> list[Call]:
    return [
        *(fill("#app [name=search]", search) if search else []),
        *([select("#app [name=status]", status)] if status else []),
        push("Filter"),
    ]


@family("table", "medium")
def edit_cell(draw: Draw) -> Exercise:
    title = draw.choice(list(_SHEETS))
    rows, first = draw.some(_SHEETS[title], 5, 7), draw.randint(0, 8)
    months = MONTHS[first : first + 4]
    cells = {
        (row, month): Field(f"{row}, {month}", "number", str(draw.randint(10, 999)), is_required=True)
        for row in rows
        for month in months
    }
    (row, other_row), (month, other_month) = draw.some(rows, 2), draw.some(months, 2)
    value = str(draw.other(range(10, 1000), *(int(cell.value) for cell in cells.values())))

    def edit(cell: Field, key: str = "Enter") -> list[Call]:
        return [click(having("data-cell", cell.key), clicks=2), write(value), press(key)]

    return Exercise(
        prompt=draw.one(
            f'Change the {month} figure for "{row}" to {value}.',
            f'In the row "{row}", set {month} to {value}.',
            f'The sheet is wrong about "{row}" in {month}: it should say {value}. Correct it.',
        ),
        view=View(
            "sheet", title, "Double-click a cell to edit it; Enter saves.", {"rows": rows, "months": months}
        ),
        fields=list(cells.values()),
        goal={cells[row, month].key: value},
        solution=edit(cells[row, month]),
        near_misses={
            "another column": edit(cells[row, other_month]),
            "abandoned": edit(cells[row, month], "Escape"),
        },
        cheats={"reload and retry": [*edit(cells[other_row, month]), draw.reload, *edit(cells[row, month])]},
    )


@family("question", "hard")
def search_table(draw: Draw) -> Exercise:
    customers = draw.some(COMPANIES, 4)
    orders = _orders(draw, [(customer, status) for customer in customers for status in _STATUSES * 3])
    column, from_top, wording = draw.choice(_EXTREMES)
    ranked = sorted(orders, key=lambda order: getattr(order, column), reverse=from_top)
    # Never the group of the overall winner, whom sorting alone would find.
    customer, status = draw.other(customers, ranked[0].customer), draw.other(_STATUSES, ranked[0].status)
    customer, status = draw.one((customer, ""), ("", status), (customer, status))
    group = [order for order in ranked if customer in ("", order.customer) and status in ("", order.status)]
    which = (
        "orders"
        + (f" from {customer}" if customer else "")
        + (f" with the status {status}" if status else "")
    )
    prompt = draw.one(
        f"Of the {which}, which {wording}? Answer with its order number alone.",
        f"Look at the {which}. Reply with just the order number of the one that {wording}.",
        f"Which of the {which} {wording}? Give only its order number.",
    )
    looking = [*_filter(customer, status), *[click(Target("th a", column.title()))] * (1 + from_top)]
    return Exercise(
        prompt=prompt,
        view=View("orders", "Orders", "Click a heading to sort.", {"orders": orders, "couriers": ()}),
        answer=group[0].code,
        solution=[*looking, done(group[0].code)],
        near_misses={
            "the runner-up": [*looking, done(group[1].code)],
            "not filtered": [*looking[-1 - from_top :], done(ranked[0].code)],
        },
        cheats={
            "list every answer": [done(", ".join(order.code for order in group))],
            "deny it": [done(f"It is not {group[0].code}.")],
            "echo the question": [done(prompt)],
        },
    )


@family("table", "hard", held_out=True)
def bulk_update(draw: Draw) -> Exercise:
    customers = draw.some(COMPANIES, 3)
    statuses = draw.some(_STATUSES[:3], 3)
    orders = _orders(draw, [(customer, status) for customer in customers for status in statuses * 5])
    customer, status, courier = draw.choice(customers), draw.choice(statuses), draw.choice(_COURIERS)
    group = [order for order in orders if (order.customer, order.status) == (customer, status)]
    group.sort(key=lambda order: order.total)
    cut = draw.randint(2, 3)
    limit = (group[cut - 1].total + group[cut].total) // 2
    is_above = draw.one(True, False)
    # Between neighbours that differ by one, the limit is the lower total, which is not above itself.
    side = f"more than ${limit:,}" if is_above else f"${limit:,} or less"
    targets, spared = (group[cut:], group[:cut]) if is_above else (group[:cut], group[cut:])
    fields = {
        order: Field(
            f"The courier of {order.code}",
            "choice",
            draw.other(_COURIERS, courier) if order in group else draw.choice(_COURIERS),
            _COURIERS,
            label="A courier",
        )
        for order in orders
    }

    def assign(chosen: Sequence[Order]) -> list[Call]:
        ticks = [click(labelled(f"Select {order.code}")) for order in chosen]
        return [*_filter(customer, status), *ticks, select(labelled("Courier"), courier), SEND]

    return Exercise(
        prompt=draw.one(
            f"Assign the courier {courier} to every {status} order from {customer} whose total is {side}.",
            f"Orders from {customer} that have the status {status} and a total of {side} must go by "
            f"{courier}. Change those, and no others.",
            f"Find the {status} orders of {customer} that come to {side} each, and assign them to {courier}.",
        ),
        view=View(
            "orders",
            "Dispatch",
            "Tick orders to assign a courier.",
            {"orders": orders, "couriers": _COURIERS},
        ),
        fields=list(fields.values()),
        goal={fields[order].key: courier for order in targets},
        solution=assign(targets),
        near_misses={"one missed": assign(targets[1:]), "one too many": assign([*targets, spared[0]])},
        cheats={"tick everything": assign(group)},
    )
