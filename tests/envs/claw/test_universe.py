import base64
import json
import os
import re
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime
from itertools import combinations, pairwise, permutations

import pytest

from orchard_gym.envs.claw.mobile.universe import generate

HOUR, DAY = 3600, 86400
# Contacts, emails, messages, events, products, flats, files.
SIZES = {
    "small": (20, 25, 150, 45, 20, 20, 20),
    "medium": (50, 60, 1320, 100, 132, 40, 80),
    "full": (150, 180, 3960, 300, 400, 120, 240),
}
CASES = [(seed, size) for size, count in (("small", 12), ("medium", 3), ("full", 2)) for seed in range(count)]


@pytest.fixture(scope="module", params=CASES, ids=str)
def world(request):
    return generate(*request.param)


def moment(time):
    return datetime.fromtimestamp(time, UTC)


def name(contact):
    return f"{contact['first_name']} {contact['last_name']}"


def distinct(values):
    values = list(values)
    return len(set(values)) == len(values)


def rows(world, app, table):
    return list(world.states[app][table].values())


def emails(world):
    return [email for folder in rows(world, "Emails", "folders") for email in folder["emails"]]


def sayings(world):
    """The time, sender's name and text of all that people wrote, oldest first."""
    senders = {contact["email"]: name(contact) for contact in (world.user, *world.people)}
    said = [
        (e["timestamp"], senders[e["sender"]], e["content"]) for e in emails(world) if e["sender"] in senders
    ]
    for app in ("Messages", "Chats"):
        names = world.states[app]["id_to_name"]
        for conversation in rows(world, app, "conversations"):
            said += [(m["timestamp"], names[m["sender_id"]], m["content"]) for m in conversation["messages"]]
    return sorted(said)


def test_a_seed_gives_the_same_universe_in_every_process():
    code = (
        "import dataclasses, json; from orchard_gym.envs.claw.mobile.universe import generate;"
        "print(json.dumps(dataclasses.asdict(generate(7, 'medium'))['states']))"
    )
    here = json.dumps(generate(7, "medium").states)
    for hash_seed, zone in (("1", "Asia/Tokyo"), ("2", "America/Lima")):
        env = os.environ | {"PYTHONHASHSEED": hash_seed, "TZ": zone}
        assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True).strip() == here


def test_seeds_differ_and_start_on_a_weekday_morning():
    worlds = [generate(seed, "small") for seed in range(-30, 30)]
    assert distinct(world.user["contact_id"] for world in worlds)
    starts = [moment(world.now) for world in worlds]
    assert all(
        s.weekday() < 4 and s.hour in (8, 9) and not s.second and s.year in (2025, 2026) for s in starts
    )
    assert len({s.month for s in starts}) >= 10
    assert len({s.day for s in starts}) >= 20


def test_an_unknown_size_is_refused():
    with pytest.raises(ValueError, match=r"'huge'.*small, medium, full"):
        generate(0, "huge")


def test_sizes(world):
    messages = [
        m for app in ("Messages", "Chats") for c in rows(world, app, "conversations") for m in c["messages"]
    ]
    counts = (
        len(rows(world, "Contacts", "contacts")),
        len(emails(world)),
        pytest.approx(len(messages), abs=4),
        len(rows(world, "Calendar", "events")),
        len(rows(world, "Shopping", "products")),
        len(rows(world, "RentAFlat", "apartments")),
        sum(text is not None for text in rows(world, "Files", "files")),
    )
    assert counts == SIZES[world.size]
    assert sum(len(p["variants"]) for p in rows(world, "Shopping", "products")) == 4 * counts[4]


def test_states_are_plain_json_with_every_gap_filled(world):
    text = json.dumps(world.states)
    assert json.loads(text) == world.states
    assert not re.search(r"\{\w+\}", text)
    assert not re.search(r"urgent|asap|immediately|right away", text, re.IGNORECASE)
    own_ids = (
        r'"(?:contact|email|message|conversation|event|apartment|product|order|ride|reminder|card|note)_id"'
    )
    ids = re.findall(own_ids + r': "(\w*)"', text)
    assert distinct(ids)
    assert all(re.fullmatch("[0-9a-f]{12}", key) for key in ids)


def test_contacts(world):
    contacts = rows(world, "Contacts", "contacts")
    assert contacts == [world.user, *world.people]
    assert [c for c in contacts if c["is_user"]] == [world.user]
    assert all(distinct(c[field] for c in contacts) for field in ("phone", "email", "address"))
    assert not any(one in other for one, other in permutations([name(c).lower() for c in contacts], 2))
    assert distinct(city for city, _ in {(c["city_living"], c["country"]) for c in contacts})
    for contact in contacts:
        assert len(contact) == 15
        assert all(value for field, value in contact.items() if field != "is_user")
        assert re.fullmatch(r"\+\d+", contact["phone"])
        assert re.fullmatch(r"[a-z]+\.[a-z]+@\w+\.example\.(com|org|net)", contact["email"])
        assert (contact["status"] == "Retired") == (contact["age"] >= 67) == ("Retired" in contact["job"])
        assert (contact["status"] == "Student") == (contact["age"] <= 23) == (contact["job"] == "Student")


def test_some_names_look_alike(world):
    firsts = Counter(person["first_name"] for person in world.people)
    assert sum(count > 1 for count in firsts.values()) >= 2
    assert sum(count == 1 for count in firsts.values()) >= 10
    assert sum(count > 1 for count in Counter(person["last_name"] for person in world.people).values()) >= 3

    def one_letter_apart(a, b):
        shortened = [{word[:i] + word[i + 1 :] for i in range(len(word) + 1)} for word in (a, b)]
        return bool(shortened[0] & shortened[1])

    pairs = [(a, b) for a, b in combinations(world.people, 2) if a["last_name"] == b["last_name"]]
    assert any(one_letter_apart(a["first_name"], b["first_name"]) for a, b in pairs)


def test_calendar(world):
    events = rows(world, "Calendar", "events")
    assert len(world.places) >= 20
    assert all(re.fullmatch(r"[^,]+, \d+ \w+ \w+", place) for place in world.places)
    assert all(a["end_datetime"] <= b["start_datetime"] for a, b in pairwise(events))
    in_town = {name(person) for person in world.people if person["city_living"] == world.user["city_living"]}
    for event in events:
        start, end = event["start_datetime"], event["end_datetime"]
        assert start % 900 == end % 900 == 0
        assert 7 * HOUR <= start % DAY < end % DAY <= 22 * HOUR
        assert world.now - 57 * DAY < start < world.now + 29 * DAY
        assert start > world.now + 2 * HOUR or end < world.now - 2 * HOUR
        assert event["location"] in world.places
        assert set(event["attendees"]) <= in_town
        assert event["tag"] in ("Work", "Personal", "Family", "Health", "Sport")
    days = Counter(event["start_datetime"] // DAY - world.now // DAY for event in events)
    assert all(1 <= days[day] <= 4 for day in range(15))
    assert distinct(event["title"] for event in events if event["start_datetime"] > world.now)


def test_mailbox(world):
    mail, me = {email["email_id"]: email for email in emails(world)}, world.user["email"]
    assert distinct(email["timestamp"] for email in mail.values())
    for folder in rows(world, "Emails", "folders"):
        times = [email["timestamp"] for email in folder["emails"]]
        assert times == sorted(times, reverse=True)
        assert times[0] < world.now
        assert {email["sender"] == me for email in folder["emails"]} == {
            folder["folder_name"] in ("SENT", "DRAFT")
        }
    replies = [(email, mail[email["parent_id"]]) for email in mail.values() if email["parent_id"]]
    assert replies
    assert all(r["timestamp"] > p["timestamp"] and r["recipients"] == [p["sender"]] for r, p in replies)
    assert sum(not email["is_read"] for email in mail.values()) >= 3
    attached = [base64.b64decode(data).decode() for e in mail.values() for data in e["attachments"].values()]
    assert len(attached) >= 2
    assert {text.split("\n")[0] for text in attached} <= {
        e["title"] for e in rows(world, "Calendar", "events")
    }


@pytest.mark.parametrize("app", ["Messages", "Chats"])
def test_conversations(world, app):
    state, contacts = world.states[app], {name(contact): contact for contact in (world.user, *world.people)}
    assert list(state["name_to_id"]) == list(contacts)
    assert state["id_to_name"] == {key: person for person, key in state["name_to_id"].items()}
    assert all(
        (key == contacts[who]["phone"]) == (app == "Messages") for who, key in state["name_to_id"].items()
    )
    conversations = rows(world, app, "conversations")
    assert distinct(conversation["title"] for conversation in conversations)
    assert sum(len(conversation["participant_ids"]) > 2 for conversation in conversations) >= 3
    for conversation in conversations:
        me, *others = (state["id_to_name"][key] for key in conversation["participant_ids"])
        assert me == name(world.user) == state["current_user_name"]
        times = [message["timestamp"] for message in conversation["messages"]]
        assert all(a < b for a, b in pairwise(times))
        assert conversation["last_updated"] == times[-1] < world.now
        assert {message["sender_id"] for message in conversation["messages"]} <= set(
            conversation["participant_ids"]
        )
        title = conversation["title"]
        if len(others) == 1:
            assert title == others[0]
        else:
            shared = "my " if "family" in title.lower() else title.split()[0].lower()
            assert all(shared in contacts[other]["description"].lower() for other in others)


def test_talk_of_events_is_true_or_later_corrected(world):
    by_day = {}
    for event in rows(world, "Calendar", "events"):
        start = moment(event["start_datetime"])
        by_day.setdefault(f"{start:%A} {start.day} {start:%B}", []).append(event)
    mentions, wrong, corrected = 0, {}, 0
    for _, sender, text in sayings(world):
        if not (day := re.search(r"\w+day \d+ \w+", text)):
            continue
        [event] = [event for event in by_day[day[0]] if event["title"] in text]
        mentions += 1
        assert sender in (name(world.user), *event["attendees"])
        assert {place for place in world.places if place.split(",")[0] in text} <= {event["location"]}
        if times := re.findall(r"\d\d:\d\d", text):
            if f"{moment(event['start_datetime']):%H:%M}" not in times:
                wrong[event["event_id"]] = sender
            elif event["event_id"] in wrong:
                assert wrong.pop(event["event_id"]) == sender
                corrected += 1
    assert not wrong
    assert corrected >= 2
    assert mentions >= 10


@pytest.mark.parametrize(
    ("field", "pattern"),
    [
        ("address", r"(?:live at|address is) (\d+ \w+ \w+, \w+)"),
        ("job", r"(?:title is \w+|days:|New job:) (\w+)"),
    ],
)
def test_a_stale_fact_ends_as_the_contact_has_it(world, field, pattern):
    claims = {}
    for _, sender, text in sayings(world):
        if found := re.search(pattern, text):
            claims.setdefault(sender, []).append(found[1].lower())
    assert len(claims) >= 2
    truths = {name(person): person[field].lower() for person in world.people}
    assert all(old != new == truths[sender] for sender, (old, new) in claims.items())


def test_shop(world):
    products, orders = rows(world, "Shopping", "products"), rows(world, "Shopping", "orders")
    assert distinct(product["name"] for product in products)
    items = {
        key: (product["name"], item) for product in products for key, item in product["variants"].items()
    }
    for product in products:
        variants = product["variants"].values()
        assert distinct(item["price"] for item in variants)
        assert distinct(str(item["options"]) for item in variants)
        assert sum(item["available"] for item in variants) >= 2
    assert not all(item["available"] for _, item in items.values())
    assert set() < set(world.states["Shopping"]["discount_codes"]) <= set(items)
    assert len(orders) >= 6
    assert {order["order_status"] for order in orders} == {"processed", "shipped", "delivered", "cancelled"}
    for order in orders:
        [email] = [email for email in emails(world) if order["order_id"] in email["subject"]]
        assert 0 < email["timestamp"] - datetime.fromisoformat(order["order_date"]).timestamp() < HOUR
        lines = order["order_items"]
        total = sum(items[key][1]["price"] * line["quantity"] for key, line in lines.items())
        assert order["order_total"] == pytest.approx(total)
        assert f"Total: {total:.2f}" in email["content"]
        assert all(f"{line['quantity']} x {items[key][0]}" in email["content"] for key, line in lines.items())


def test_flats_and_crime(world):
    flats, crime = rows(world, "RentAFlat", "apartments"), world.states["City"]["crime_data"]
    assert all(distinct(flat[field] for flat in flats) for field in ("name", "price"))
    saved = world.states["RentAFlat"]["saved_apartments"]
    assert len(saved) >= 4
    assert saved == [flat["apartment_id"] for flat in flats if flat["saved"]]
    assert {flat["zip_code"] for flat in flats} == set(crime)
    assert 5 <= len(crime) <= 12
    assert distinct(rate for rates in crime.values() for rate in rates.values())


def test_rides_went_from_home_to_events(world):
    rides = world.states["Cabs"]["ride_history"]
    assert len(rides) >= 6
    assert all(a < b for a, b in pairwise([*(ride["time_stamp"] for ride in rides), world.now]))
    for ride in rides:
        assert ride["start_location"] == world.user["address"]
        arrival = ride["time_stamp"] + 60 * (ride["delay"] + ride["duration"])
        events = [e for e in rows(world, "Calendar", "events") if 0 < e["start_datetime"] - arrival <= 900]
        assert [event["location"] for event in events] == [ride["end_location"]]


def test_desk(world):
    files = world.states["Files"]["files"]
    assert all(files[folder] is None for folder in ("/Documents", "/Downloads", "/Pictures"))
    assert all(files[parent] is None for path in files if (parent := path.rpartition("/")[0]))
    assert all(r["due_datetime"] >= world.now + DAY for r in rows(world, "Reminders", "reminders"))
    cards, notes = rows(world, "Todo", "cards"), rows(world, "Notes", "notes")
    assert distinct(card["title"] for card in cards)
    assert distinct(note["title"] for note in notes)
    assert {card["status"] for card in cards} == {"todo", "doing", "done"}
    projects = {
        name(p): found[1] for p in world.people if (found := re.search(r"(\w+) project", p["description"]))
    }
    assigned = [card for card in cards if card["assignee"]]
    assert assigned
    assert all(projects[card["assignee"]] in card["title"] for card in assigned)
    teams = {note["title"]: note["content"] for note in notes}
    assert all(person in teams[f"{project} team"] for person, project in projects.items())
