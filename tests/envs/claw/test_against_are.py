"""The real ARE, in its own interpreter, on the same scenarios and calls."""

import json
import os
import re
import subprocess

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.envs.claw import save_scenario
from orchard_gym.envs.claw.mobile.family import FAMILIES
from orchard_gym.envs.claw.scenario import resolved
from tests.conftest import INFRA
from tests.envs.claw.phone import ANSWER, BO, CY, ME, OFFICE, REQUEST, START, Phone, event, scenario, write

pytestmark = [pytest.mark.are, pytest.mark.xdist_group("are")]

TASKSET = og.get_tasks(gym.make("Orchard/Claw-v0")).taskset
# One task of each parity, since that decides whether a request is ambiguous.
NUMBERS = range(315, 315 + int(os.environ.get("ORCHARD_TEST_TASKS", 2)))[:14]
OUR_OWN_WRITES = {"Calendar__edit_calendar_event"}
NOON, ONE = "2025-03-05 12:00:00", "2025-03-05 13:00:00"


def call(tool, label=None, /, **arguments):
    return label, tool, arguments


def messaging(app, bo, cy, di):
    group = {"conversation_id": f"{{{{{app}}}}}"}
    return [
        call(f"{app}__send_message", user_id=bo, content="To an old conversation"),
        call(f"{app}__send_message", user_id=di, content="New", attachment_path="Documents/Old/a.txt"),
        call(f"{app}__send_message_to_group_conversation", conversation_id="group", content="All"),
        call(f"{app}__send_message_to_group_conversation", "refused", conversation_id="pair", content="No"),
        call(f"{app}__send_message", "refused", user_id="Bo Berg", content="By name"),
        call(f"{app}__create_group_conversation", app, user_ids=[di, bo]),
        call(f"{app}__create_group_conversation", user_ids=[bo, cy], title="Band"),
        call(f"{app}__create_group_conversation", "refused", user_ids=[bo]),
        call(f"{app}__add_participant_to_conversation", **group, user_id=cy),
        call(f"{app}__add_participant_to_conversation", "refused", **group, user_id=cy),
        call(f"{app}__remove_participant_from_conversation", **group, user_id=bo),
        call(f"{app}__add_participant_to_conversation", conversation_id="group", user_id=di),
        call(f"{app}__change_conversation_title", conversation_id="group", title="Climbers"),
        call(f"{app}__create_and_add_message", **group, sender_id=di, content="Thanks"),
        call(f"{app}__create_and_add_message", "refused", **group, sender_id=bo, content="Gone"),
        call(f"{app}__download_attachment", conversation_id="group", message_id="photo"),
    ]


RIDE = {"start_location": "Home", "end_location": "Work", "service_type": "Van"}
FLAT = {"location": "Port", "zip_code": "333", "price": 900.0, "square_footage": 500}
WRITES = [
    call(REQUEST, content="And then?"),
    call("Contacts__add_new_contact", "di", first_name="Di", last_name="Moss", gender="Female", age=40),
    call("Contacts__add_new_contact", "refused", first_name="di", last_name="MOSS"),
    call("Contacts__edit_contact", contact_id="{{di}}", updates={"job": "Vet", "status": "Employed"}),
    call("Contacts__edit_contact", "refused", contact_id="bo", updates={"age": 400}),
    call("Contacts__delete_contact", contact_id="cy"),
    call("Emails__send_email", "mail", recipients=[BO], subject="Plan", content="See", cc=[CY]),
    call("Emails__send_email", recipients=[CY], attachment_paths=["/Documents/plan.txt"]),
    call("Emails__send_email", "refused", recipients=["Bo Berg"]),
    call("Emails__reply_to_email_from_user", "reply", sender=BO, email_id="{{mail}}", content="Fine"),
    call("Emails__reply_to_email_from_user", "refused", sender=CY, email_id="{{mail}}", content="Fine"),
    call("Emails__reply_to_email", email_id="{{reply}}", attachment_paths=["Documents/Old/a.txt"]),
    call("Emails__reply_to_email", email_id="s1", folder_name="sent", content="Again"),
    call("Emails__forward_email", email_id="e1", recipients=[CY]),
    call("Emails__get_email_by_id", email_id="e3"),
    call("Emails__download_attachments", email_id="e1"),
    call("Emails__move_email", email_id="e2"),
    call("Emails__delete_email", email_id="e3"),
    call("Emails__delete_email", "refused", email_id="e3"),
    call("Emails__create_and_add_email", sender=CY, recipients=[ME, BO], subject="Both", content="x"),
    call("Emails__send_email_to_user_only", sender=CY, subject="Only", content="y"),
    *messaging("Messages", "+4670222", "+4670333", "+4670444"),
    call("Messages__send_message", user_id="+15550100", content="To a new number"),
    *messaging("Chats", "u2", "u3", "u4"),
    call("Calendar__add_calendar_event", title="Lunch", start_datetime=NOON, end_datetime=ONE, tag="Fun"),
    call("Calendar__add_calendar_event", "refused", start_datetime=ONE, end_datetime=NOON),
    call("Calendar__add_calendar_event_by_attendee", who_add="Cy", start_datetime=NOON, end_datetime=ONE),
    call("Calendar__delete_calendar_event", event_id="gym"),
    call("Calendar__delete_calendar_event_by_attendee", "refused", event_id="review", who_delete="Cy"),
    call("Calendar__delete_calendar_event_by_attendee", event_id="review", who_delete="Bo Berg"),
    call(
        "RentAFlat__add_new_apartment",
        "flat",
        name="Dock",
        number_of_bedrooms=1,
        number_of_bathrooms=1,
        **FLAT,
    ),
    call("RentAFlat__save_apartment", apartment_id="{{flat}}"),
    call("RentAFlat__save_apartment", apartment_id="villa"),
    call("RentAFlat__remove_saved_apartment", apartment_id="loft"),
    call("RentAFlat__remove_saved_apartment", "refused", apartment_id="loft"),
    call("RentAFlat__update_apartment", apartment_id="villa", new_price=2500.0),
    call("RentAFlat__delete_apartment", apartment_id="studio"),
    call("Shopping__add_product", "pot", name="Pot"),
    call("Shopping__add_item_to_product", "big", product_id="{{pot}}", price=20.0, options={"size": "L"}),
    call("Shopping__add_discount_code", item_id="{{big}}", discount_code={"ALL": 25.0}),
    call("Shopping__add_to_cart", "refused", item_id="blue"),
    call("Shopping__update_item", item_id="blue", new_price=8.0, new_availability=True),
    call("Shopping__add_to_cart", item_id="{{big}}", quantity=3),
    call("Shopping__add_to_cart", item_id="red"),
    call("Shopping__remove_from_cart", item_id="{{big}}"),
    call("Shopping__remove_from_cart", "refused", item_id="red", quantity=2),
    call("Shopping__checkout", "refused", discount_code="MUG"),
    call("Shopping__checkout", "order", discount_code="ALL"),
    call("Shopping__add_to_cart", item_id="blue"),
    call("Shopping__update_order_status", order_id="{{order}}"),
    call("Shopping__cancel_order", order_id="o1"),
    call("Shopping__cancel_order", "refused", order_id="o2"),
    call("Cabs__get_quotation", **RIDE, ride_time=NOON),
    call("Cabs__order_ride", "refused", **RIDE | {"end_location": "Coast"}),
    call("Cabs__order_ride", **RIDE, ride_time=NOON),
    call("Cabs__order_ride", "refused", **RIDE),
    call("Cabs__user_cancel_ride"),
    call("Cabs__order_ride", **RIDE, ride_time=ONE),
    call("Cabs__cancel_ride", message="Flat tyre"),
    call("Cabs__order_ride", **RIDE, ride_time=ONE),
    call("Cabs__end_ride"),
    call("Cabs__end_ride", "refused"),
    call("Cabs__order_ride", **RIDE, ride_time=ONE),
    call("Cabs__update_ride_status", status="DELAYED"),
    call("City__add_crime_rate", zip_code="222", violent_crime_rate=0.5, property_crime_rate=2.0),
    call("City__update_crime_rate", zip_code="111", new_violent_crime_rate=3.0),
    call("Files__mkdir", path="Archive/2025"),
    call("Files__mkdir", "refused", path="Archive"),
    call("Files__makedirs", path="/Archive/2025/March", exist_ok=True),
    call("Files__mv", path1="Documents/plan.txt", path2="Archive/2025"),
    call("Files__mv", path1="Documents/Old", path2="Archive/Older", recursive=True),
    call("Files__open", path="Documents/new.txt", mode="w"),
    call("Files__rm", "refused", path="Archive"),
    call("Files__rm", path="Archive/2025/March", recursive=True),
    call("Files__mv", path1="Downloads/map.txt", path2="Documents/way.txt"),
    call("Files__rm", path="Documents/new.txt"),
    call("Files__open", path="Documents/log.txt", mode="a"),
    call(ANSWER, content="All done."),
]
SEARCHES = [
    *(call("Contacts__search_contacts", query=q) for q in ("berg", "BERG bo", "70 2", "example", "Baker")),
    *(call("Emails__search_emails", query=q) for q in ("budget", "cy@", "ada@", "nothing")),
    call("Emails__search_emails", query="keys", folder_name="SENT"),
    call("Emails__list_emails", offset=1, limit=1),
    *(call("Chats__search", query=q) for q in ("day 3", "hikers", "u3", "Cy")),
    call("Chats__search", query="day 3", min_date="2025-03-01 00:00:00"),
    *(call("Messages__regex_search", query=q) for q in (r"route \d+", "^day|hik", "0333$")),
    call("Chats__get_existing_conversation_ids", user_ids=["u3", "u2"]),
    call("Chats__list_recent_conversations", limit_recent_messages_per_conversation=3),
    call("Chats__list_conversations_by_participant", user_id="u2", offset_recent_messages_per_conversation=2),
    call("Chats__read_conversation", conversation_id="pair", offset=1, max_date="2025-02-25 09:00:00"),
    *(call("Calendar__search_events", query=q) for q in ("review", "bo b", "room", "Health")),
    call("Calendar__get_calendar_events_by_tag", tag="Work"),
    call("Calendar__get_calendar_events_from_to", start_datetime="2025-03-04 11:00:00", end_datetime=NOON),
    call("Calendar__read_today_calendar_events"),
    call("RentAFlat__search_apartments", name="river", max_price=1200),
    call("RentAFlat__search_apartments", amenities=["gym"], square_footage=900),
    call("RentAFlat__search_apartments", location="old", min_price=700, pet_policy="cats"),
    call("RentAFlat__search_apartments", zip_code="111", saved_only=True),
    call("RentAFlat__search_apartments", number_of_bedrooms=4, property_type="flat"),
    call("Shopping__search_product", product_name="TEA"),
    call("Shopping__search_product", product_name="tea", offset=1),
    call("Shopping__get_discount_code_info", discount_code="ALL"),
    call("Files__ls", path="Documents"),
]
CALLS = [
    (label if label not in (None, "refused") else f"{label or 'call'} {number} {tool}", tool, arguments)
    for number, (label, tool, arguments) in enumerate(SEARCHES + WRITES)
]


MAIL = "Emails__send_email_to_user_only"
ODD_GRAPH = scenario(
    event("alone", "ENV", MAIL, (), 500.0, sender=BO),
    event("again", "USER", REQUEST, ["answer"], content="Write to Bo."),
    event("write", "AGENT", "Emails__send_email", ["ask", "again"], recipients=[BO]),
    event(
        "reply", "ENV", "Emails__reply_to_email_from_user", ["write"], 30.0, sender=BO, email_id="{{write}}"
    ),
    event("both", "ENV", MAIL, ["again", "reply"], 30.0, sender=CY),
    event("done", "AGENT", ANSWER, ["write"], content="Sent"),
    without=OFFICE,
)


def saved_tasks(name):
    tasks = [TASKSET.get(f"{name}/{number}") for number in NUMBERS]
    return [task for task in tasks if not set(task._plan.scenario.apps) & set(OFFICE)]


@pytest.fixture(scope="module")
def phone_file(tmp_path_factory):
    return write(tmp_path_factory.mktemp("phone") / "phone.json", scenario(without=OFFICE))


def ask_are(folder, jobs):
    (folder / "no files").mkdir()
    variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder)}
    # ARE would look on the hub for the contents of files, and LiteLLM on the web for prices.
    variables |= {"HF_HUB_OFFLINE": "1", "DEMO_FS_PATH": str(folder / "no files")}
    variables |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    command = [
        os.environ["ORCHARD_TEST_ARE"],
        INFRA / "are_peer.py",
        write(folder / "jobs", jobs),
        folder / "out",
    ]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "out").read_text())


@pytest.fixture(scope="module")
def are(tmp_path_factory, phone_file):
    """What ARE made of every case. Its import is slow, so one process does them all."""
    if not os.environ.get("ORCHARD_TEST_ARE"):
        pytest.skip("ORCHARD_TEST_ARE is not set")
    folder = tmp_path_factory.mktemp("are")
    files = {path: text for path, text in Phone(phone_file).states()["Files"]["files"].items() if text}
    jobs = {"calls": {"path": str(phone_file), "calls": CALLS, "files": files}}
    for task in (task for name in FAMILIES for task in saved_tasks(name)):
        save_scenario(task, path := folder / f"{len(jobs)}.json")
        tools = {event.tool for event in task._plan.scenario.events}
        jobs[task.id] = {"path": str(path), "play": not tools & OUR_OWN_WRITES}
    [task] = og.get_tasks(gym.make("Orchard/Claw-v0", taskset=write(folder / "odd.json", ODD_GRAPH)))
    save_scenario(task, folder / "fitted.json")
    jobs |= {name: {"path": str(folder / f"{name}.json"), "play": True} for name in ("odd", "fitted")}
    return ask_are(folder, jobs)


@pytest.fixture(scope="module")
def ours(phone_file):
    phone, results, errors = Phone(phone_file), {}, {}
    world = phone.world
    for label, name, arguments in CALLS:
        tool = world.scenario.tools[name]
        try:
            results[label] = world.call(tool, tool.check(resolved(arguments, results)))
        except og.ToolError as error:
            errors[label] = str(error)
        world.advance(1)
    return {"results": results, "errors": errors, "states": phone.states()}


def test_the_calls_cover_every_write(phone_file):
    tools = Phone(phone_file).world.scenario.tools
    succeeding = {tool for label, tool, _ in WRITES if label != "refused"}
    assert {name for name, tool in tools.items() if tool.writes} - succeeding == OUR_OWN_WRITES


def test_the_same_calls_are_refused(are, ours):
    assert "crash" not in are["calls"], are["calls"]
    refused = [label for label, _, _ in CALLS if label.startswith("refused")]
    assert list(are["calls"]["errors"]) == list(ours["errors"]) == refused


GENERATED_ID = re.compile(r"[0-9a-f]{12}|[0-9a-f]{32}|[0-9a-f-]{36}")
CLOCKS = {"timestamp", "last_updated", "time_read", "order_date"}
RANDOM_IN_A_RIDE = {"price", "duration", "distance_km", "delay"}
# Ours show the weekday on reading, and remember that a ride is booked.
NOT_IN_BOTH = {"start_strftime", "end_strftime", "is_riding"}


def comparable(value, ids, key=None):
    """Generated ids are numbered as they appear, so links between records must still agree."""
    if isinstance(value, dict):
        skipped = NOT_IN_BOTH | (RANDOM_IN_A_RIDE if "time_stamp" in value else set())
        # Tables keep the order of their making, and records have their fields in any order.
        is_table = any(GENERATED_ID.fullmatch(name) for name in value)
        names = [name for name in (value if is_table else sorted(value)) if name not in skipped]
        return {comparable(name, ids): comparable(value[name], ids, name) for name in names}
    if isinstance(value, list):
        return [comparable(item, ids) for item in (sorted(value) if key == "participant_ids" else value)]
    if key in CLOCKS and value is not None:
        is_new = value >= "2025-03-04" if isinstance(value, str) else value >= START
        return "during the calls" if is_new else value
    if isinstance(value, str) and GENERATED_ID.fullmatch(value):
        return f"id {ids.setdefault(value, len(ids))}"
    return value


@pytest.mark.parametrize("app", [app["name"] for app in scenario(without=(*OFFICE, "SystemApp"))["apps"]])
def test_the_same_calls_leave_the_same_state(are, ours, app):
    state = ours["states"][app]
    if app == "AgentUserInterface":  # the scenario's own request has run only here
        state = {"messages": state["messages"][1:]}
    assert comparable(state, {}) == comparable(are["calls"]["states"][app], {})


def records_in(value, known):
    if isinstance(value, dict):
        value = [
            *value,
            *(item for key, item in value.items() if key not in ("participants", "participant_ids")),
        ]
    if isinstance(value, list | tuple):
        return {key for item in value for key in records_in(item, known)}
    return {value} & known


def test_searches_find_the_same_records(are, ours):
    text = json.dumps(scenario())
    known = set(
        re.findall(r'"(?:contact|email|conversation|message|event|apartment|product|item)_id": "(\w+)"', text)
    )
    known |= {"/Documents/Old", "/Documents/plan.txt"}
    mine, theirs = (
        {label: records_in(side["results"][label], known) for label, _, _ in CALLS[: len(SEARCHES)]}
        for side in (ours, are["calls"])
    )
    assert mine == theirs
    assert sum(map(bool, mine.values())) > 0.75 * len(SEARCHES)


@pytest.mark.parametrize(
    "name", sorted(n for n, f in FAMILIES.items() if f.apps and not set(f.apps) & set(OFFICE))
)
def test_saved_scenarios_load_and_play_in_are(are, name):
    tasks = saved_tasks(name)
    assert tasks
    for task in tasks:
        saved, found = task._plan.scenario, are[task.id]
        assert "crash" not in found, f"{task.id}: {found['crash']}"
        assert found["apps"] == list(saved.apps), task.id
        assert sorted(found["events"]) == sorted(saved.by_id), task.id
        if "ran" in found:
            assert found["errors"] == {}, task.id
            assert len(found["ran"]) >= len(saved.by_id), task.id


def test_a_graph_that_are_refuses_is_saved_as_one_that_it_plays(are):
    assert "Env events" in are["odd"]["crash"]
    assert are["fitted"].get("errors") == {}, are["fitted"]
    assert len(are["fitted"]["ran"]) == len(ODD_GRAPH["events"])
