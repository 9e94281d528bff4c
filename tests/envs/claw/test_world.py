"""The clock, events, notifications, apps of one's own, and forks."""

import json
import os
import subprocess
import sys

import pytest

import orchard_gym as og
from orchard_gym.core.calls import Result
from orchard_gym.core.seam import ToolWrapper
from orchard_gym.envs.claw import App, read, write
from tests.envs.claw.scenarios import (
    ANNA,
    START,
    Act,
    Scenarios,
    answer,
    ask,
    chat,
    email,
    event,
    incoming,
    oracle,
    play,
    play_oracle,
    together,
    wait,
    why,
    wins,
    world,
)

TIME, CART = Act("SystemApp__get_current_time"), Act("Shopping__list_cart")
RED, UNRED = Act("Shopping__add_to_cart", item_id="red"), Act("Shopping__remove_from_cart", item_id="red")
REPLY = Act("Emails__reply_to_email_from_user", sender=ANNA, email_id="{{sent}}", content="Yes")


@pytest.fixture
def ours(tmp_path):
    return Scenarios(tmp_path)


def elapsed(info):
    return info["time"] - START


def notices(info):
    return [message["content"] for message in info["messages"] if message["role"] == "notification"]


# The clock.


def test_each_call_costs_a_second_whatever_comes_of_it(ours):
    env = ours.make(ask(), answer())
    assert elapsed(env.reset()[1]) == 0
    calls = [
        TIME,
        RED,
        RED.but(item_id="none"),
        RED.but(quantity="many"),
        Act("No__tool"),
        together(TIME, TIME),
    ]
    assert [elapsed(env.step(str(call))[4]) for call in calls] == [1, 2, 3, 4, 5, 7]
    assert "2025-03-03 09:00:07" in env.step(str(TIME))[0]["text"]


class Flaky(ToolWrapper):
    def _on_call(self, call, proceed):
        return Result.error("Try again.") if "send_message" in call.name else proceed(call)


def test_a_call_that_a_wrapper_answers_costs_time_and_does_nothing(ours):
    env = Flaky(ours.make(ask(), world(incoming(), delay=2), oracle(chat("anna"))))
    env.reset()
    assert elapsed(env.step(str(chat("anna")))[4]) == 1
    _, _, terminated, _, info = env.step("Done.")
    assert not terminated and elapsed(info) == 2 and notices(info)
    assert "missing Chats__send_message" in og.finish(env)[4]["reason"]


def test_waiting_ends_at_the_next_notification_or_the_timeout(ours):
    env = ours.make(ask(), world(incoming(), delay=100), world(incoming(ANNA), at=100), answer())
    env.reset()
    infos = [env.step(str(wait(seconds)))[4] for seconds in (30, 600, 600)]
    assert [(elapsed(info), len(notices(info))) for info in infos] == [(31, 0), (101, 2), (702, 0)]
    assert notices(infos[1])[0].startswith("[2025-03-03 09:01:40] Emails: New email from bob@example.com")
    assert "Read me" not in str(infos[1])


def test_news_from_earlier_in_the_step_is_not_slept_through(ours):
    env = ours.make(ask(), world(incoming(), delay=1), answer())
    assert elapsed(play(env, together(TIME, wait(600)))) == 2


@pytest.mark.parametrize(("level", "apps"), [("low", ""), ("medium", "Emails"), ("high", "Emails Shopping")])
def test_the_level_decides_what_is_told(ours, level, apps):
    product = world(Act("Shopping__add_product", name="Bowl"), delay=5)
    env = ours.make(ask(), world(incoming(), delay=5), product, answer(), notifications=level)
    assert [text.split()[2].rstrip(":") for text in notices(play(env, wait(60)))] == apps.split()
    assert "Read me" in env.step(str(Act("Emails__list_emails")))[0]["text"]


def test_reminders_and_the_user_are_heard_at_any_level(ours):
    env = ours.make(ask(), ask("Hurry.", "again", "ask", delay=300), answer(), notifications="low")
    remind = Act("Reminders__add_reminder", title="Tea", due_datetime="2025-03-03 09:02:00")
    assert notices(play(env, remind, wait(600))) == ["[2025-03-03 09:02:00] Reminders: Tea is due"]
    info = play(env, remind, lambda made: Act("Reminders__delete_reminder", reminder_id=made[0]), wait(600))
    assert (elapsed(info), info["messages"][-1]) == (301, {"role": "user", "content": "Hurry."})


@pytest.mark.parametrize("hints", [False, True])
def test_hints_are_shown_only_if_asked_for(ours, hints):
    env = ours.make(ask("Do it."), answer(), definition={"hints": [{"content": "Look first."}]}, hints=hints)
    assert env.reset()[1]["messages"][0]["content"] == "Do it." + "\n\nHints:\n- Look first." * hints


def test_plain_text_is_a_message_and_starts_the_next_turn(ours):
    env = ours.make(ask(), answer(id="done"), ask("More.", "again", "done", delay=90), answer(after="again"))
    env.reset()
    assert env.step("")[4]["format_error"]
    _, _, terminated, _, info = env.step("Hello there")
    assert not terminated and elapsed(info) == 90 and info["messages"][-1]["content"] == "More."
    assert "Hello there" in env.step(str(Act("AgentUserInterface__get_last_message_from_agent")))[0]["text"]
    assert env.step("Bye")[1] == 1


# Events.


def test_a_condition_holds_events_back_until_it_is_true(ours):
    gate = event("CONDITION", CART, "gate", contains="red", timeout=50)
    env = ours.make(ask(), gate, world(incoming(), after="gate", delay=10), oracle(RED))
    assert elapsed(play(env, wait(19), RED, wait(600))) == 31
    assert not notices(play(env, wait(60), RED, wait(600)))


def test_looking_for_a_condition_changes_nothing(ours):
    gate = event("CONDITION", Act("Emails__get_email_by_id", email_id="e1"), contains="never")
    env = ours.make(ask(), gate, answer())
    assert '"is_read":true' not in play(env, TIME, Act("Emails__list_emails"))["messages"][0]["content"]


def test_a_validation_must_come_true_in_time(ours):
    env = ours.make(ask(), event("VALIDATION", CART, "full", timeout=30), oracle(RED))
    assert wins(env, RED, wait(100))
    info = play(env, wait(100))
    assert elapsed(info) == 30 and info["reason"].startswith("The validation full failed.")


def test_a_validation_can_forbid_even_a_detour(ours):
    env = ours.make(ask(), event("VALIDATION", CART, "empty", never=True), answer())
    assert wins(env, wait(100)) and why(env, RED, UNRED).startswith("The validation empty failed.")


def test_ending_early_dodges_no_validation(ours):
    arrived = event("VALIDATION", Act("Emails__search_emails", query="Read me"), "arrived", delay=50)
    env = ours.make(ask(), world(incoming(), delay=40), arrived, answer())
    assert wins(env, wait(100)) and "validation arrived failed" in why(env)


def test_a_stop_event_ends_the_episode_and_scores_it(ours):
    env = ours.make(ask(), event("STOP", delay=60), oracle(RED))
    assert play(env, RED, wait(600))["is_success"]
    info = play(env, wait(600))
    assert elapsed(info) == 60 and info["reason"].startswith("The scenario stopped. Turn 1: missing")


def test_the_world_reacts_to_a_write_in_the_middle_of_a_turn(ours):
    sent = oracle(email(ANNA, "Tea?"), "sent", facts={"content": {"must": ["tea"]}})
    env = ours.make(ask(), sent, world(REPLY, "reply", "sent", delay=30), oracle(chat("bob"), after="reply"))
    assert elapsed(play(env, wait(9), email(ANNA, "Some tea?"), wait(600))) == 41
    assert play(env, chat("bob"), "Done.", reset=False)["is_success"]
    assert not notices(play(env, email(ANNA, "Coffee?"), wait(600)))
    assert "came before" in why(env, email(ANNA, "Tea?"), chat("bob"), wait(600))


def test_the_world_reacts_to_another_route_too(ours):
    env = ours.make(ask(), oracle(RED.but(quantity=2), "fill"), world(incoming(), after="fill", delay=5))
    assert not notices(play(env, RED, wait(60)))
    assert notices(play(env, RED, RED, wait(60)))


def test_the_world_reacts_to_a_write_that_uses_an_earlier_result(ours):
    group = Act("Chats__create_group_conversation", user_ids=["anna", "bob"])
    post = Act("Chats__send_message_to_group_conversation", conversation_id="{{group}}", content="Hi")
    reply = Act("Chats__create_and_add_message", conversation_id="{{group}}", sender_id="bob", content="Hey")
    env = ours.make(
        ask(),
        oracle(group, "group"),
        oracle(post, "post", "group"),
        world(reply, "reply", "post", delay=5),
        answer(after="reply"),
    )
    assert notices(play(env, group, lambda made: post.but(conversation_id=made[0]), wait(60)))
    assert play_oracle(env)["is_success"]


def test_the_world_cannot_wait_for_a_read(ours):
    with pytest.raises(og.InputError, match="event look: the world waits for it"):
        ours.make(ask(), oracle(TIME, "look"), world(incoming(), after="look"))


def test_the_world_goes_on_if_the_agent_removed_what_an_event_needs(ours):
    leaves = Act("Calendar__delete_calendar_event_by_attendee", event_id="lunch", who_delete="Anna Berg")
    env = ours.make(ask(), world(leaves, "gone", delay=5), world(incoming(), after="gone", delay=5), answer())
    assert elapsed(play(env, Act("Calendar__delete_calendar_event", event_id="lunch"), wait(60))) == 11


# An app of one's own.


class Desk(App):
    @read()
    def tickets(self) -> dict:
        """The open tickets."""
        return self.state["open"]

    @write(by=("agent", "world"), notice="Ticket {result}")
    def file(self, title: str) -> dict:
        """File a ticket."""
        self.state["count"] += 1
        self.state["open"][str(self.state["count"])] = title
        return {"number": self.state["count"]}

    @write()
    def label(self, title: str) -> str:
        """File a ticket under an id."""
        self.state["open"][key := self.new_id()] = title
        return key

    @write(by=("agent", "world"))
    def close(self, number: int | str) -> None:
        """Close a ticket."""
        self.state["closed"].append(number)
        del self.state["open"][str(number)]


DESK = {"own": {"Desk": ("Desk", {"count": 1, "open": {"1": "Lamp"}, "closed": []})}, "apps": [Desk]}
TICKETS = Act("Desk__tickets")


def file(title):
    return Act("Desk__file", title=title)


def close(number):
    return Act("Desk__close", number=number)


def test_an_own_apps_state_belongs_to_one_episode(ours):
    env = ours.asking_for(file("Door"), **DESK)
    play(env, file("Door"))
    branch = og.fork(env)
    branch.step(str(close(1)))
    assert json.loads(env.step(str(TICKETS))[4]["messages"][0]["content"]) == {"1": "Lamp", "2": "Door"}
    assert (env.step("Done.")[1], branch.step("Done.")[1]) == (1, 0)
    assert json.loads(play(env, TICKETS)["messages"][0]["content"]) == {"1": "Lamp"}


def test_an_own_apps_writes_are_verified(ours):
    env = ours.make(
        ask(), oracle(file("Door"), facts={"title": {"must": ["door"]}}), oracle(close(1)), **DESK
    )
    assert wins(env, TICKETS, close(1), file("The door is stuck"))
    assert "title lacks 'door'" in why(env, close(1), file("Window"))
    assert "number is 2, not 1" in why(env, file("Door"), close(2))


def test_an_own_apps_results_can_be_referred_to(ours):
    closes = oracle(close("{{door.number}}"), after="door")
    env = ours.make(ask(), oracle(file("Door"), "door"), oracle(file("Roof")), closes, **DESK)
    assert play_oracle(env)["is_success"] and wins(env, file("Roof"), file("Door"), close(3))
    assert not wins(env, file("Roof"), file("Door"), close(2))
    label = Act("Desk__label", title="Door")
    env = ours.make(ask(), oracle(label, "door"), oracle(close("{{door}}"), after="door"), **DESK)
    assert wins(env, label, lambda made: close(made[0])) and not wins(env, label, close(1))


def test_an_own_apps_results_can_be_referred_to_across_turns_and_from_the_world(ours):
    env = ours.make(
        ask(),
        oracle(file("Door"), "door"),
        world(file("Leak"), "leak", delay=20),
        answer(id="done", after="door leak"),
        ask("Close the door's.", "again", "done"),
        oracle(close("{{door.number}}"), after="again"),
        world(close("{{leak.number}}"), after="done"),
        **DESK,
    )
    assert play_oracle(env)["is_success"] and wins(env, wait(60), file("Door"), "Done.", close(3))


def test_an_own_app_that_raises_changes_nothing_and_causes_no_fault(ours):
    env = ours.make(ask(), world(close(1), delay=3), answer(), **DESK)
    env.reset()
    assert env.step(str(close(9)))[4]["messages"][0]["is_error"]
    assert env.unwrapped._session.world.app("Desk").state["closed"] == []
    assert "extra Desk__close" in why(env, close(1), TIME, TIME, TIME)


@pytest.mark.parametrize("error", [og.Fault("Gone."), ExceptionGroup("Tasks", [og.Fault("Gone.")])])
@pytest.mark.parametrize(
    ("happening", "action"),
    [
        (world(close(1), delay=3), wait(9)),
        (event("CONDITION", TICKETS, "gate", delay=3), wait(9)),
        (answer(), close(1)),
    ],
    ids=["event", "condition", "call"],
)
def test_an_own_apps_fault_is_a_fault_whoever_calls_it(ours, monkeypatch, happening, action, error):
    def break_down(app, **arguments):
        raise error

    env = ours.make(ask(), happening, oracle(file("Door")), **DESK)
    env.reset()
    for name in ("close", "tickets"):
        monkeypatch.setattr(Desk, name, break_down)
    assert env.step(str(action))[4]["fault"] == "infrastructure"


# Repeatability.

BUSY = (
    ask(),
    oracle(email(ANNA).but(cc=["b@example.com", "c@example.com", "d@example.com"]), "sent"),
    oracle(Act("Reminders__add_reminder", title="Tea", due_datetime="2025-03-03 09:00:20"), "remind"),
    world(REPLY, "reply", "sent", delay=30),
    event("CONDITION", CART, "gate"),
    world(incoming(), "news", "gate", delay=3),
    oracle(RED, "fill", "reply", delay=20),
    oracle(Act("Shopping__checkout"), "buy", "fill"),
    answer(id="done", after="buy remind news"),
    ask("Cancel it.", "again", "done", delay=9),
    oracle(Act("Shopping__cancel_order", order_id="{{buy}}"), after="again"),
    oracle(Act("Chats__create_group_conversation", user_ids=["cy", "anna", "bob"]), after="again"),
)


def rest_of(env):
    steps = []
    while not steps or "reason" not in steps[-1][4]:
        steps.append(env.step(og.oracle_action(env)))
    return steps


def test_a_fork_at_any_step_plays_the_same_and_leaves_its_parent_alone(ours):
    env = ours.make(*BUSY)
    env.reset(seed=1)
    whole = rest_of(env)
    assert whole[-1][1] == 1 and len(whole) > 10
    env.reset(seed=1)
    for number, step in enumerate(whole):
        spoiled = og.fork(env)
        spoiled.step(together(RED, email(ANNA), chat("cy"), wait(25)))
        assert spoiled.step("Done.")[1] == 0
        assert repr(rest_of(og.fork(env))) == repr(whole[number:])
        assert repr(env.step(og.oracle_action(env))) == repr(step)


def test_another_process_gives_the_same_bytes(ours):
    script = """
import sys, gymnasium as gym, orchard_gym as og
from tests.envs.claw.test_world import ANNA, email, rest_of
env = gym.make("Orchard/Claw-v0", taskset=sys.argv[1], split="all")
print(env.reset(seed=1), rest_of(env), env.reset(seed=1))
print(env.step(str(email(ANNA).but(cc=["x@example.com", "y@example.com", "z@example.com"]))), og.finish(env))
"""
    command = [sys.executable, "-c", script, ours.write(*BUSY)]
    first, second = (
        subprocess.run(
            command, env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True, check=True
        ).stdout
        for seed in "12"
    )
    assert first == second and b"'is_success': True" in first and b"cc is ['x@" in first
