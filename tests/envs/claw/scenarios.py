"""A compact way to write small scenario files, and to play them."""

import json

import gymnasium as gym

import orchard_gym as og

START = 1740992400.0  # Monday 3 March 2025, 09:00
ANSWER = "AgentUserInterface__send_message_to_user"
ANNA, BOB, ME = "anna@example.com", "bob@example.com", "mia@example.com"


def _by(key, *records):
    return {record[key]: record for record in records}


def _file(name, text):
    return {"name": name, "type": "file", "content": text}


def _folder(name, *children):
    return {"name": name, "type": "directory", "children": children}


def _calendar_event(name, hours, **fields):
    start = START + 3600 * hours
    times = {"start_datetime": start, "end_datetime": start + 3600}
    return {"event_id": name, "title": name.title(), **times, **fields}


_PEOPLE = {"mia": "Mia Holm", "anna": "Anna Berg", "bob": "Bob Lind", "cy": "Cy Dahl"}
_CONTACTS = [
    {"contact_id": key, "email": f"{key}@example.com", "is_user": key == "mia"}
    | dict(zip(("first_name", "last_name"), name.split(), strict=True))
    for key, name in _PEOPLE.items()
]
_INBOX = [{"email_id": key, "sender": ANNA, "subject": key, "timestamp": START - 60} for key in ("e1", "e2")]
_EVENTS = [_calendar_event("gym", 24, location="Hall"), _calendar_event("lunch", 27, attendees=["Anna Berg"])]
_ITEMS = _by("item_id", {"item_id": "red", "price": 4}, {"item_id": "blue", "price": 5})
_CHATS = {
    "mode": "NAME",
    "current_user_id": "mia",
    "id_to_name": _PEOPLE,
    "name_to_id": {name: key for key, name in _PEOPLE.items()},
}
APPS = {
    "Contacts": ("Contacts", {"contacts": _by("contact_id", *_CONTACTS)}),
    "Emails": (
        "EmailClientV2",
        {"user_email": ME, "folders": {"INBOX": {"folder_name": "INBOX", "emails": _INBOX}}},
    ),
    "Calendar": ("Calendar", {"events": _by("event_id", *_EVENTS)}),
    "Chats": ("MessagingAppV2", _CHATS),
    "Shopping": ("Shopping", {"products": {"mug": {"product_id": "mug", "name": "Mug", "variants": _ITEMS}}}),
    "Files": ("Files", {"files": _folder("", _folder("docs", _file("a.txt", "A")), _folder("old"))}),
    "Reminders": ("Reminders", {}),
}


class Act:
    """A call, which is an agent's action as it is, and an event through `oracle` or `world`."""

    def __init__(self, tool, /, **arguments):
        self.tool, self.arguments = tool, arguments

    def but(self, **arguments):
        return Act(self.tool, **self.arguments | arguments)

    def __str__(self):
        return og.call(self.tool, **self.arguments)


def together(*acts):
    """Several calls as one step."""
    return "".join(f"<tool_call>{act}</tool_call>" for act in acts)


def wait(seconds):
    return Act("SystemApp__wait_for_notification", timeout=seconds)


def chat(person, content="Hello"):
    return Act("Chats__send_message", user_id=person, content=content)


def email(address, content="Hello"):
    return Act("Emails__send_email", recipients=[address], subject="Hi", content=content)


def incoming(sender=BOB):
    return Act("Emails__send_email_to_user_only", sender=sender, subject="News", content="Read me")


def event(kind, act=None, id=None, after="ask", delay=0, at=None, comparator=None, **extras):
    """`after` holds ids, split by spaces. `extras` go under the event's `orchard` key."""
    app, _, function = act.tool.partition("__") if act else (None, None, None)
    return {
        "event_type": kind,
        "event_id": id,
        "dependencies": after.split(),
        "event_time": None if at is None else START + at,
        "event_relative_time": delay if at is None else None,
        "event_time_comparator": comparator,
        "action": act and {"app": app, "function": function, "args": act.arguments},
        "orchard": extras or None,
    }


def ask(content="Please do it.", id="ask", after="", **options):
    return event(
        "USER", Act("AgentUserInterface__send_message_to_agent", content=content), id, after, **options
    )


def oracle(act, id=None, after="ask", **options):
    return event("AGENT", act, id, after, **options)


def world(act, id=None, after="ask", **options):
    return event("ENV", act, id, after, **options)


def answer(content="Done.", id=None, after="ask", facts=(), **options):
    """Any text will do, unless `facts` says more. With `facts=None` the content is all there is to go by."""
    options |= {} if facts is None else {"facts": {"content": dict(facts)}}
    return oracle(Act(ANSWER, content=content), id, after, **options)


class Scenarios:
    def __init__(self, folder, rules="orchard"):
        self.folder, self.rules, self.count = folder, rules, 0

    def write(self, *events, own=None, **definition):
        self.count += 1
        apps = APPS | (own or {})
        file = {
            "version": "are_simulation_v1",
            "metadata": {"definition": {"scenario_id": "test", "start_time": START, **definition}},
            "apps": [
                {"name": name, "class_name": kind, "app_state": state} for name, (kind, state) in apps.items()
            ],
            "events": [e | {"event_id": e["event_id"] or f"event-{n}"} for n, e in enumerate(events)],
            **({"orchard": {"version": 1}} if self.rules == "orchard" else {}),
        }
        path = self.folder / f"{self.rules}-{self.count}.json"
        path.write_text(json.dumps(file))
        return path

    def make(self, *events, own=None, definition=None, **options):
        path = self.write(*events, own=own, **definition or {})
        return gym.make("Orchard/Claw-v0", taskset=path, split="all", **options)

    def asking_for(self, *acts, **options):
        """One turn that wants these writes, in any order."""
        return self.make(ask(), *map(oracle, acts), **options)


def play(env, *actions, reset=True):
    """The last step's info. An action may be a function of the results so far. No call may be refused."""
    if reset:
        env.reset(seed=0)
    results = []
    for action in actions:
        _, reward, _, _, info = env.step(str(action(results) if callable(action) else action))
        assert not info["messages"][0].get("is_error") or "fault" in info, info
        results.append(info["messages"][0]["content"])
        if "reason" in info:
            assert reward == info.get("is_success", 0)
            break
    return info


def wins(env, *actions):
    """Whether these actions and a closing message succeed."""
    return play(env, *actions, "Done.")["is_success"]


def why(env, *actions):
    info = play(env, *actions, "Done.")
    assert info["is_success"] is False
    return info["reason"]


def play_oracle(env):
    return play(env, *[lambda _: og.oracle_action(env)] * 100)
