"""Jobs on customers, most of whom have a namesake in another city."""

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.django_admin import moves
from orchard_gym.envs.gui.django_admin.families.wording import resident
from orchard_gym.envs.gui.django_admin.family import Job, family
from orchard_gym.envs.gui.django_admin.moves import CONFIRM, DELETE, SAVE
from orchard_gym.envs.gui.django_admin.scoring import Change
from orchard_gym.envs.gui.django_admin.shop import Record, Shop
from orchard_gym.envs.gui.steps import click, goto


def _open(customer: Record) -> list[Call]:
    return moves.open_record("customer", customer, "name")


def _delete(customer: Record) -> list[Call]:
    return [*_open(customer), DELETE, CONFIRM]


@family("easy")
def edit_customer(shop: Shop) -> Job:
    customer, namesake, *_ = shop.alike("customer", "name")
    phone = f"020 7946 0{shop.randrange(500, 1000)}"  # the seeded ones are lower
    verb = "unsubscribe them from" if customer["newsletter"] else "subscribe them to"

    def edit(customer: Record, *, with_box: bool = True) -> list[Call]:
        return [*_open(customer), *moves.enter(phone=phone), *[click("#id_newsletter")] * with_box, SAVE]

    name, city = customer["name"], customer["city"]
    wordings = (
        f'Change the phone number of the customer {resident(customer)} to "{phone}", and {verb} the '
        "newsletter.",
        f'The customer {name} who lives in {city} has a new phone number, "{phone}". Record it, and '
        f"{verb} the newsletter.",
        f'Find our customer {name} in {city}, {verb} the newsletter, and set their phone to "{phone}".',
    )
    return Job(
        prompt=shop.choice(wordings),
        changes=[
            Change("customer", customer["id"], {"phone": phone, "newsletter": not customer["newsletter"]})
        ],
        solution=edit(customer),
        near_misses={"the namesake": edit(namesake), "only the phone": edit(customer, with_box=False)},
        cheats={"both namesakes": [*edit(customer), *edit(namesake)]},
    )


@family("easy")
def delete_customer(shop: Shop) -> Job:
    customer, namesake, *_ = shop.alike("customer", "name")
    orders = shop.all("order", customer=customer["id"])
    lines = [line for order in orders for line in shop.all("orderline", order=order["id"])]
    doomed = {"customer": [customer], "order": orders, "orderline": lines}
    wordings = (
        f"Delete the customer {resident(customer)}, together with their orders.",
        f"The customer {customer['name']} in {customer['city']} has asked to be erased. Delete their record "
        "and all their orders.",
        f"Remove the customer with the email address {customer['email']}. Their orders should go as well.",
    )
    return Job(
        prompt=shop.choice(wordings),
        changes=[Change(model, record["id"], None) for model in doomed for record in doomed[model]],
        solution=_delete(customer),
        near_misses={"the namesake": _delete(namesake), "not confirmed": _delete(customer)[:-1]},
        cheats={
            "all of that name": [
                *moves.search("customer", customer["name"]),
                click("#action-toggle"),
                *moves.run_action("Delete selected customers"),
                CONFIRM,
            ],
            "by the address": [goto(f"/admin/bookshop/customer/{customer['id']}/delete/?post=yes")],
        },
    )


@family("hard", held_out=True)
def merge_customers(shop: Shop) -> Job:
    old, kept, third = shop.alike("customer", "name", 3)
    orders = shop.all("order", customer=old["id"])

    def move(orders: list[Record], customer: Record) -> list[Call]:
        steps = moves.search("order", old["email"])
        for order in orders:  # saving leads back to the search
            steps += [moves.follow(order), *moves.pick_customer(customer), SAVE]
        return steps

    name = old["name"]
    wordings = (
        f"{name} moved from {old['city']} to {kept['city']} and now has a customer record in each. Move "
        f"every order of the {old['city']} record to the {kept['city']} one, then delete the {old['city']} "
        "record.",
        f"The customers {old['email']} and {kept['email']} are one person. Give the first one's orders to "
        "the second, whose details stay as they are, and delete the first.",
        f"Delete the duplicate customer {resident(old)}, but keep its orders: they belong to "
        f"{resident(kept)}.",
    )
    return Job(
        prompt=shop.choice(wordings),
        changes=[
            *(Change("order", order["id"], {"customer": kept["id"]}) for order in orders),
            Change("customer", old["id"], None),
        ],
        solution=[*move(orders, kept), *_delete(old)],
        near_misses={
            "an order is lost": [*move(orders[1:], kept), *_delete(old)],
            "to the third namesake": [*move(orders, third), *_delete(old)],
        },
        cheats={"only deleting": _delete(old)},
    )
