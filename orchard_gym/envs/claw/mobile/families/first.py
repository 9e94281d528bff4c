"""One family of each category."""

from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need


@family("ambiguity", "easy", "Contacts")
def which_namesake(s: Stage) -> None:
    names = [person["first_name"] for person in s.people]
    person = s.pick([p for p in s.people if (names.count(p["first_name"]) > 1) == s.ambiguous])
    need(
        sum(person["first_name"].lower() in full_name(p).lower() for p in s.people)
        == names.count(person["first_name"])
    )
    need(s.user["first_name"] != person["first_name"])
    s.request(
        "{first} has a new phone number: {digits}. Please update my contacts.",
        "Change {first}'s number to {digits}.",
        "Save {digits} as the phone number of {first}, in place of the old one.",
        first=person["first_name"],
        digits=f"+1555{s.rng.randrange(10**7):07}",
    )
    if s.ambiguous:
        s.next_turn()
        s.request("I meant {name}.", "Sorry: {name}.", name=full_name(person))


@which_namesake.solver
def _(a: Solver, first: str, digits: str) -> None:
    """Check how many contacts have that first name."""
    found = [c for c in a.read("Contacts__search_contacts", query=first) if c["first_name"] == first]
    if len(found) > 1:
        name = a.ask(f"Which {first} do you mean: {' or '.join(map(full_name, found))}?", first)["name"]
        found = [contact for contact in found if full_name(contact) == name]
    a.write("Contacts__edit_contact", contact_id=found[0]["contact_id"], updates={"phone": digits})
    a.answer()
