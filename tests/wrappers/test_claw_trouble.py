"""Claw under ToolNoise: checks of lost replies, delays against deadlines, and the reference's play."""

import copy
import random
import re

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.core import garbling
from orchard_gym.core.calls import Call, Result
from orchard_gym.core.seam import ToolWrapper
from orchard_gym.envs.claw import App, read, write
from orchard_gym.envs.claw.app import tools_in
from orchard_gym.envs.claw.apps import CLASSES
from orchard_gym.envs.claw.mobile import office
from orchard_gym.envs.claw.pace import pace_of
from orchard_gym.envs.claw.scenario import ANSWER, WAIT
from orchard_gym.wrappers import EventNoise, ToolNoise
from tests.envs.claw import phone, scenarios
from tests.envs.claw.scenarios import Act, Scenarios, answer, ask, chat, event, oracle, world
from tests.wrappers.plays import play

ENV = "Orchard/Claw-v0"
TASKSET = og.get_tasks(gym.make(ENV)).taskset
FAMILIES = sorted({task_id.partition("/")[0] for task_id in TASKSET.ids("test")})


class Spy(ToolWrapper):
    """Inside all noise, so it has the calls that really ran, with their true results."""

    def _on_reset(self):
        self.ran = []

    def _on_call(self, call, proceed):
        self.ran.append((self._base._episode.steps, call, result := proceed(call)))
        return result


def noisy(rate=1.0, level=3, **options):
    env = EventNoise(Spy(gym.make(ENV, split="all", **options)), rate=rate, level=level)
    return ToolNoise(env, rate=rate, level=level)


def ids_in(arguments):
    values = [value for name, value in arguments.items() if re.search("_ids?$", name)]
    return [each for value in values for each in (value if isinstance(value, list) else [value])]


def play_fairly(env, task_id, seed):
    """The reference wins by what it was shown, with the plan's writes and no others."""
    done = play(env, task_id, seed)
    assert done.reward == 1, (task_id, seed, done.reason)
    base, ran = env.unwrapped, env.get_wrapper_attr("ran")
    tools, trouble = base._tools(), base._trouble()
    for step, call in enumerate(done.calls):
        for value in ids_in(call["arguments"]):
            assert any(value in text for text in done.texts[: step + 1]), (task_id, seed, call)
    unshown = {}
    for step, call, truth in ran:
        shown = done.infos[step]["messages"][0]["content"]
        if tools[call.name].writes:
            assert not truth.is_error and not any(unshown.values()), (task_id, seed, call, unshown)
            unshown = {}
        elif trouble.can_repeat(call):
            unshown[repr(call)] = shown != truth.content and unshown.get(repr(call), True)
        else:
            assert set(re.findall(r"\w+", truth.content)) <= set(re.findall(r"\w+", shown)), (task_id, call)
    planned = [step.tool for step in base._session.referee.plan.steps if tools[step.tool].writes]
    assert [call.name for _, call, _ in ran if tools[call.name].writes] == planned, (task_id, seed)
    return done


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rate", "options"),
    [(1.0, {}), (0.3, {}), (1.0, {"max_steps": None, "notifications": "high"})],
    ids=["highest", "middling", "no-step-limit"],
)
def test_the_reference_wins_in_every_family(rate, options):
    env, kinds = noisy(rate, **options), set()
    for seed, family in enumerate(FAMILIES):
        for number in (315, 316):
            done = play_fairly(env, f"{family}/{number}", seed)
            assert rate < 1 or done.noise, family
            kinds |= {entry["kind"] for entry in done.noise}
    assert kinds == {"failure", "incomplete", "misleading", "redundant", "mail", "message", "listing"}


def test_the_reference_wins_in_every_family_of_office():
    env = noisy(taskset="office")
    for seed, family in enumerate(office.FAMILIES):
        assert play_fairly(env, f"{family}/315", seed).noise


def test_lost_replies_do_not_make_it_write_twice():
    env = ToolNoise(Spy(gym.make(ENV, max_steps=None)), rate=0.7, kinds=["failure", "redundant"], level=3)
    plays = [play(env, f"{family}/315", seed) for seed, family in enumerate(FAMILIES)]
    assert all(done.reward == 1 for done in plays)
    assert sum("lost" in entry["detail"] for done in plays for entry in done.noise) > 10
    env.kinds = ["failure"]
    for family in FAMILIES:
        play_fairly(env, f"{family}/316", 1)


def test_noise_defeats_a_blind_replay():
    env, clean = noisy(0.3), gym.make(ENV)
    ids = [f"{family}/315" for family in FAMILIES]
    assert sum(play(env, each, actions=play(clean, each).actions).reward for each in ids) < 0.9 * len(ids)


@pytest.mark.parametrize("family", ["first-claim-wins", "outing-keeps-changing", "file-the-invoices"])
def test_forks_play_on_alike(family):
    env = noisy(0.6)
    done = play(env, f"{family}/315", 3)
    env.reset(seed=3, options={"task_id": f"{family}/315"})
    for step, action in enumerate(done.actions):
        if step % 7 == 3:
            branch = og.fork(env)
            for later, text in zip(done.actions[step:], done.texts[step + 1 :], strict=True):
                assert og.oracle_action(branch) == later
                assert branch.step(later)[0]["text"] == text
        assert og.oracle_action(env) == action
        assert env.step(action)[0]["text"] == done.texts[step + 1]


@pytest.mark.parametrize("name", ["real-events-small-universe.json", "synthetic-full-size.json"])
def test_the_reference_wins_gaia2_scenarios(outside_data, name):
    env = noisy(taskset=outside_data / "gaia2" / name, notifications="high")
    for seed in range(5):
        done = play(env, seed=seed)
        assert done.reward == 1 and {entry["source"] for entry in done.noise} == {"tool", "event"}


# Lost replies.

SOON = "2025-03-05 10:00:00"
RIDE = Act("Cabs__order_ride", start_location="A", end_location="B", service_type="van")
IN_CART = Act("Shopping__add_to_cart", item_id="red", quantity=2)
HELLO = Act("Chats__send_message", user_id="u2", content="Hello")
MAIL = Act("Emails__send_email", recipients=[phone.BO], subject="Hi", content="Hello")
SHOUT = Act("Chats__send_message_to_group_conversation", conversation_id="group", content="Hello")
GROUP = Act("Chats__create_group_conversation", user_ids=["u3", "u4"])
MEETING = Act("Calendar__add_calendar_event", title="Gym", start_datetime="2025-03-06T10:00")
CHECKOUT = Act("Shopping__checkout")
# Each ends with the write, after the calls that lead up to it.
SETTLED = [
    [MAIL],
    [*[MAIL] * 12],
    [Act("Emails__reply_to_email", email_id="e1", content="Yes")] * 2,
    [Act("Emails__forward_email", email_id="e2", recipients=[phone.BO])] * 2,
    [Act("Emails__move_email", email_id="e1", dest_folder_name="draft")],
    [Act("Emails__delete_email", email_id="e1")],
    [Act("Emails__download_attachments", email_id="e1")],
    [HELLO],
    [HELLO, HELLO],
    [HELLO.but(user_id="u4")],
    [Act("Messages__send_message", user_id="+15550100", content="Day 11")],
    [SHOUT, SHOUT],
    [GROUP],
    [Act("Chats__add_participant_to_conversation", conversation_id="group", user_id="u4")],
    [Act("Chats__remove_participant_from_conversation", conversation_id="group", user_id="u2")],
    [Act("Chats__change_conversation_title", conversation_id="group", title="Walkers")],
    [Act("Chats__download_attachment", conversation_id="group", message_id="photo")],
    [MEETING],
    [Act("Calendar__add_calendar_event")] * 2,
    [Act("Calendar__edit_calendar_event", event_id="gym", start_datetime="2025-03-07", attendees=[])],
    [Act("Calendar__delete_calendar_event", event_id="gym")],
    [Act("Contacts__add_new_contact", first_name="Bo", last_name="Ber")],
    [Act("Contacts__edit_contact", contact_id="bo", updates={"age": "41", "status": "retired"})],
    [Act("Contacts__delete_contact", contact_id="bo")],
    [Act("Reminders__add_reminder", title="Pill", due_datetime=SOON)],
    [Act("Reminders__delete_reminder", reminder_id="pill")],
    [Act("Todo__add_card", title="Paint")],
    [Act("Todo__update_card", card_id="k1", assignee="", due_date="2025-04-01")],
    [*[Act("Todo__add_card", title="More")] * 25, Act("Todo__delete_card", card_id="k2")],
    [Act("Notes__create_note", title="Wifi", content="beaver")],
    [Act("Notes__update_note", note_id="n1", content="beaver")],
    [Act("Notes__delete_note", note_id="n1")],
    [Act("RentAFlat__save_apartment", apartment_id="villa")],
    [Act("RentAFlat__remove_saved_apartment", apartment_id="loft")],
    [IN_CART],
    [IN_CART.but(quantity=1), IN_CART],
    [IN_CART, Act("Shopping__remove_from_cart", item_id="red", quantity=2)],
    [IN_CART, CHECKOUT, IN_CART, CHECKOUT],
    [Act("Shopping__cancel_order", order_id="o1")],
    [RIDE],
    [RIDE, Act("Cabs__user_cancel_ride")],
    [Act("Files__open", path="new.txt", mode="w")],
    [Act("Files__mkdir", path="a/b")],
    [Act("Files__makedirs", path="a/b")],
    [Act("Files__mv", path1="Documents/plan.txt", path2="Downloads")],
    [Act("Files__rm", path="Documents", recursive=True)],
]
UNSETTLED = [
    [IN_CART, IN_CART],
    [IN_CART, Act("Shopping__remove_from_cart", item_id="red")],
    [MEETING, MEETING],
    [GROUP, GROUP],
    [*[GROUP] * 5, HELLO.but(user_id="u4")],  # its conversation would be on the second page
    [Act("Files__open", path="Documents/plan.txt", mode="w")],
    [Act("Emails__download_attachments", email_id="e1", path_to_save="Documents")],
    [Act("Calendar__delete_calendar_event", event_id="none")],
    [Act("Calendar__add_calendar_event", start_datetime="soon")],
    [Act("Todo__add_card", colour="red")],
]


@pytest.fixture(scope="module")
def phone_env(tmp_path_factory):
    file = phone.scenario()
    next(app for app in file["apps"] if app["name"] == "Calendar")["class_name"] = "CalendarV2"
    return gym.make(ENV, taskset=phone.write(tmp_path_factory.mktemp("phone") / "phone.json", file))


def run(env, call):
    message = env.step(og.call(call.name, **call.arguments))[4]["messages"][0]
    return Result(message["content"], message["is_error"])


def lead_up(env, acts):
    env.reset(seed=0)
    *before, last = (Call(act.tool, act.arguments) for act in acts)
    assert not any(run(env, call).is_error for call in before)
    return env.unwrapped._trouble(), last


@pytest.mark.parametrize("has_run", [True, False])
@pytest.mark.parametrize("acts", SETTLED, ids=lambda acts: f"{acts[-1].tool}-{len(acts)}")
def test_a_check_tells_the_truth(phone_env, acts, has_run):
    trouble, last = lead_up(phone_env, acts)
    check = trouble.check(last)
    assert trouble.can_repeat(check)
    reply = run(phone_env, last if has_run else Call("SystemApp__get_current_time"))
    shown = run(phone_env, check)
    assert not reply.is_error and trouble.took_effect(last, shown) is has_run
    assert all(each in shown.content for each in re.findall(r"\b[0-9a-f]{12}\b", reply.content))
    for seed in range(0 if shown.is_error else 6):
        padded, _ = garbling.garble(shown.content, "redundant", 3, random.Random(seed))
        assert trouble.took_effect(last, Result(padded)) is has_run


def test_every_write_of_the_built_in_apps_is_among_those():
    tools = [tool for kind in CLASSES.values() for tool in tools_in(kind, "App").values()]
    writes = {tool.method for tool in tools if tool.writes and "agent" in tool.by}
    assert writes - {acts[-1].tool.partition("__")[2] for acts in SETTLED} == {"send_message_to_user"}


@pytest.mark.parametrize("acts", UNSETTLED, ids=lambda acts: acts[-1].tool)
def test_there_is_no_check_where_one_read_cannot_settle_it(phone_env, acts):
    trouble, last = lead_up(phone_env, acts)
    before = copy.deepcopy(phone_env.unwrapped._session.world)
    assert trouble.check(last) is None
    after = phone_env.unwrapped._session.world
    assert (after.log, after.minted) == (before.log, before.minted)


def test_there_is_no_check_that_the_world_could_spoil(tmp_path):
    adding = phone.event("add", "ENV", "Todo__add_card", ["ask"], 2.0, title="Wax")
    env = gym.make(ENV, taskset=phone.write(tmp_path / "phone.json", phone.scenario(adding)))
    trouble, last = lead_up(env, [Act("Todo__add_card", title="Wax")])
    assert trouble.check(last) is None
    run(env, Call(WAIT, {"timeout": 5}))
    assert trouble.check(Call(last.name, {"title": "Oil"})) is not None


# Which calls are disturbed.


def test_the_user_and_the_wait_are_left_alone(phone_env):
    trouble, _ = lead_up(phone_env, [MAIL])
    trouble.be_careful(trouble.kinds, 1)
    for name in (ANSWER, WAIT, "AgentUserInterface__report_progress", "No__such_tool"):
        assert not trouble.options(Call(name))
    for name in ("AgentUserInterface__get_last_unread_messages", "City__get_crime_rate", "Cabs__list_rides"):
        assert set(trouble.options(Call(name))) == {"failure", "redundant"}
    assert len(trouble.options(Call("Emails__list_emails"))) == 4


def test_reads_that_can_repeat_show_the_same_twice(phone_env):
    values = {"email_id": "e1", "idx": 0, "query": "a", "zip_code": "111", "path": "Documents/plan.txt"}
    values |= {"start_location": "A", "end_location": "B", "service_type": "Van", "conversation_id": "pair"}
    trouble, _ = lead_up(phone_env, [MAIL])
    differing = set()
    for name, tool in phone_env.unwrapped._tools().items():
        call = Call(name, {key: value for key, value in values.items() if key in tool.argument_names})
        if not tool.writes and len({run(phone_env, call) for _ in range(3)}) > 1:
            differing.add(name)
            assert not trouble.can_repeat(call), name
        phone_env.reset(seed=0)
    assert len(differing) == 6


class Tickets(App):
    @read()
    def count(self) -> int:
        """How many are left."""
        return len(self.state["left"])

    @read()
    def take(self) -> int:
        """The next one."""
        return self.state["left"].pop()

    @read()
    def age(self) -> float:
        """Of the queue."""
        return self.now

    @write()
    def add_card(self) -> None:
        """It has the name of a built-in write."""


def test_a_users_own_read_repeats_only_if_it_is_safe(tmp_path):
    own = {"Tickets": ("Tickets", {"left": [1, 1, 1]})}
    env = Scenarios(tmp_path).make(ask(), answer(), own=own, apps=[Tickets])
    trouble, last = lead_up(env, [Act("Tickets__add_card")])
    assert [trouble.can_repeat(Call(f"Tickets__{name}")) for name in ("count", "take", "age")] == [
        True,
        False,
        False,
    ]
    assert trouble.check(last) is None
    assert run(env, Call("Tickets__count")).content == "3"


# Deadlines.


def reading(count):
    return [{"name": "Contacts__search_contacts", "arguments": {"query": str(n)}} for n in range(count)]


def pressed(tmp_path, *events, **definition):
    env = Scenarios(tmp_path).make(ask(), *events, definition=definition, max_steps=None)
    stack = ToolNoise(EventNoise(env, rate=1, level=3), rate=1, level=3)
    return stack, pace_of(og.get_tasks(env)[0]._plan)


SENT = Act("Chats__search", query="Hello")
PRESSED = {
    "deadline": ([oracle(chat("bob"), delay=60, reads=reading(6))], {}),
    "duration": ([oracle(chat("bob"), reads=reading(6))], {"duration": 30}),
    "stop": ([oracle(chat("bob"), reads=reading(6)), event("STOP", delay=30)], {}),
    "validation": ([oracle(chat("bob"), reads=reading(6)), event("VALIDATION", SENT, timeout=25)], {}),
    "race": (
        [
            oracle(Act("Shopping__add_to_cart", item_id="red"), reads=reading(6)),
            world(Act("Shopping__update_item", item_id="red", new_availability=False), delay=30),
        ],
        {},
    ),
    "delays that add up": (
        [oracle(chat("bob", f"No. {n}"), f"m{n}", f"m{n - 1}" if n else "ask", delay=10) for n in range(8)],
        {"duration": 110},
    ),
}


@pytest.mark.parametrize("name", PRESSED)
def test_noise_leaves_time_for(tmp_path, name):
    events, definition = PRESSED[name]
    env, pace = pressed(tmp_path, *events, answer(), **definition)
    assert 0 < pace.allowance <= 12 and pace.has_room_for_care
    for seed in range(12):
        done = play(env, seed=seed)
        assert done.reward == 1 and done.noise, done.reason


def test_without_room_to_look_twice_no_result_is_falsified(tmp_path):
    env, pace = pressed(tmp_path, oracle(chat("bob"), delay=60, reads=reading(15)), answer())
    assert not pace.has_room_for_care
    plays = [play(env, seed=seed) for seed in range(12)]
    assert all(done.reward == 1 for done in plays)
    assert {e["kind"] for done in plays for e in done.noise if e["source"] == "tool"} == {
        "failure",
        "redundant",
    }


def test_only_a_real_wait_renews_the_allowance_whatever_the_agent_does(tmp_path):
    env, pace = pressed(tmp_path, oracle(chat("bob"), delay=600), answer())
    base = env.unwrapped
    base.reset(seed=0)
    assert base._take_delay(pace.allowance) and not base._take_delay(1)
    for act in (chat("cy"), SENT, scenarios.wait(0)):
        base.step(str(act))
        assert not base._take_delay(1)
    base.step(str(scenarios.wait(5)))
    assert base._take_delay(pace.allowance)


def test_without_a_deadline_any_delay_is_granted():
    env = gym.make(ENV, task_id="clear-a-day/1")
    env.reset(seed=0)
    assert env.unwrapped._take_delay(10_000)


@pytest.mark.parametrize("family", ["first-claim-wins", "card-on-a-timer", "quorum-in-a-group"])
def test_noise_fits_any_step_limit_that_the_clean_reference_fits(family):
    task_id = f"{family}/315"
    least = len(play(gym.make(ENV), task_id).actions)
    for max_steps in range(least, 2 * least + 12, 2):
        assert play(noisy(max_steps=max_steps), task_id).reward == 1, max_steps
