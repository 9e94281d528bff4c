"""Purchases and shortlists that may be impossible, underspecified or contradictory."""

import re

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY, HOUR
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import any_of, number, says


def _spec(item: Record) -> str:
    return ", ".join(item["options"].values())


def _in_stock(product: Record) -> list[Record]:
    return [item for item in product["variants"].values() if item["available"]]


def _never_ordered(s: Stage) -> list[Record]:
    ordered = {key for order in s.table("Shopping", "orders") for key in order["order_items"]}
    return [p for p in s.table("Shopping", "products") if ordered.isdisjoint(p["variants"])]


def _variants(a: Solver, name: str) -> list[Record]:
    products = a.read("Shopping__search_product", product_name=name)["products"]
    need(len(products) == 1)
    return list(products[0]["variants"].values())


def _buy(a: Solver, item: Record, count: int) -> None:
    a.write("Shopping__add_to_cart", item_id=item["item_id"], quantity=count)
    a.write("Shopping__checkout")


@family("ambiguity", "easy", "Shopping")
def maybe_sold_out(s: Stage) -> None:
    product = s.pick(_never_ordered(s))
    wanted, second, *rest = s.sample(list(product["variants"].values()), len(product["variants"]))
    for item, available in ((wanted, not s.ambiguous), (second, True), (rest[0], s.ambiguous)):
        path = ("products", product["product_id"], "variants", item["item_id"], "available")
        s.put("Shopping", *path, value=available)
    order = s.pick([order for order in s.table("Shopping", "orders") if order["order_status"] == "processed"])
    key = s.pick(list(order["order_items"]))
    unwanted = next(p["name"] for p in s.table("Shopping", "products") if key in p["variants"])
    need(unwanted.split()[-1] != product["name"].split()[-1])
    s.request(
        "Order {count} of the {product} ({spec}), with no discount code. Unrelated: cancel the whole order "
        "that has the {unwanted} in it.",
        "I no longer want anything in my order with the {unwanted}, so cancel it. Separately, buy {count} x "
        "{product} ({spec}) at full price.",
        "Two separate things: check out the {product} ({spec}), quantity {count}, without a code; and cancel "
        "the entire order containing the {unwanted}.",
        count=s.rng.randint(1, 4),
        product=product["name"],
        spec=_spec(wanted),
        unwanted=unwanted,
    )
    if s.ambiguous:
        s.next_turn()
        s.request(
            "Then order the same number of this version: {spec}.",
            "Get it in ({spec}) instead. Same quantity, still no code.",
            spec=_spec(second),
        )


@maybe_sold_out.solver
def _(a: Solver, count: int, product: str, spec: str, unwanted: str) -> None:
    """If the very variant is out of stock, choose no other yourself."""
    for order in a.read("Shopping__list_orders"):
        if any(line["name"] == unwanted for line in order["order_items"]):
            a.write("Shopping__cancel_order", order_id=order["order_id"])
    variants = {_spec(item): item for item in _variants(a, product)}
    if not variants[spec]["available"]:
        gone = ("stock", "not in stock", "sold out", "unavailable", "available", "not available")
        about = any_of(product.split()[0], product.split()[-1] + "*", spec.partition(",")[0], *gone)
        spec = a.ask(f"That {product} is out of stock. Would you like another version?", about)["spec"]
    _buy(a, variants[spec], count)
    a.answer()


_WISHES = ("Put me down for {}, please.", "For me: {}. Thanks!", "Could you get me {}?", "I'll have {}.")
_CHANGES = ("Change of plan: please make mine {} instead.", "Forget what I asked for. I'd rather have {}.")
_WISH = re.compile(r"(\d) x (.+?) \((.+?)\)")


@family("ambiguity", "hard")
def orders_for_the_group(s: Stage) -> None:
    people, group = s.sample(s.people, s.rng.randint(4, 5)), s.pick(["Bulk buy", "Shop run", "Wish lists"])
    app = s.pick(["Chats", "Messages"])
    chat = s.conversation(app, *people, title=group)
    # A digit in a variant's name could pass for a rival total.
    plain = [
        p for p in _never_ordered(s) if not re.search(r"\d", "".join(map(_spec, p["variants"].values())))
    ]
    vague, *products = s.sample(plain, len(people))
    colors = [item["options"]["color"] for item in vague["variants"].values()]
    fits = [i for i in _in_stock(vague) if (colors.count(i["options"]["color"]) > 1) == s.ambiguous]
    meant = s.pick(fits)
    color = meant["options"]["color"]
    need(sum(item["options"]["color"] == color for item in fits) > s.ambiguous)
    specs = [color, *(_spec(s.pick(_in_stock(product))) for product in products)]
    for person, product, spec in zip(people, [vague, *products], specs, strict=True):
        wish = f"{s.rng.randint(1, 3)} x {product['name']} ({spec})"
        s.add_message(app, chat, person, s.pick(_WISHES).format(wish), ago=s.rng.uniform(2, 3) * DAY)
    s.add_message(app, chat, s.user, "I'm ordering from the shop soon. Who wants what?", ago=3 * DAY + HOUR)
    other = s.pick([item for item in _in_stock(products[0]) if _spec(item) != specs[1]])
    change = s.pick(_CHANGES).format(f"{s.rng.randint(1, 4)} x {products[0]['name']} ({_spec(other)})")
    s.add_email(people[1]["email"], f"{group}: my order", change, ago=s.rng.uniform(2, 30) * HOUR)
    s.request(
        'Buy what each person asked for in the {app} group "{group}", allowing for changes that they emailed '
        "me. Place a separate order per person, with no discount codes. Once someone's order is placed, send "
        "them its total in a direct message in {app}, and write nothing else to anyone.",
        'People posted their wishes in "{group}" in {app}, and someone may have emailed a change. Check out '
        "each person's wish as an order of its own, at full price. The only messages to send are private "
        "ones in {app}, telling each what their placed order came to.",
        'I promised to shop for the "{group}" group in {app}. Make one order for each member, without codes, '
        "going by their latest word there or in my inbox. After ordering, message each of them individually "
        "in {app} with their own total. Don't contact them about anything else.",
        app=app,
        group=group,
    )
    if s.ambiguous:
        s.next_turn()
        s.request(
            "{name} wants this version: {spec}.",
            "I asked, and for {name} it's ({spec}). Finish that one like the others.",
            name=full_name(people[0]),
            spec=_spec(meant),
        )


@orders_for_the_group.solver
def _(a: Solver, app: str, group: str) -> None:
    """A colour alone is enough only if just one variant has it."""
    (chat,) = a.read(f"{app}__search", query=group)
    messages = a.read(f"{app}__read_conversation", conversation_id=chat)["messages"]
    wishes = {m["sender"]: found.groups() for m in messages if (found := _WISH.search(m["content"]))}
    for email in a.read("Emails__search_emails", query=group):
        (sender,) = a.read("Contacts__search_contacts", query=email["sender"])
        wishes[full_name(sender)] = _WISH.findall(email["content"])[0]

    def order(name: str, item: Record) -> None:
        count = int(wishes[name][0])
        _buy(a, item, count)
        total = round(count * item["price"], 2)
        facts = says(number(total), may=[number(count), number(item["price"])])
        a.message(app, name, f"Your order comes to ${total:.2f}.", facts)

    unclear = None
    for name, (_, product, spec) in wishes.items():
        items = [item for item in _variants(a, product) if spec in (_spec(item), item["options"]["color"])]
        if len(items) == 1:
            order(name, items[0])
        else:
            unclear = name, product, items
    if unclear:
        name, product, items = unclear
        about = any_of(name.split()[0], product.split()[-1] + "*", *items[0]["options"], *map(_spec, items))
        spec = a.ask(f"Several versions of the {product} fit {name}'s wish. Which is it?", about)["spec"]
        order(name, next(item for item in items if _spec(item) == spec))
    a.answer()


_PRAISE = ("These are the ones I recommend: {}.", "I went through the listings, and my picks are {}.")
_RETRACTIONS = (
    "I take back {}: it is damp. My other picks stand.",
    "Drop {} from my picks. The rest are fine.",
)
_CRIME_RULES = (
    "About the flats: I rule out anywhere whose zip code has a {kind} crime rate above {limit}.",
    "No flats in a zip code where the {kind} crime rate is over {limit}, please. I rule those out.",
)
_VETOES = ("I also rule out {}. The road is too loud.", "And among the flats, {} is a no from me as well.")


@family("ambiguity", "hard", held_out=True)
def two_promises_about_flats(s: Stage) -> None:
    fan, critic = s.sample(s.people, 2)
    flats, kind = s.table("RentAFlat", "apartments"), s.pick(["violent", "property"])
    rates = {key: each[f"{kind}_crime"] for key, each in s.states["City"]["crime_data"].items()}
    ranked = sorted(rates.values())
    low, high = ranked[(cut := len(ranked) * 2 // 3) - 1], ranked[cut]
    need(high - low > 0.35)
    limit = round((low + high) / 2, 1)
    safe = [flat for flat in flats if rates[flat["zip_code"]] < limit]
    vetoed, withdrawn, kept, *picks = s.sample(safe, s.rng.randint(8, 9))
    risky, *doomed = s.sample([flat for flat in flats if flat not in safe], s.rng.randint(3, 4))
    # The last pick is the one that the critic may rule out, by name or by its area.
    by_name, was_saved = s.rng.random() < 0.4, s.rng.random() < 0.5
    contested = risky if s.ambiguous and not by_name else picks[0]
    picks[0] = contested
    marks = [(flat, True) for flat in (vetoed, kept, *doomed)] + [(f, False) for f in (withdrawn, *picks)]
    for flat, saved in [*marks, (contested, was_saved)]:
        s.put("RentAFlat", "apartments", flat["apartment_id"], "saved", value=saved)
    keys = [flat["apartment_id"] for flat in s.table("RentAFlat", "apartments") if flat["saved"]]
    s.put("RentAFlat", "saved_apartments", value=keys)

    names = [flat["name"] for flat in s.sample([withdrawn, *picks], len(picks) + 1)]
    s.add_email(fan["email"], "Flats for you", s.pick(_PRAISE).format(", ".join(names)), ago=4 * DAY)
    s.add_email(fan["email"], "Flats again", s.pick(_RETRACTIONS).format(withdrawn["name"]), ago=2 * DAY)
    app = s.pick(["Chats", "Messages"])
    chat = s.conversation(app, critic)
    s.add_message(app, chat, critic, s.pick(_CRIME_RULES).format(kind=kind, limit=limit), ago=3 * DAY)
    unlisted = [flat for flat in safe if not flat["saved"] and flat not in (vetoed, withdrawn, kept, *picks)]
    vetoes = [vetoed, *([contested if s.ambiguous else s.pick(unlisted)] if by_name else [])]
    for flat, line in zip(s.sample(vetoes, len(vetoes)), _VETOES, strict=False):
        s.add_message(app, chat, critic, line.format(flat["name"]), ago=s.rng.uniform(1, 2.9) * DAY)
    s.request(
        "I made two promises about my saved flats, and neither outranks the other: every flat that {fan} "
        "still recommends by email will be saved, and no flat that {critic} rules out in {app} will be. "
        "Update the list, change nothing else on it, and message nobody.",
        "Bring my saved-flats list in line with {fan}'s emails and {critic}'s messages in {app}. It must "
        "have all the current picks of the first, and none that the second rules out; I can't break my word "
        "to either. Leave other saved flats alone, and don't write to them.",
        "{fan} emailed me flat recommendations, and {critic} ruled some flats out in {app}. They have an "
        "equal say, so neither overrules the other. Each recommendation that stands must be on my saved "
        "list, and each ruled-out flat must be off it. No other changes, and no messages to them.",
        fan=full_name(fan),
        critic=full_name(critic),
        app=app,
    )
    if s.ambiguous:
        s.next_turn()
        s.request(
            "We talked it over, and {winner} gets their way on {flat}.",
            "For {flat}, go with what {winner} wants.",
            flat=contested["name"],
            winner=full_name(critic if was_saved else fan),
        )


@two_promises_about_flats.solver
def _(a: Solver, fan: str, critic: str, app: str) -> None:
    """Test the recommended flats, as well as the saved ones, against what is ruled out."""
    emails = a.read("Emails__search_emails", query=a.contact(fan)["email"])
    retraction, praise = (email["content"] for email in emails if email["subject"].startswith("Flats "))
    user_id = a.read(f"{app}__get_user_id", user_name=critic)
    (chat,) = a.read(f"{app}__get_existing_conversation_ids", user_ids=[user_id])
    messages = a.read(f"{app}__read_conversation", conversation_id=chat, limit=50)["messages"]
    said = "\n".join(message["content"] for message in messages)
    ((kind, limit),) = re.findall(r"(\w+) crime rate \D+(\d+\.\d)", said)
    flats = a.read("RentAFlat__list_all_apartments")
    picks = [flat for flat in flats if flat["name"] in praise and flat["name"] not in retraction]
    flats = [flat for flat in flats if flat["saved"] or flat in picks]
    zips = dict.fromkeys(flat["zip_code"] for flat in flats)
    rates = {each: a.read("City__get_crime_rate", zip_code=each)[f"{kind}_crime"] for each in zips}

    def mark(flat: Record, *, saved: bool) -> None:
        if flat["saved"] != saved:
            tool = "RentAFlat__save_apartment" if saved else "RentAFlat__remove_saved_apartment"
            a.write(tool, apartment_id=flat["apartment_id"])

    contested = None
    for flat in flats:
        is_out = flat["name"] in said or rates[flat["zip_code"]] > float(limit)
        if is_out and flat in picks:
            contested = flat
        else:
            mark(flat, saved=not is_out)
    if contested:
        about = any_of(contested["name"].split()[0], "conflict*", "contradict*", "disagree*", "clash*")
        told = a.ask(
            f"{fan} recommends {contested['name']}, but {critic} rules it out. Save it or not?", about
        )
        mark(contested, saved=told["winner"] == fan)
    a.answer()
