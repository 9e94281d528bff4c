"""Mail, messages and listings that have nothing to do with the task, for `EventNoise`."""

import random
from collections.abc import Callable, Collection
from typing import Any

from orchard_gym.core.calls import Call
from orchard_gym.core.capabilities import Strike
from orchard_gym.envs.claw.app import App, Record
from orchard_gym.envs.claw.apps.emails import Emails
from orchard_gym.envs.claw.apps.housing import RentAFlat
from orchard_gym.envs.claw.apps.messaging import Messaging
from orchard_gym.envs.claw.apps.shopping import Shopping
from orchard_gym.envs.claw.concerns import concerns_of
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.strangers import Clash, Stranger
from orchard_gym.envs.claw.world import World

# Has it arrive. Gives the read that shows it, and what it was.
Delivery = Callable[[], tuple[Call, str]]


def kinds_for(plan: Plan) -> Collection[str]:
    """The kinds that cannot bear on the task."""
    return concerns_of(plan.scenario).apps.keys()


def arrive(world: World, strike: Strike, *, looks: int = 1) -> Call | None:
    """Have one of the strike's kind arrive now. If the agent is told of it, returns the read that shows it.

    Args:
        looks: How often a careful agent makes that read.
    """
    rng, concerns = strike.rng, concerns_of(world.scenario)
    app = world.app(rng.choice(concerns.apps[strike.kind]))
    method, compose = _WAYS[type(app)]
    try:
        deliver = compose(app, Stranger(rng, strike.level, concerns.subjects, concerns.known), rng)
    except Clash:
        return None
    is_told = world.announces(world.scenario.tools[f"{app.name}__{method}"])
    # A wait that it cuts short has to be made again.
    if is_told and not strike.afford(looks + world.is_waiting):
        return None
    with world.unscripted(f"{rng.getrandbits(64):x}"):
        look, strike.detail = deliver()
    return look if is_told else None


def _happen(app: App, method: str, **arguments: Any) -> Any:
    return app._world.happen_unscripted(f"{app.name}__{method}", arguments)


def _mail(app: Emails, stranger: Stranger, rng: random.Random) -> Delivery:
    email = stranger.email()

    def deliver() -> tuple[Call, str]:
        look = {"email_id": _happen(app, "send_email_to_user_only", **email)}
        return Call(f"{app.name}__get_email_by_id", look), f"{email['sender']} wrote: {email['subject']}"

    return deliver


def _message(app: Messaging, stranger: Stranger, rng: random.Random) -> Delivery:
    content, has_names = stranger.message(), app.state["mode"] == "NAME"
    country, is_fictional, _ = app.state["current_user_id"].partition("555")
    title = (
        stranger.name()
        if has_names
        else stranger.number(country if is_fictional and len(country) < 5 else "+1")
    )

    def deliver() -> tuple[Call, str]:
        sender = app.state["name_to_id"].get(title) or app.new_id() if has_names else title
        if has_names:
            app._put("id_to_name", sender, value=title)
            app._put("name_to_id", title, value=sender)
        where = {"conversation_id": app._create([sender], title)}
        _happen(app, "create_and_add_message", sender_id=sender, content=content, **where)
        return Call(f"{app.name}__read_conversation", where), f"{title} wrote in {app.name}: {content}"

    return deliver


def _flat(app: RentAFlat, stranger: Stranger, rng: random.Random) -> Delivery:
    name, bedrooms = stranger.title("{brand} {building}"), rng.randint(1, 4)
    area = 220 + 260 * bedrooms + rng.randrange(250)
    # It lies beside another, on the same terms and at about its price for the area.
    other: Record = rng.choice([*app.state["apartments"].values()] or [{}])
    rate = other["price"] / other["square_footage"] if other.get("square_footage") else 2
    terms = ("property_type", "furnished_status", "floor_level", "pet_policy", "lease_term")
    flat = {term: other.get(term) or "" for term in terms} | {
        "location": other.get("location", "Town centre"),
        "zip_code": other.get("zip_code", "10000"),
        "price": float(round(area * rate * rng.uniform(0.9, 1.1) / 5) * 5),
        "number_of_bedrooms": bedrooms,
        "number_of_bathrooms": rng.randint(1, min(bedrooms, 2)),
        "square_footage": area,
        "amenities": other.get("amenities"),
    }

    def deliver() -> tuple[Call, str]:
        look = {"apartment_id": _happen(app, "add_new_apartment", name=name, **flat)}
        return Call(f"{app.name}__get_apartment_details", look), f"The flat {name} was listed."

    return deliver


def _product(app: Shopping, stranger: Stranger, rng: random.Random) -> Delivery:
    name = stranger.title("{maker} {ware}")
    item = {"price": round(rng.randint(4, 60) - 0.01, 2), "options": {"color": stranger["finish"]}}

    def deliver() -> tuple[Call, str]:
        look = {"product_id": _happen(app, "add_product", name=name)}
        _happen(app, "add_item_to_product", **look, **item)
        return Call(f"{app.name}__get_product_details", look), f"The product {name} was listed."

    return deliver


# By app: the tool whose notice tells of it, and what makes one up.
_WAYS: dict[type[App], tuple[str, Callable[[Any, Stranger, random.Random], Delivery]]] = {
    Emails: ("send_email_to_user_only", _mail),
    Messaging: ("create_and_add_message", _message),
    RentAFlat: ("add_new_apartment", _flat),
    Shopping: ("add_product", _product),
}
