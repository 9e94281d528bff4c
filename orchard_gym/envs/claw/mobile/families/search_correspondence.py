"""Planting and finding what people have written to the user, in whichever app."""

from typing import NamedTuple

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage

CHANNELS = ("Emails", "Messages", "Chats")


class Said(NamedTuple):
    time: str
    sender: str
    text: str


def tell(s: Stage, app: str, sender: Record, text: str, *, days: float, subject: str = "") -> None:
    """Have a person write to the user alone, up to five hours earlier than `days` ago."""
    ago = days * DAY + s.rng.randrange(5 * 3600)
    if app == "Emails":
        s.add_email(sender["email"], subject, text, ago=ago)
    else:
        s.add_message(app, s.conversation(app, sender), sender, text, ago=ago)


def said(a: Solver, topic: str, *apps: str) -> list[Said]:
    """What was written about a topic, oldest first. A group named after it counts whole."""
    found = []
    for app in apps:
        if app == "Emails":
            for email in a.read("Emails__search_emails", query=topic):
                known = a.read("Contacts__search_contacts", query=email["sender"])
                names = (full_name(contact) for contact in known if contact["email"] == email["sender"])
                found.append(Said(email["timestamp"], next(names, email["sender"]), email["content"]))
            continue
        for key in a.read(f"{app}__search", query=topic):
            page = a.read(f"{app}__read_conversation", conversation_id=key, limit=500)
            found += [
                Said(message["timestamp"], message["sender"], message["content"])
                for message in page["messages"]
                if topic.lower() in f"{page['title']} {message['content']}".lower()
            ]
    return sorted(found)


def look_alike(s: Stage, person: Record, *, avoid: list[Record] | None = None) -> Record:
    """Someone who shares a part of a person's name, or failing that anybody else."""
    others = [other for other in s.people if other not in (person, *(avoid or ()))]
    alike = [other for other in others if any(other[n] == person[n] for n in ("first_name", "last_name"))]
    return s.pick(alike or others)
