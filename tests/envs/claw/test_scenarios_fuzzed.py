"""A scenario file loads and its oracle plays, or an error names the file and the place."""

import json
import re

import gymnasium as gym
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import orchard_gym as og
from orchard_gym.envs.claw import save_scenario
from orchard_gym.envs.claw.scenario_files import load_scenarios, reading
from tests import fuzzing
from tests.envs.claw.phone import BO, event, scenario, write
from tests.envs.claw.test_scenario_files import ENV, VERSION_1, gate, played, three_turns

SOUND = json.loads(VERSION_1)
GATED = three_turns("gate1", "gate2", gate(2, "gate1"), gate(1))
GATED = json.loads(json.dumps(GATED | {"apps": SOUND["apps"][:1]}))
WORDS = [
    *"USER ENV AGENT CONDITION VALIDATION STOP EQUAL gaia2 int dict bool".split(),  # noqa: SIM905
    *[
        "{{ask}}",
        "{{answer}}",
        "{{mail.x}}",
        "{{kept}}",
        {"turn": "x"},
        {"turn": [1]},
        {"args": {"turn": {}}},
    ],
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("scenarios")


def load(path, content):
    """The file's task, or None if it is refused as it should be."""
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    try:
        return load_scenarios(str(path), {})[0]
    except og.InputError as error:
        assert re.match(rf"{re.escape(str(path))}(, (line|row) \d+.*: \S| holds no tasks)", str(error))
        return None


def check_plays(task):
    seen = played(gym.make(ENV, taskset=og.Taskset([task])))
    assert not any(" failed with " in text for text, *_ in seen[3:])
    return seen


@given(st.one_of(fuzzing.mutated(sound, WORDS) for sound in (SOUND, GATED, scenario())))
@example(SOUND | {"events": [*SOUND["events"], gate(1) | {"action": {"args": {"turn": []}}}]})
def test_a_changed_scenario_is_refused_or_plays_the_same_once_saved(folder, file):
    if task := load(folder / "s.json", file):
        seen = check_plays(task)
        save_scenario(task, folder / "saved.json")
        assert check_plays(load_scenarios(str(folder / "saved.json"), {})[0]) == seen


@given(fuzzing.spliced(VERSION_1.encode()) | st.binary(max_size=20))
def test_damaged_bytes_are_refused_or_play(folder, data):
    if task := load(folder / "s.json", data):
        check_plays(task)


@settings(max_examples=40)
@given(
    st.sampled_from([VERSION_1, f"[{VERSION_1}]", json.dumps({"data": VERSION_1})]).flatmap(fuzzing.resaved)
)
def test_a_scenario_is_the_same_however_it_is_saved(folder, data):
    assert load(folder / "s.json", data).digest == load(folder / "s.json", SOUND).digest


def mail(number, *after):
    return event(f"e{number}", "ENV", "Emails__send_email_to_user_only", after, sender=BO)


def watch(number):
    return event(f"w{number}", "CONDITION", "Todo__list_cards", ["ask"])


@pytest.mark.parametrize(
    ("make", "room", "message"),
    [
        (mail, reading.MAX_EVENTS - 2, "there are 10,001, and the limit is 10,000"),
        (watch, reading.MAX_WATCHES, "201 are conditions or validations, and the limit is 200"),
    ],
)
def test_too_many_events_are_refused(tmp_path, make, room, message):
    path = write(tmp_path / "s.json", scenario(*map(make, range(room + 1))))
    with pytest.raises(og.InputError, match=f"s.json, line 1: events: {message}"):
        load_scenarios(str(path), {})


def test_a_chain_longer_than_pythons_stack_loads_and_a_cycle_is_told_briefly(tmp_path):
    chain = [mail(number + 1, f"e{number}") for number in reversed(range(1200))]
    task = load(tmp_path / "s.json", scenario(*chain, mail(0, "gate1"), gate(1)))
    assert task._plan.scenario.turns["e1200"] == 1
    with pytest.raises(og.InputError, match=r"form a cycle: e1200 → e1199 .* e1181 → … → e1200\.$"):
        load_scenarios(str(write(tmp_path / "s.json", scenario(*chain, mail(0, "e1200")))), {})
