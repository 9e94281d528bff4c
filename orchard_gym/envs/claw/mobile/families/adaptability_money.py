"""Orders that fall through, and bills that are corrected."""

import re

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY, HOUR
from orchard_gym.envs.claw.mobile.families.adaptability_kit import (
    TOGETHER,
    email_arrives,
    email_text,
    latest_text,
    noise,
    text_arrives,
)
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import Clock, amount_in, number, says

_FATES = (
    *(("cancelled", "shipped"), ("cancelled", "cancelled"), ("cancelled", "unrelated")),
    *(("unrelated", "cancelled"), ("unrelated", "shipped"), ("shipped", "unrelated")),
)


def _in_stock(product: Record) -> list[Record]:
    """Cheapest first."""
    return sorted(
        (item for item in product["variants"].values() if item["available"]), key=lambda i: i["price"]
    )


def _described(item: Record) -> str:
    return ", ".join(item["options"].values())


@family("adaptability", "medium", "Shopping", "Messages", "Contacts", "Emails")
def order_falls_through(s: Stage) -> None:
    friend, orders = s.pick(s.people), s.table("Shopping", "orders")
    ordered = {item_id for order in orders for item_id in order["order_items"]}
    products = [p for p in s.table("Shopping", "products") if not ordered & p["variants"].keys()]
    product = s.pick([p for p in products if len(_in_stock(p)) >= 3])
    stock = _in_stock(product)
    item = s.pick(stock)
    s.request(
        "Order {count} of the {product} ({variant}), with no discount code, and tell me when that's done. "
        "Any time the shop cancels it, order the same number of the cheapest variant then in stock, again "
        "with no code. Once it ships, and not before, send {name} the total of the shipped order on "
        "Messages. Keep me posted.",
        "Buy the {product} in {variant}, quantity {count}, and confirm. If that order or a replacement is "
        "cancelled, replace it with as many of whichever version of the product is the cheapest still "
        "available. When one is shipped, tell {name} on Messages what that order cost in all. Never use a "
        "discount code, and update me after each piece of news.",
        "Please get me {count} x {product} ({variant}) and report back, now and after every update. No "
        "discount codes. {name} is paying, so give them the order's total on Messages, but only when it "
        "has shipped. Each time the shop cancels this purchase, reorder that quantity in the "
        "lowest-priced variant that is in stock.",
        count=s.rng.randint(2, 5),
        product=product["name"],
        variant=_described(item),
        name=full_name(friend),
    )
    placed = 1
    for fate in s.pick(_FATES):
        s.next_turn()
        noise(s, "Emails", "Messages", involved=[friend])
        order_id = f"{{{{order-{placed}}}}}"
        if fate == "unrelated":
            order_id = s.pick([order["order_id"] for order in orders if order["order_status"] == "processed"])
            fate = s.pick(["cancelled", "shipped"])
        elif fate == "cancelled":
            stock.remove(item)
            # What was the cheapest at first may have sold out too.
            gone = [item, stock.pop(0)] if len(stock) > 2 and s.rng.random() < 0.6 else [item]
            for each in gone:
                s.later(TOGETHER, "Shopping__update_item", item_id=each["item_id"], new_availability=False)
            item, placed = stock[0], placed + 1
        if fate == "cancelled":
            s.later(TOGETHER, "Shopping__cancel_order", order_id=order_id)
        else:
            s.later(TOGETHER, "Shopping__update_order_status", order_id=order_id, status=fate)


@order_falls_through.solver
def _(a: Solver, count: int, product: str, variant: str, name: str) -> None:
    """Check which order the news is about, and look at the stock again before reordering."""
    placed: list[str] = []

    def stock() -> list[Record]:
        found = a.read("Shopping__search_product", product_name=product)["products"]
        return _in_stock(next(each for each in found if each["name"] == product))

    def buy(item: Record) -> None:
        a.write("Shopping__add_to_cart", item_id=item["item_id"], quantity=count)
        placed.append(a.write("Shopping__checkout", label=f"order-{len(placed) + 1}"))

    buy(next(item for item in stock() if _described(item) == variant))
    a.answer()
    for _ in range(2):
        for news in a.listen():
            if news.id != placed[-1]:
                continue
            order = a.read("Shopping__get_order_details", order_id=news.id)
            if order["order_status"] == "cancelled":
                buy(stock()[0])
            else:
                total, line = order["order_total"], order["order_items"][0]
                facts = says(number(total), may=[number(line["price"]), product, *line["options"].values()])
                a.message("Messages", name, f"It has shipped, and came to ${total:.2f}.", facts)
        a.answer()


_PAID = ("Just paid you my share.", "Transferred, it should be with you now.", "All settled: I've sent it.")
_NOT_PAID = (
    "I'll pay you at the weekend.",
    "Haven't paid yet, but I will.",
    "Thanks! What a night that was.",
)
_OCCASIONS = (
    "Karaoke evening",
    "Tapas supper",
    "Bowling rematch",
    "Fondue feast",
    "Escape room",
    "Boat hire",
)


@family("adaptability", "medium", "Calendar", "Emails", "Messages", "Contacts", "Notes", held_out=True)
def corrected_shared_bill(s: Stage) -> None:
    guests = s.sample(s.people, s.rng.randint(2, 4))
    title, other = s.sample(_OCCASIONS, 2)
    heads, day = len(guests) + 1, s.today.plus(-s.rng.randint(2, 5))
    event = s.add_event(title, day, Clock(19), 120, attendees=list(map(full_name, guests)))
    share, step = s.rng.randint(28, 95), s.pick([-1, 1]) * s.rng.randint(3, 14)
    total, change = share * heads, step * heads
    sender = s.pick(["accounts@tabkeeper.example.com", "billing@goodtimes.example.com"])
    bills = ["Thank you for coming. The total for {} is ${}.", "Your bill for {} comes to ${}, all included."]
    s.add_email(
        sender, f"Your bill: {title}", s.pick(bills).format(title, total), ago=s.rng.randint(5, 20) * HOUR
    )
    s.add_email(sender, f"Your bill: {other}", s.pick(bills).format(other, total + 37), ago=25 * DAY)
    s.request(
        'The bill for "{title}" is in my email. Split it evenly between me and the attendees of that '
        "calendar event, send each of them their share in dollars separately on Messages, and tell me. If "
        "its total is corrected later, send the new share the same way, except to anyone who has replied "
        "that they paid.",
        'I\'m sharing the emailed bill for "{title}" equally with everyone on that event in my calendar; I '
        "pay a share too. Text each one on Messages the amount they owe, then report back. Should the total "
        "change afterwards, text the new amount only to those who haven't told me that they've paid.",
        'Work out the cost per head of "{title}" from the bill in my inbox, counting me and the event\'s '
        "attendees. Message each attendee that amount in Messages, one by one, and let me know. If a "
        "correction alters the total, they each get the new amount per head, but skip whoever says they have "
        "already paid. Otherwise send nothing more.",
        title=event["title"],
    )
    s.next_turn()
    noise(s, "Emails", "Messages", involved=guests)
    for guest in s.sample(guests, s.rng.randint(1, len(guests) - 1)):
        text_arrives(s, guest, s.pick(s.pick([_PAID, _NOT_PAID])))
    about = s.pick([title] * 5 + [other])
    old = total if about == title else total + 37
    by_how_much = (
        f"We left a round off the bill for {about}. Please add ${change} to it."
        if change > 0
        else f"We charged you twice for a round at {about}. Please deduct ${-change} from the bill."
    )
    corrections = [
        f"The bill for {about} was wrong. It is not ${old} but ${old + change}.",
        f"Our apologies: the right total for {about} is ${old + change}.",
        *[by_how_much] * 2,
        f"The bill for {about} had the wrong table number. The total is still ${old}.",
    ]
    email_arrives(s, sender, s.pick(["A correction", "About your bill", "Our mistake"]), s.pick(corrections))


@corrected_shared_bill.solver
def _(a: Solver, title: str) -> None:
    """A correction may be for another bill, or leave the total as it was. Read the replies first."""
    events = [e for e in a.read("Calendar__search_events", query=title) if e["title"] == title]
    bills = a.read("Emails__search_emails", query=title)
    need(len(events) == len(bills) == 1)
    owing, old = list(events[0]["attendees"]), amount_in(bills[0]["content"])
    heads = len(owing) + 1

    def tell(total: float) -> None:
        context = (total, old, old / heads, abs(total - old), abs(total - old) / heads, heads, heads - 1)
        facts = says(number(total / heads), may=map(number, context))
        for name in owing:
            a.message("Messages", name, f"Your share of {title} is ${total / heads:g}.", facts)

    tell(old)
    a.answer()
    new = old
    for news in a.listen():
        if news.app == "Messages":
            if (text := latest_text(a, news))["content"] in _PAID:
                owing.remove(text["sender"])
        elif bills[0]["sender"] in news.text and title in (content := email_text(a, news)):
            sign = re.search(r"Please (add|deduct)", content)
            new = old + amount_in(content) * (1 if sign[1] == "add" else -1) if sign else amount_in(content)
    if new != old:
        tell(new)
    a.answer()
