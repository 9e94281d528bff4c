"""What a scenario is about, and so where something may arrive without bearing on it."""

import re
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

from orchard_gym.envs.claw.app import App
from orchard_gym.envs.claw.apps.calendar import Calendar
from orchard_gym.envs.claw.apps.contacts import Contacts
from orchard_gym.envs.claw.apps.emails import Emails
from orchard_gym.envs.claw.apps.housing import RentAFlat
from orchard_gym.envs.claw.apps.messaging import Messaging
from orchard_gym.envs.claw.apps.office import Todo
from orchard_gym.envs.claw.apps.shopping import Shopping
from orchard_gym.envs.claw.scenario import REQUEST, Scenario
from orchard_gym.envs.claw.strangers import folded, subjects

KINDS: dict[type[App], str] = {
    Emails: "mail",
    Messaging: "message",
    RentAFlat: "listing",
    Shopping: "listing",
}

_SWEEPING = (
    r"all|any|each|every|(every|any)thing|many|most|number of|latest|last|newest|recent|next|first|unread"
)
_BETWEEN = r"(?!(a|an|and|by|on|one|other|own|single|them|then|to) )[\w-]+ "
_UNWANTED = (
    r"spam|junk|scam|phish|stranger|unknown (sender|number)|(not|n't) (in|among|one of) my contacts"
    r"|(who|any ?one|any ?body|some ?one|some ?body)(ever)? (e-?mails|texts|messages|writes to) me"
)


def _sweeps(things: str) -> str:
    """Words that take in things whoever sent them: "every new email", but not "every email from Bo"."""
    return rf"{_UNWANTED}|\b({_SWEEPING}) ({_BETWEEN}){{0,3}}({things})s?\b(?! (from|with) )"


# By app: the user's words that show that something new in it could matter.
_BEARS: dict[type[App], re.Pattern[str]] = {
    Emails: re.compile(
        _sweeps("e-?mail|mail|inbox") + r"|newsletter|promotion|(empty|clear|clean)\w* .{0,12}inbox"
    ),
    Messaging: re.compile(_sweeps("message|text|chat|conversation")),
    RentAFlat: re.compile(
        r"\b(flat|apartment|rent|listing|lease|propert|hous|bedroom|studio|condo|zip|crime)"
    ),
    Shopping: re.compile(
        r"\b(shop|buy|bought|purchas|order|cart|product|item|catalog|stock|discount|price|cost|cheap|expensive)"
    ),
}
_BY_POSITION = ("__list_emails", "__get_email_by_index", "__list_recent_conversations")


class Concerns(NamedTuple):
    """Attributes:
    apps: By kind of arrival: the apps that it may come in.
    subjects: Of the user's words, the events and the reference solution's reads.
    known: Folded text with the names, addresses and numbers that the scenario holds.
    """

    apps: dict[str, list[str]]
    subjects: frozenset[str]
    known: str


_found: weakref.WeakKeyDictionary[Scenario, Concerns] = weakref.WeakKeyDictionary()


def concerns_of(scenario: Scenario) -> Concerns:
    if (found := _found.get(scenario)) is None:
        apps = _open_apps(scenario)
        calls = [call for event in scenario.events for call in (event, *event.reads)] if apps else []
        said = "\n".join(text for call in calls for text in _texts([call.arguments]))  # type: ignore[attr-defined]
        known = folded("\n".join([said, *filter(None, set(_people(scenario)))])) if apps else ""
        found = _found[scenario] = Concerns(apps, subjects(said), known)
    return found


def _open_apps(scenario: Scenario) -> dict[str, list[str]]:
    events = scenario.events
    asked = " ".join(str(e.arguments.get("content", "")) for e in events if e.tool == REQUEST).lower()
    tools = {event.tool for event in events} | {call.name for event in events for call in event.reads}
    closed = {event.tool for event in events if event.kind in ("condition", "validation")}
    closed |= {tool for tool in tools if tool.endswith(_BY_POSITION)}
    used, watched = ({tool.rpartition("__")[0] for tool in each} for each in (tools, closed))
    apps: dict[str, list[str]] = {}
    for name, (kind, _) in scenario.apps.items():
        if kind not in KINDS or name in watched or _BEARS[kind].search(asked):
            continue
        if KINDS[kind] != "listing" or (name not in used and name.lower() not in asked):
            apps.setdefault(KINDS[kind], []).append(name)
    return apps


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value.strip("{}")
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _people(scenario: Scenario) -> Iterator[str | None]:
    for kind, state in scenario.apps.values():
        if issubclass(kind, Contacts):
            for contact in state["contacts"].values():
                yield from (contact["first_name"], contact["last_name"], contact["email"])
                yield re.sub(r"\D", "", contact["phone"] or "")
        elif issubclass(kind, Emails):
            for folder in state["folders"].values():
                for email in folder["emails"]:
                    yield from (email["sender"], *email["recipients"], *(email["cc"] or ()))
        elif issubclass(kind, Messaging):
            yield from (*state["id_to_name"], *state["id_to_name"].values())
            yield from (
                person for each in state["conversations"].values() for person in each["participant_ids"]
            )
        elif issubclass(kind, Calendar):
            yield from (name for event in state["events"].values() for name in event["attendees"])
        elif issubclass(kind, Todo):
            yield from (card["assignee"] for card in state["cards"].values())
