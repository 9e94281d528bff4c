"""A small scenario with every app, and a way to play it."""

import base64
import json

import gymnasium as gym
import pytest

import orchard_gym as og

START = 1741078800.0  # Tuesday, 2025-03-04 09:00:00
HOUR, DAY = 3600, 86400
ME, BO, CY = "ada@example.com", "bo@example.com", "cy@example.com"
REQUEST, ANSWER = "AgentUserInterface__send_message_to_agent", "AgentUserInterface__send_message_to_user"
OFFICE = ("Reminders", "Todo", "Notes")  # the apps that ARE lacks


def event(event_id, kind, tool, after=(), delay=1.0, /, **arguments):
    app, function = tool.split("__")
    written = [
        {"name": name, "value": v if isinstance(v, str) else json.dumps(v), "value_type": type(v).__name__}
        for name, v in arguments.items()
    ]
    return {
        "class_name": "OracleEvent" if kind == "AGENT" else "Event",
        "event_type": kind,
        "event_id": event_id,
        "dependencies": list(after),
        "event_time": None,
        "event_relative_time": delay,
        "action": {"action_id": event_id, "app": app, "function": function, "args": written},
    }


def scenario(*more_events, without=()):
    classes = {"Emails": "EmailClientV2", "Messages": "MessagingAppV2", "Chats": "MessagingAppV2"}
    classes |= {"Cabs": "CabApp", "City": "CityApp", "Files": "SandboxLocalFileSystem"}
    return {
        "version": "are_simulation_v1",
        "orchard": {"version": 1},
        "metadata": {"definition": {"scenario_id": "phone", "start_time": START}},
        "apps": [
            {"name": name, "class_name": classes.get(name, name), "app_state": state}
            for name, state in states().items()
            if name not in without
        ],
        "events": [
            event("ask", "USER", REQUEST, (), 0.0, content="Say hello."),
            event("answer", "AGENT", ANSWER, ["ask"], content="Hello"),
            *more_events,
        ],
    }


def _table(field, *records):
    return {record[field]: record for record in records}


def _contact(key, first, last, **fields):
    blank = dict.fromkeys(("age", "nationality", "city_living", "country", "job", "description", "address"))
    names = {"contact_id": key, "first_name": first, "last_name": last}
    return blank | names | {"phone": None, "email": None} | fields


def _email(key, sender, subject, hours_ago, **fields):
    head = {"email_id": key, "sender": sender, "recipients": [ME], "cc": [], "subject": subject}
    return head | {"content": "Hi", "attachments": {}, "timestamp": START - hours_ago * HOUR} | fields


def _messaging(mode, me, bo, cy, di):
    names = {me: "Ada Lind", bo: "Bo Berg", cy: "Cy Berger", di: "Di Moss"}
    daily = [
        {"message_id": f"m{n}", "sender_id": bo, "timestamp": START - (12 - n) * DAY, "content": f"Day {n}"}
        for n in range(12)
    ]
    photo = {"message_id": "photo", "sender_id": cy, "timestamp": START - HOUR, "content": "Route 66"}
    photo |= {"attachment_name": "map.txt", "attachment": base64.b64encode(b"north").decode()}
    pair = {"conversation_id": "pair", "title": "Bo Berg", "participant_ids": [me, bo], "messages": daily}
    group = {"conversation_id": "group", "title": "Hikers", "participant_ids": [me, bo, cy]}
    return {
        "mode": mode,
        "current_user_id": me,
        "current_user_name": "Ada Lind",
        "id_to_name": names,
        "name_to_id": {name: key for key, name in names.items()},
        "messages_view_limit": 10,
        "conversation_view_limit": 5,
        "conversations": _table(
            "conversation_id",
            pair | {"last_updated": START - DAY},
            group | {"last_updated": START - HOUR, "messages": [photo]},
        ),
    }


def _meeting(key, title, hours_ahead, **fields):
    start = START + hours_ahead * HOUR
    times = {"start_datetime": start, "end_datetime": start + HOUR}
    return {"event_id": key, "title": title, "attendees": []} | times | fields


def _flat(key, name, price, bedrooms, **fields):
    where = {"apartment_id": key, "name": name, "location": "Old Town", "zip_code": "111", "price": price}
    rooms = {"bedrooms": bedrooms, "bathrooms": 1, "square_footage": 400 + 200 * bedrooms}
    terms = {"property_type": "Flat", "furnished_status": "Furnished", "floor_level": "Ground"}
    return where | rooms | terms | {"pet_policy": "No pets", "lease_term": "1 year", "amenities": []} | fields


def _item(key, price, available=True):
    return {"item_id": key, "price": price, "available": available, "options": {"colour": key}}


def _order(key, status):
    head = {"order_id": key, "order_status": status, "order_date": "2025-03-01T10:00:00+00:00"}
    return head | {"order_total": 4.0, "order_items": {"green": _item("green", 4.0) | {"quantity": 1}}}


def _folder(name, *children):
    return {"name": name, "type": "directory", "children": list(children)}


def _file(name, content):
    return {"name": name, "type": "file", "content": content}


def states():
    mail = {
        "INBOX": [
            _email("e1", BO, "Budget", 1, attachments={"sums.txt": base64.b64encode(b"1+1").decode()}),
            _email("e2", CY, "Picnic", 2, content="Bring the BUDGET sheet"),
            _email("e3", CY, "Keys", 3),
        ],
        "SENT": [_email("s1", ME, "Re: Keys", 2, recipients=[CY], parent_id="e3")],
        "DRAFT": [],
        "TRASH": [],
    }
    mugs = _table("item_id", _item("red", 10.0), _item("blue", 12.0, available=False))
    service = {"nb_seats": 4, "price_per_km": 1.0, "base_delay_min": 5, "max_distance_km": 25}
    old_ride = {"ride_id": "r1", "status": "COMPLETED", "service_type": "Default", "price": 30.0}
    old_ride |= {"start_location": "Home", "end_location": "Coast", "distance_km": 30.0, "time_stamp": 1e9}
    return {
        "AgentUserInterface": {"messages": []},
        "SystemApp": {},
        "Contacts": {
            "view_limit": 2,
            "contacts": _table(
                "contact_id",
                _contact("ada", "Ada", "Lind", is_user=True, email=ME),
                _contact("bo", "Bo", "Berg", email=BO, phone="+46 70 222", job="Baker"),
                _contact("cy", "Cy", "Berger", email=CY),
            ),
        },
        "Emails": {
            "user_email": ME,
            "view_limit": 5,
            "folders": {name: {"folder_name": name, "emails": emails} for name, emails in mail.items()},
        },
        "Messages": _messaging("PHONE_NUMBER", "+4670111", "+4670222", "+4670333", "+4670444"),
        "Chats": _messaging("NAME", "u1", "u2", "u3", "u4"),
        "Calendar": {
            "events": _table(
                "event_id",
                _meeting("gym", "Gym", 25, tag="Health"),
                _meeting("review", "Review", 5, tag="Work", attendees=["Bo Berg"], location="Room 4"),
                _meeting("standup", "Stand-up", 1, tag="Work", description="Weekly review"),
            )
        },
        "RentAFlat": {
            "saved_apartments": ["loft"],
            "apartments": _table(
                "apartment_id",
                _flat("studio", "Tiny Studio", 600.0, 0),
                _flat("loft", "River Loft", 1200.0, 2, amenities=["Gym", "Lift"], pet_policy="Cats"),
                _flat("villa", "River Villa", 3000.0, 4, location="Hills", zip_code="222", amenities=["Gym"]),
            ),
        },
        "Shopping": {
            "products": _table(
                "product_id",
                {"product_id": "tea", "name": "Tea", "variants": {"green": _item("green", 4.0)}},
                {"product_id": "mug", "name": "Mug for tea", "variants": mugs},
            ),
            "cart": {},
            "discount_codes": {"red": {"MUG": 25.0, "ALL": 10.0}, "green": {"ALL": 50.0}},
            "orders": _table("order_id", _order("o1", "shipped"), _order("o2", "delivered")),
        },
        "Cabs": {
            "ride_history": [old_ride],
            "quotation_history": [dict(old_ride)],
            "d_service_config": {"Default": service, "Van": service | {"nb_seats": 6, "price_per_km": 2.0}},
        },
        "City": {"api_call_limit": 2, "crime_data": {"111": {"violent_crime": 1.5, "property_crime": 7.0}}},
        "Files": {
            "files": _folder(
                "",
                _folder(
                    "Documents", _file("plan.txt", "one\ntwo\nthree"), _folder("Old", _file("a.txt", "A"))
                ),
                _folder("Downloads"),
            )
        },
        "Reminders": {
            "reminders": {"pill": {"reminder_id": "pill", "title": "Pill", "due_datetime": START + DAY}}
        },
        "Todo": {
            "cards": _table(
                "card_id",
                {"card_id": "k1", "title": "Paint", "status": "todo", "assignee": "Bo Berg"},
                {"card_id": "k2", "title": "Sand", "status": "done"},
            )
        },
        "Notes": {"notes": {"n1": {"note_id": "n1", "title": "Wifi", "content": "otter", "folder": "Home"}}},
    }


def write(path, value):
    path.write_text(json.dumps(value))
    return path


class Phone:
    """Plays a scenario file through the env."""

    def __init__(self, path, **options):
        self.env = gym.make("Orchard/Claw-v0", taskset=path, max_steps=None, **options)
        self.env.reset(seed=0)
        self.news = []

    @property
    def world(self):
        return self.env.unwrapped._session.world

    def states(self):
        return {name: self.world.app(name).state for name in self.world.scenario.apps}

    def step(self, tool, arguments):
        """The call's own message. `news` gets the others."""
        action = json.dumps({"name": tool, "arguments": arguments})
        info = self.env.step(f"<tool_call>{action}</tool_call>")[4]
        message, *news = info["messages"]
        assert "fault" not in info and " failed with " not in message["content"], (tool, arguments, info)
        self.news += [each["content"] for each in news]
        return message

    def __call__(self, tool, /, **arguments):
        message = self.step(tool, arguments)
        assert not message["is_error"], message["content"]
        return json.loads(text) if (text := message["content"])[:1] in ("[", "{") else text

    def refuses(self, because, tool, /, **arguments):
        before = self.states()
        message = self.step(tool, arguments)
        assert message["is_error"] and because in message["content"], message["content"]
        assert self.states() == before


@pytest.fixture
def phone(tmp_path):
    """Afterwards, the state that episodes share must be as it was."""
    phone = Phone(write(tmp_path / "phone.json", scenario()))
    shared = og.get_tasks(phone.env)[0]._plan.scenario.apps
    before = repr(shared)
    yield phone
    assert repr(shared) == before
