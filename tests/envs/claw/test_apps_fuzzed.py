"""Seeded random calls of every tool, with plausible and odd arguments."""

import random

import orchard_gym as og
from tests.envs.claw.phone import ANSWER, BO, CY, Phone, phone, scenario, write  # noqa: F401

# ruff: noqa: F811

TIMES = ["2025-03-05 10:00:00", "2025-03-09", "2025-03-06T10:00+14:00", "1700-01-01", "5000-12-31 23:59:59"]
# By a part of the argument's name; the first that fits is used.
PLAUSIBLE = {
    "attachment_paths": [[], ["Documents/plan.txt"], ["/Downloads/sums.txt", "Documents/Old/a.txt"]],
    "path": [
        "/",
        "Documents",
        "Documents/Old/",
        "Documents/plan.txt",
        "Downloads",
        "a /b",
        "new",
        "new/x.txt",
    ],
    "user_ids": [["u2", "u3"], ["+4670222", "+4670444"], ["u1", "u4"]],
    "recipients": [[BO], [BO, CY]],
    "cc": [[CY]],
    "attendees": [["Bo Berg", CY], []],
    "amenities": [["Gym"]],
    "updates": [{"job": "Vet"}, {"age": "7", "phone": None}, {"gender": ""}, {"first_name": ["x"]}],
    "options": [{"size": 1}],
    "folder_name": ["INBOX", "INBOX", "sent", "TRASH"],
    "contact_id": ["ada", "bo", "cy"],
    "email_id": ["e1", "e2", "s1"],
    "conversation_id": ["pair", "group"],
    "message_id": ["photo"],
    "user_id": ["u1", "u2", "u4", "+4670222", "+4670444", "555"],
    "sender_id": ["u2", "+4670222"],
    "sender": [CY],
    "event_id": ["gym", "review", "standup"],
    "apartment_id": ["loft", "villa", "studio"],
    "product_id": ["mug", "tea"],
    "item_id": ["red", "green", "blue"],
    "order_id": ["o1", "o2"],
    "reminder_id": ["pill"],
    "card_id": ["k1", "k2"],
    "note_id": ["n1"],
    "discount_code": ["ALL", "MUG", {"NEW": 5}],
    "zip_code": ["111"],
    "service_type": ["Van", "default"],
    "status": ["done", "shipped", "DELAYED", "Retired"],
    "gender": ["Male"],
    "mode": ["r", "w", "a", "x"],
    "timeout": [0, 5],
    "date": TIMES,
    "time": TIMES,
}
BY_TYPE = {
    "integer": [0, 1, 1, 2],
    "number": [0, 9.5],
    "boolean": [True, False],
    "string": ["Bo Berg", "a", "b"],
}
ODD = [
    *(None, True, -1, 10**30, 1e308, 0.5, [], [""], [None], [[1]], {}, {"a": {"b": None}}, {"age": 1e99}),
    *("", " ", "\0", "\ud800", "İß²٣😀", "{x}", "{{ask}}", "%s", "(", "a{99999}", "*", "..", "~", "x" * 5000),
    *("a/" * 510, "0001-01-01T00:00+23:59", "9999-12-31T23:59-23:59", "2025-02-30", "2025-W10", "²"),
]


def arguments_for(tool, rng):
    schema, arguments = tool.schema["function"]["parameters"], {}
    for name, field in schema["properties"].items():
        if name in schema.get("required", ()) or rng.random() < 0.5:
            by_type = BY_TYPE.get(field.get("anyOf", [field])[0].get("type"), [None])
            plausible = next((values for part, values in PLAUSIBLE.items() if part in name), by_type)
            arguments[name] = rng.choice(ODD if rng.random() < 0.3 / len(schema["properties"]) else plausible)
    return arguments


def play(phone, seed):
    """Returns the tools that succeeded. `Phone.step` fails on a fault or an unexpected exception."""
    rng, worked = random.Random(seed), set()
    tools = [tool for tool in phone.world.scenario.tools.values() if tool.name != ANSWER]
    for tool in rng.sample(tools * 3, 3 * len(tools)):
        arguments, before = arguments_for(tool, rng), phone.states()
        frozen = repr(before[tool.app])
        if "agent" in tool.by:
            failed = phone.step(tool.name, arguments)["is_error"]
        else:
            try:
                phone.world.call(tool, tool.check(arguments), "world")
                phone.world.notice_of(phone.world.log[-1])
                failed = False
            except og.ToolError:
                failed = True
        assert repr(before[tool.app]) == frozen, (tool.name, arguments)
        assert not (failed and tool.writes) or phone.states() == before, (tool.name, arguments)
        worked |= set() if failed else {tool.name}
    return worked


def test_no_call_breaks_an_app_or_the_verifier(phone, tmp_path):
    worked = set()
    for seed in range(16):
        phone.env.reset()
        worked |= play(phone, seed)
        # Whatever state the calls left must be one that a scenario file can hold.
        file, apps = scenario(), phone.world.scenario.apps
        for app in file["apps"]:
            app["app_state"] = apps[app["name"]].kind._save(phone.states()[app["name"]])
        Phone(write(tmp_path / "after.json", file))
        info = phone.env.step("Hello")[4]
        assert info["is_success"] is False, info
    assert worked == set(phone.world.scenario.tools) - {ANSWER}
