"""Garbled results stay plausible."""

import json
import random
import re
from datetime import datetime

import pytest

from orchard_gym.core.garbling import garble, unwrapped

EVENTS = [
    {"event_id": f"{n}2", "title": title, "start": f"2025-03-0{n} 00:30:00", "end": f"2025-03-0{n} 01:00:00"}
    | {"weekday": weekday, "rate": 4.4, "price": 12.0, "is_user": False}
    for n, title, weekday in ((1, "Gym", "Saturday"), (2, "Lunch", "Sunday"), (3, "Walk", "Monday"))
]
PAGE = json.dumps({"events": EVENTS, "range": [0, 3], "total": 3})


def garbled(text, kind, level=3):
    return [each[0] for seed in range(150) if (each := garble(text, kind, level, random.Random(seed)))]


def test_a_misleading_record_agrees_with_itself():
    pages = list(map(json.loads, garbled(PAGE, "misleading")))
    assert len(pages) == 150 and json.loads(PAGE) not in pages
    for page in pages:
        for event, true in zip(page["events"], EVENTS, strict=True):
            start, end = map(datetime.fromisoformat, (event["start"], event["end"]))
            assert (end - start).total_seconds() == 1800 and event["start"] <= true["start"]
            assert event["weekday"] == f"{start:%A}"
            assert event["rate"] == round(event["rate"], 1) and event["price"].is_integer()
            assert (event["event_id"], event["is_user"]) == (true["event_id"], False)


def test_figures_in_text_keep_their_form():
    texts = garbled("On 2025-02-28 at 23:55, or 30 April 2025 at 11 am, for $9.50", "misleading")
    assert len(set(texts)) > 20
    for text in texts:
        found = re.fullmatch(r"On (.+) at (\d\d):55, or (\d+) April 2025 at (\d+) am, for \$\d+\.\d\d", text)
        datetime.fromisoformat(f"{found[1]} {found[2]}:00")
        assert int(found[3]) <= 31 and int(found[4]) <= 12


def test_an_emptied_page_counts_nothing():
    page = json.dumps({"ids": ["a", "b"], "range": [0, 2], "total": 2})
    assert set(garbled(page, "misleading")) == {'{"ids":[],"range":[0,0],"total":0}'}


def test_an_incomplete_page_invents_nothing():
    texts = garbled(PAGE, "incomplete")
    thinned = [json.loads(text)["events"] for text in texts if not PAGE.startswith(text)]
    assert 0 < len(thinned) < len(texts)
    assert all(len(events) < 3 and all(event in EVENTS for event in events) for events in thinned)


def test_a_redundant_result_loses_nothing():
    for text in garbled(json.dumps(EVENTS), "redundant"):
        assert {json.dumps(event) for event in unwrapped(json.loads(text))} == set(map(json.dumps, EVENTS))
    assert all("a1b2" in text.splitlines() for text in garbled("a1b2", "redundant"))


@pytest.mark.parametrize("kind", ["incomplete", "misleading", "redundant"])
@pytest.mark.parametrize(
    "text",
    [
        '["0000-00-00", "0001-01-01 00:00", "2025-13-45T99:99"]',
        "[1e308, 1e-9, -0.0, NaN, 1e999]",
        "{}",
        "[[], {}]",
        "[x",
        "",
    ],
)
def test_odd_results_are_garbled_or_left_alone(text, kind):
    assert all(isinstance(each, str) for each in garbled(text, kind))
