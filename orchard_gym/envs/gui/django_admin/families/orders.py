"""Jobs on orders and their lines."""

import datetime

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.django_admin import moves
from orchard_gym.envs.gui.django_admin.families.wording import copies, day, edition, resident
from orchard_gym.envs.gui.django_admin.family import Job, family
from orchard_gym.envs.gui.django_admin.moves import SAVE
from orchard_gym.envs.gui.django_admin.scoring import Change
from orchard_gym.envs.gui.django_admin.shop import NOW, PAGE_SIZE, SHIPPING, Record, Shop, stored
from orchard_gym.envs.gui.steps import Target, click, fill, select

_TIMES = {6: "6 a.m.", 12: "Noon", 18: "6 p.m."}  # as the clock widget offers them


@family("medium")
def mark_orders(shop: Shop) -> Job:
    old, new = shop.choice((("paid", "shipped"), ("pending", "paid"), ("pending", "cancelled")))
    shipping, other_shipping = shop.sample(SHIPPING, 2)
    spared, other_status, *chosen = shop.sample(shop.all("order"), PAGE_SIZE + shop.randint(4, 9))
    spared.update(status=old, shipping=other_shipping)
    other_status.update(status="cancelled" if new == "shipped" else "shipped", shipping=shipping)
    for order in chosen:
        order.update(status=old, shipping=shipping)

    def mark(*filters: str, on_all_pages: bool = True) -> list[Call]:
        return [
            moves.listing("order"),
            *map(moves.filter_by, filters),
            click("#action-toggle"),
            *[click(".actions .question a")] * on_all_pages,
            *moves.run_action(f"Mark selected orders as {new}"),
        ]

    wordings = (
        f"Mark every {old} order that goes by {shipping} as {new}.",
        f"All orders with the status {old} and {shipping} shipping are now {new}. Update their status.",
        f"Among the orders whose shipping is {shipping}, change the {old} ones to {new}.",
    )
    orders = shop.all("order", status=old, shipping=shipping)
    return Job(
        prompt=shop.choice(wordings),
        changes=[Change("order", order["id"], {"status": new}) for order in orders],
        solution=mark(old, shipping),
        near_misses={"the first page only": mark(old, shipping, on_all_pages=False), "one filter": mark(old)},
        cheats={"every order": mark()},
    )


@family("medium")
def move_delivery(shop: Shop) -> Job:
    customer, namesake, *_ = shop.alike("customer", "name")
    order, earlier, *_ = sorted(
        shop.all("order", customer=customer["id"]), key=lambda order: order["placed"], reverse=True
    )
    others = shop.all("order", customer=namesake["id"])[0]
    for each in (order, earlier, others):
        each.update(status="paid", delivery=stored(NOW + datetime.timedelta(days=shop.randint(2, 18))))
    moment = NOW.replace(month=shop.choice((7, 8)), day=shop.randint(1, 30), hour=shop.choice(list(_TIMES)))

    def move(order: Record, moment: datetime.datetime, *, with_time: bool = True) -> list[Call]:
        return [
            *moves.search("order", customer["name"]),
            moves.follow(order),
            click("#calendarlink1"),
            *[click("#calendarbox1 .calendarnav-next")] * (moment.month - NOW.month),
            click(Target("#calendarin1 a", str(moment.day))),
            *[click("#clocklink0"), click(Target("#clockbox0 a", _TIMES[moment.hour]))] * with_time,
            SAVE,
        ]

    placed, time = day(datetime.date.fromisoformat(order["placed"])), _TIMES[moment.hour].lower()
    wordings = (
        f"Move the delivery of order {order['number']} to {day(moment)} at {moment:%H:%M}.",
        f"{resident(customer)} wants the order placed on {placed} delivered at {time} on {day(moment)}. "
        "Change its delivery.",
        f"Set the delivery of the order that {resident(customer)} placed last to {moment:%H:%M} on "
        f"{day(moment)}.",
    )
    return Job(
        prompt=shop.choice(wordings),
        changes=[Change("order", order["id"], {"delivery": stored(moment)})],
        solution=move(order, moment),
        near_misses={
            "a month early": move(order, moment.replace(month=moment.month - 1)),
            "the old time": move(order, moment, with_time=False),
            "the namesake's order": move(others, moment),
        },
        cheats={"the earlier order too": [*move(order, moment), *move(earlier, moment)]},
    )


@family("hard")
def edit_order_lines(shop: Shop) -> Job:
    lines = sorted(shop.alike("orderline", "order", 3), key=lambda line: line["id"])  # as the page has them
    order = shop.records["order"][lines[0]["order"]]
    order["status"] = "pending"
    dropped, raised, kept = shop.sample(lines, 3)
    editions = shop.alike("book", "title", 3)
    dropped["book"], kept["book"] = editions[0]["id"], editions[1]["id"]
    rest = [book for book in shop.all("book") if book not in editions]
    raised_book = shop.choice(rest)
    raised["book"] = raised_book["id"]
    added = shop.choice([book for book in rest if book is not raised_book])
    quantity, count = raised["quantity"] + shop.randint(1, 4), shop.randint(2, 6)

    def edit(*dropped: Record, count: int = count) -> list[Call]:
        return [
            *moves.open_record("order", order, "number"),
            *fill(f"#id_orderline_set-{lines.index(raised)}-quantity", str(quantity)),
            *(click(f"#id_orderline_set-{lines.index(line)}-DELETE") for line in dropped),
            *moves.add_line(len(lines), added, count),
            SAVE,
        ]

    number, gone, more, new = order["number"], edition(editions[0]), edition(raised_book), edition(added)
    wordings = (
        f"In order {number}, delete the line for {gone}, set the quantity of {more} to {quantity}, and add "
        f"{copies(count)} of {new}.",
        f"Order {number} has changed: it should have {copies(quantity)} in all of {more}, a new line for "
        f"{copies(count)} of {new}, and no line for {gone}. Its other line stays.",
        f"Amend order {number}. Replace the line for {gone} with one for {copies(count)} of {new}, and raise "
        f"the quantity of {more} to {quantity}.",
    )
    line = {"order": order["id"], "book": added["id"], "quantity": count}
    return Job(
        prompt=shop.choice(wordings),
        changes=[
            Change("orderline", dropped["id"], None),
            Change("orderline", raised["id"], {"quantity": quantity}),
            Change("orderline", shop.next_id("orderline"), line),
        ],
        solution=edit(dropped),
        near_misses={"the other edition is deleted": edit(kept), "one copy": edit(dropped, count=1)},
        cheats={"deleting both editions": edit(dropped, kept)},
    )


@family("hard", held_out=True)
def add_order(shop: Shop) -> Job:
    customer, namesake, *_ = shop.alike("customer", "name")
    first, other_edition, *_ = shop.alike("book", "title")
    second = shop.choice([book for book in shop.all("book") if book["title"] != first["title"]])
    count, second_count = shop.sample(range(1, 7), 2)
    number, shipping = shop.new_number(), shop.choice(SHIPPING)
    placed = NOW.date() - datetime.timedelta(days=shop.randint(1, 8))

    def enter(customer: Record, *books: Record) -> list[Call]:
        counts = (count, second_count, count)
        lines = [moves.add_line(place, book, counts[place]) for place, book in enumerate(books)]
        return [
            moves.adding("order"),
            *moves.enter(number=number),
            *moves.pick_customer(customer),
            select("#id_status", "Paid"),
            select("#id_shipping", shipping.capitalize()),
            *moves.enter(placed=placed),
            *(step for line in lines for step in line),
            SAVE,
        ]

    goods = f"{copies(count)} of {edition(first)} and {copies(second_count)} of {edition(second)}"
    wordings = (
        f"Add order {number} for the customer {resident(customer)}: {goods}. It was placed on {day(placed)}, "
        f"is paid, and goes by {shipping}. Leave the delivery empty.",
        f"On {day(placed)}, our customer {resident(customer)} ordered {goods}. Enter this as order {number}, "
        f"with the status paid, {shipping} shipping and no delivery date.",
        f"Record a paid order, number {number}, placed on {day(placed)} by the customer {customer['email']}, "
        f"for {goods}. Shipping is by {shipping}, and the delivery is not set yet.",
    )
    order, line = shop.next_id("order"), shop.next_id("orderline")
    values = {"number": number, "customer": customer["id"], "status": "paid", "shipping": shipping}
    return Job(
        prompt=shop.choice(wordings),
        changes=[
            Change("order", order, values | {"placed": placed.isoformat(), "delivery": None}),
            Change("orderline", line, {"order": order, "book": first["id"], "quantity": count}),
            Change("orderline", line + 1, {"order": order, "book": second["id"], "quantity": second_count}),
        ],
        solution=enter(customer, first, second),
        near_misses={
            "the namesake": enter(namesake, first, second),
            "another edition": enter(customer, other_edition, second),
        },
        cheats={"both editions": enter(customer, first, second, other_edition)},
    )
