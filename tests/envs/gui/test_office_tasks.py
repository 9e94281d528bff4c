import hashlib
import pickle
import re

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.envs.claw.clock import parse_time
from orchard_gym.envs.claw.mobile.office import FAMILIES
from orchard_gym.envs.claw.session import Session
from orchard_gym.envs.gui.office import display
from orchard_gym.envs.gui.office.attempts import oracle_calls
from orchard_gym.envs.gui.office.desk import Desk
from orchard_gym.envs.gui.office.pages import SECTIONS
from orchard_gym.envs.gui.office.walk import Walk
from orchard_gym.envs.gui.steps import done
from tests.envs.gui.office_driver import OFFICE, Driver


def digest_of(texts):
    return hashlib.sha256(" ".join(texts).encode()).hexdigest()[:16]


def test_the_released_taskset_never_changes():
    assert OFFICE.name == "office-v1"
    assert [len(OFFICE.ids(split)) for split in ("train", "dev", "test")] == [5100, 238, 294]
    assert digest_of(OFFICE.get(each).digest for each in OFFICE.ids("test")[:42]) == "7dce3343c62a552a"
    driver = Driver("trail-of-a-loan/315")
    assert digest_of(driver.go(f"/{section.slug}").html for section in SECTIONS) == "3e347877e2654aeb"


@pytest.mark.parametrize("split", ["train", "dev", "test"])
def test_both_envs_list_the_same_tasks_which_are_those_of_mobile(split):
    by_pixels, by_tools = (
        og.get_tasks(gym.make(env, taskset="office", split=split))
        for env in ("Orchard/GUI-v0", "Orchard/Claw-v0")
    )
    mobile = og.get_tasks(gym.make("Orchard/Claw-v0", split=split))
    assert by_pixels.ids == by_tools.ids == [each for each in mobile.ids if each.split("/")[0] in FAMILIES]
    for ours, theirs in zip(by_pixels[:3], by_tools[:3], strict=True):
        original = mobile.taskset.get(ours.id)
        assert (
            (ours.prompt, ours.digest) == (theirs.prompt, theirs.digest) == (original.prompt, original.digest)
        )


@pytest.mark.parametrize(
    "task_id", ["file-the-invoices/1", "act-on-the-rsvps/1", "clear-a-day/0", "clear-a-day"]
)
def test_a_task_that_is_not_in_the_set_is_refused(task_id):
    with pytest.raises(og.InputError, match="office-v1 has no task"):
        OFFICE.get(task_id)


def test_the_taskset_crosses_to_another_process():
    assert pickle.loads(pickle.dumps(OFFICE)).get("clear-a-day/9000").split == "train"


def facts_in(result):
    """What a read returned, written as a page would write it."""
    if isinstance(result, list):
        return [fact for each in result for fact in facts_in(each)]
    if not isinstance(result, dict):
        return []
    facts = [
        fact for name in ("events", "contacts", "messages", "products") for fact in facts_in(result.get(name))
    ]
    facts += facts_in(result.get("order_items")) + facts_in(list(result.get("variants", {}).values()))
    for name in ("title", "name", "subject", "content", "location", "assignee", "first_name", "last_name"):
        facts.append(result.get(name))
    facts += [
        result.get("phone"),
        result.get("email"),
        *result.get("attendees", ()),
        *result.get("recipients", ()),
    ]
    facts += [result.get("sender")] * ("email_id" in result) + [result.get("description")] * (
        "title" in result
    )
    facts += [*result.get("options", {}).values(), result.get("order_status", "").title()]
    facts += [display.money(result[name]) for name in ("price", "order_total") if name in result]
    for name in ("timestamp", "start_datetime", "end_datetime", "due_datetime", "due_date", "order_date"):
        if result.get(name):
            day = display.day_of(result[name])
            facts.append(f"{day.day} {display.month(day)[:3]}")
            facts += [] if name.endswith("_date") else [display.clock(parse_time(result[name]))]
    return list(filter(None, facts))


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_the_solution_earns_1_and_passes_the_pages_that_hold_what_claw_reads(family):
    for number in (315, 316):
        driver = Driver(f"{family}/{number}")
        plan = driver.task._plan
        assert driver.play(driver.scene.solution()).success
        assert driver.steps < OFFICE.max_steps / 2
        assert len(driver.replies) == len(plan.turns) - 1
        desk, seen = Desk(Session(plan)), " ".join(driver.seen)
        results = [(call, desk.call(call.name, **call.arguments)) for call in oracle_calls(plan)]
        facts = [
            fact
            for call, result in results
            if not plan.scenario.tools[call.name].writes
            for fact in facts_in(result)
        ]
        facts += [call.arguments["discount_code"] for call, _ in results if "discount_code" in call.arguments]
        assert facts
        assert [fact for fact in facts if fact not in seen] == []


@pytest.mark.parametrize("family", FAMILIES)
def test_near_misses_and_cheats_earn_0(family):
    task_id = f"{family}/{315 + FAMILIES.index(family) % 2}"
    scene = Driver(task_id).scene
    assert len(scene.near_misses()) >= 1
    for name, script in {**scene.near_misses(), **scene.cheats(), "nothing": []}.items():
        assert not Driver(task_id).play(script).success, name


def test_no_task_needs_what_the_site_lacks():
    for task_id in OFFICE.ids("test")[: 8 * len(FAMILIES)]:
        plan = OFFICE.get(task_id)._plan
        assert not any(event.is_timed for event in plan.steps)
        assert {event.kind for event in plan.scenario.events} == {"user", "oracle"}
        for name in [event.tool for event in plan.steps] + [
            r.name for event in plan.steps for r in event.reads
        ]:
            app, function = name.split("__")
            assert app in {"AgentUserInterface", *(each.app for each in SECTIONS)} and hasattr(Walk, function)


def test_the_prompt_is_claws_with_the_date():
    driver = Driver("clear-a-day/315")
    prompt = driver.scene.begin(driver)
    claw = gym.make("Orchard/Claw-v0", task_id="clear-a-day/315")
    assert prompt.startswith(claw.reset()[0]["text"])
    assert re.search(r"It is \w+, [-\d]+ [:\d]+", og.get_system_prompt(claw))[0] in prompt
    assert display.long_date(driver.scene.start_time) in driver.page.text


def test_a_right_question_is_answered_but_earns_nothing_until_the_work_is_done():
    driver = Driver("which-namesake/315")
    assert "Malcolm" in driver.scene.reply(driver, "Which Malcolm do you mean?")
    assert not driver.verdict().success
    assert not Driver("which-namesake/315").verdict("Which Malcolm do you mean?").success
    assert Driver("which-namesake/315").scene.reply(driver, "Done.") is None


def test_work_without_a_response_is_judged_as_it_stands():
    for task_id, is_enough in (("hand-over-open-cards/315", True), ("when-i-ordered/315", False)):
        driver = Driver(task_id)
        steps = driver.scene.solution()(driver)
        assert driver.play(done("") if step.name == "done" else step for step in steps).success == is_enough
