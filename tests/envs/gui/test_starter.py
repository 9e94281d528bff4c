"""The starter taskset, without a browser."""

import collections
import hashlib
import json
import pickle
import random
from urllib.parse import quote, urlencode

import pytest

import orchard_gym as og
from orchard_gym.envs.gui.answers import flaw_in
from orchard_gym.envs.gui.browser.web import Request
from orchard_gym.envs.gui.starter.families import FAMILIES
from orchard_gym.envs.gui.starter.fields import Field, Refused
from orchard_gym.envs.gui.starter.taskset import Starter, draw_exercise

STARTER = Starter()
ONE_TARGET = ("press-button", "choose-option", "flip-switch", "pick-from-menu")
ODD_TEXT = (
    "",
    " ",
    "<script>alert(1)</script>",
    '"><b>',
    "{{ 7 * 7 }}",
    "\0",
    "²",
    "9" * 5000,
    "-1",
    "名前 > x",
)


def start(task_id):
    return STARTER.scene(STARTER.get(task_id)), draw_exercise(task_id)[0]


def get(scene, path="/"):
    return scene.respond(Request("GET", scene.url + path[1:], is_typed=True))


def post(scene, values):
    return json.loads(scene.respond(Request("POST", scene.url, body=urlencode(values).encode())).body)


def test_the_released_taskset_never_changes():
    sample = [
        STARTER.get(task_id) for split in ("train", "dev", "test") for task_id in STARTER.ids(split)[:60]
    ]
    assert STARTER.name == "starter-v1"
    assert [len(STARTER.ids(split)) for split in ("train", "dev", "test")] == [7800, 260, 300]
    assert (
        hashlib.sha256(" ".join(task.digest for task in sample).encode()).hexdigest()[:16]
        == "d8db1f3691ec1e97"
    )
    assert pickle.loads(pickle.dumps(STARTER)).get(sample[0].id) == sample[0]


def test_four_families_are_in_the_test_split_only():
    train, test = (
        {task_id.partition("/")[0] for task_id in STARTER.ids(split)} for split in ("train", "test")
    )
    assert test - train == {"book-stay", "browse-tree", "bulk-update", "reorder-list"}
    assert STARTER.get("book-stay/311").tags == ("date", "hard", "book-stay")
    with pytest.raises(og.InputError, match="has no task"):
        STARTER.get("book-stay/1")


@pytest.mark.parametrize("family", FAMILIES)
def test_tasks_differ_and_none_starts_solved(family):
    drawn = [draw_exercise(f"{family}/{number}") for number in range(1, 101)]
    assert len({repr((exercise.prompt, exercise.view, exercise.fields)) for exercise, _ in drawn}) >= 98
    assert len({repr(look) for _, look in drawn}) == len(drawn)
    for exercise, _ in drawn:
        fields = {field.key: field for field in exercise.fields}
        assert len(fields) == len(exercise.fields)
        assert bool(exercise.goal) != bool(exercise.answer)
        for key, wanted in exercise.goal.items():
            assert fields[key].accept(wanted, fields[key].value) == wanted != fields[key].value
        assert len(exercise.near_misses) >= 2
        assert exercise.solution not in (*exercise.near_misses.values(), *exercise.cheats.values())


@pytest.mark.parametrize("family", ONE_TARGET)
def test_no_place_and_no_name_is_a_good_guess(family):
    places, names = collections.Counter(), collections.Counter()
    for number in range(1, 301):
        exercise, _ = draw_exercise(f"{family}/{number}")
        fields = exercise.fields
        candidates = fields[0].options if len(fields) == 1 else [field.key for field in fields]
        (target,) = (name for name in candidates if f'"{name}"' in exercise.prompt)
        assert target in next(iter(exercise.goal.items()))
        assert len(candidates) >= 6
        places.update((candidates.index(target), candidates.index(target) - len(candidates)))
        names[target] += 1
    assert max(places.values()) < 0.23 * 300
    assert max(names.values()) < 0.1 * 300


@pytest.mark.parametrize("family", FAMILIES)
def test_nothing_typed_breaks_a_page_or_becomes_markup(family):
    scene, exercise = start(f"{family}/311")
    untouched = scene.verify(None, "")
    assert not untouched.success
    for text in ODD_TEXT:
        query = urlencode(dict.fromkeys(("search", "status", "sort", "order", "page", *exercise.goal), text))
        assert get(scene, f"/?{query}").body.count("<script>") == 1
        assert get(scene, f"/x{quote(text)}").status == 404
    assert get(scene, "/?" + urlencode(exercise.goal)).status == 200
    assert scene.verify(None, "") == untouched
    for text in ODD_TEXT:
        for field in random.Random(text).sample(exercise.fields, min(6, len(exercise.fields))):
            post(scene, {field.key: text})
        for path in ("/", *exercise.more_views):
            assert get(scene, path).body.count("<script>") == 1


def test_a_slip_can_be_corrected_and_a_side_effect_is_named():
    scene, exercise = start("flip-switch/1")
    other = next(field for field in exercise.fields if field.key not in exercise.goal)
    post(scene, {**exercise.goal, other.key: "toggle"})
    verdict = scene.verify(None, "")
    assert (verdict.success, verdict.progress) == (False, 0.5)
    assert verdict.reason.startswith(f'{other.key} was changed from "{other.value}"')
    post(scene, {other.key: "toggle"})
    assert scene.verify(None, "").success


def test_what_is_deleted_or_sent_stays_so():
    scene, exercise = start("confirm-delete/1")
    other = next(field for field in exercise.fields if field.key not in exercise.goal)
    post(scene, {**exercise.goal, other.key: "deleted"})
    assert "error" in post(scene, {other.key: other.value})
    assert not scene.verify(None, "").success

    scene, exercise = start("fill-form/1")
    post(scene, {**exercise.goal, "City": "Atlantis"})
    post(scene, exercise.goal)
    assert scene.verify(None, "").reason == 'Registrations sent is "2", not "1"'


def test_a_refused_form_stores_nothing_and_can_be_sent_again():
    scene, exercise = start("fill-form/1")
    assert post(scene, {**exercise.goal, "Email": "nobody"}) == {"error": "Email must be an email address."}
    assert scene.verify(None, "").progress == 0
    post(scene, exercise.goal)
    assert scene.verify(None, "").success


@pytest.mark.parametrize(
    ("kind", "sent", "stored"),
    [
        ("text", "  Ada   Berg ", "Ada Berg"),
        ("text", "Ευχαριστω\u0301", "Ευχαριστώ"),
        ("email", "Ada@Example.com", "ada@example.com"),
        ("code", "ac3-k 7", "AC3K7"),
        ("number", "1,200.0", "1200"),
        ("number", "042", "42"),
        ("number", "4,2", None),
        ("date", "2025-02-30", None),
    ],
)
def test_values_are_stored_in_one_spelling(kind, sent, stored):
    if stored is None:
        with pytest.raises(Refused, match="must be"):
            Field("Value", kind).accept(sent, "")
    else:
        assert Field("Value", kind).accept(sent, "") == stored


QUESTION = "Which one is it, or is there none?"


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        ("412", "412"),
        ("412", "**412**."),
        ("412", "There were 412 Web sign-ups in March 2025."),
        ("412", "March - 412.0"),
        ("412", "Web -> 412"),
        ("412", "４１２"),
        ("412", f"{QUESTION} 412"),
        ("ORD-48213", "ord-48213"),
        ("ORD-48213", "#48213"),
        ("ORD-48213", "Order no. ORD-48213"),
        ("ORD-48213", "ORD–48213, placed on 2025-03-04 for $1,204; no other is higher."),
    ],
)
def test_fair_replies_pass(answer, reply):
    assert flaw_in(reply, answer, QUESTION) is None


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        *[
            ("412", reply)
            for reply in ("", QUESTION, "413", "4120", "1,412", "412.5", "0.412", "-412", "412k")
        ],
        *[("412", reply) for reply in ("412, 413", "412,413", "411-412", "412 or 41", "more than 412")],
        *[("412", reply) for reply in ("Not 412", "It isn’t 412.", "412? No.", "412 is wrong", "Maybe 412")],
        ("ORD-48213", "ORD-48213 ORD-11111"),
        ("ORD-48213", "48213,11111"),
        ("ORD-48213", "Any order except ORD-48213"),
        ("ORD-48213", "There is no ORD-48213"),
        ("ORD-48213", "I could not check ORD-48213"),
    ],
)
def test_lists_denials_and_other_numbers_fail(answer, reply):
    assert answer in flaw_in(reply, answer, QUESTION)
