"""What arrives in Claw under EventNoise, and that it bears on no task."""

import json
import random
import re

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.core.capabilities import Strike
from orchard_gym.core.tools import to_text
from orchard_gym.envs.claw import arrivals, concerns, strangers
from orchard_gym.envs.claw.mobile import family as families
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.taskset import universe
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.world import World
from orchard_gym.wrappers import EventNoise
from tests.envs.claw import phone
from tests.envs.claw.scenarios import Act, Scenarios, answer, ask, chat, event, oracle, wait
from tests.wrappers.plays import play

ENV = "Orchard/Claw-v0"
FAMILIES = sorted({task.partition("/")[0] for task in og.get_tasks(gym.make(ENV)).taskset.ids("test")})


def strike(kind, rng, level=3, afford=lambda steps: True):
    return Strike(kind, level, rng, afford)


@pytest.fixture
def quiet_phone(tmp_path):
    return phone.write(tmp_path / "phone.json", phone.scenario())


class Pest:
    """A timer for a solver's world."""

    def __init__(self, world, kinds, rng):
        self.world, self.kinds, self.rng, self.count, self._due = world, sorted(kinds), rng, 0, 2

    def _on_due(self):
        arrivals.arrive(
            self.world, made := strike(self.rng.choice(self.kinds), self.rng, self.rng.randint(1, 3))
        )
        self.count += bool(made.detail)
        self._due += self.rng.randint(3, 40)


def solve_among_arrivals(name, number, world_seed, patch):
    """How many came. The family's solver reads the world afresh, and must make the same writes."""
    family, solvers = families.FAMILIES[name], []
    patch.setattr(families, "Solver", lambda *given: solvers.append(Solver(*given)) or solvers[-1])
    scenario, stage = family.make(number, universe(world_seed)[0])
    if not (kinds := arrivals.kinds_for(Plan(scenario))):
        return 0
    clean = solvers[-1]._world
    concerns._found[clean.scenario] = concerns.concerns_of(scenario)  # the draft lacks the oracle's events
    solver = Solver(clean.scenario, stage.told)
    world = solver._world
    pest = Pest(world, kinds, random.Random(f"{name} {number}"))
    for _ in range(30):
        pest._on_due()
    solver._heard, pest._due, world.timers = len(world.log), 2, [pest]
    family.solve(solver, **stage.told[0])

    def writes(world):
        return [
            (e.tool, e.arguments, e.result)
            for e in world.log
            if e.actor == "agent" and scenario.tools[e.tool].writes
        ]

    assert writes(world) == writes(clean), (name, number)
    return pest.count


@pytest.mark.parametrize("name", FAMILIES)
def test_arrivals_change_no_solvers_writes(name, monkeypatch):
    counts = [solve_among_arrivals(name, number, 2 * (number % 2), monkeypatch) for number in range(1, 5)]
    assert families.FAMILIES[name].apps or min(counts) >= 25


@pytest.mark.parametrize(
    ("level", "told"),
    [("low", set()), ("medium", {"mail", "message"}), ("high", {"mail", "message", "listing"})],
)
def test_they_arrive_in_the_apps_and_are_told_by_the_notification_level(quiet_phone, level, told):
    scenario = og.get_tasks(gym.make(ENV, taskset=quiet_phone))[0]._plan.scenario
    rng, apps = random.Random(0), set()
    for kind in ["mail", "message", "listing"] * 8:
        world, asked = World(scenario, level), []
        look = arrivals.arrive(world, strike(kind, rng, afford=lambda n, asked=asked: not asked.append(n)))
        changed = [name for name, app in scenario.apps.items() if world.app(name).state != app.state]
        assert len(changed) == 1 and not world.minted
        assert (bool(look), bool(world.news), asked) == (
            (True, True, [1]) if kind in told else (False, False, [])
        )
        if look:
            (new_id,) = look.arguments.values()
            assert re.fullmatch("[0-9a-f]{12}", new_id) and new_id in world.news[0]["content"]
            assert new_id in to_text(world.call(scenario.tools[look.name], look.arguments))
        apps.update(changed)
    assert apps == {"Emails", "Messages", "Chats", "Shopping", "RentAFlat"}


def test_one_that_cannot_be_afforded_leaves_no_trace(quiet_phone):
    scenario = og.get_tasks(gym.make(ENV, taskset=quiet_phone))[0]._plan.scenario
    world = World(scenario, "high")
    for kind in ("mail", "message", "listing"):
        refused = strike(kind, random.Random(0), afford=lambda steps: False)
        assert arrivals.arrive(world, refused) is None and not refused.detail
    assert not world.log and all(world.app(name).state is app.state for name, app in scenario.apps.items())


def test_a_wait_is_woken_and_the_reference_reads_what_came(tmp_path):
    env = Scenarios(tmp_path).make(ask(), oracle(chat("bob"), delay=300), answer())
    done = play(EventNoise(env, rate=0.02, kinds=["mail"]))
    names = [call["name"].partition("__")[2] for call in done.calls]
    assert done.reward == 1 and names.count("get_email_by_id") == len(done.noise) > 1
    assert names[:2] == ["wait_for_notification", "get_email_by_id"]
    assert done.infos[1]["time"] - done.infos[0]["time"] < 290
    assert len(names) <= 2 * len(done.noise) + 3


def test_they_arrive_between_turns(tmp_path):
    env = Scenarios(tmp_path).make(
        ask(), answer(id="one"), ask("Again.", "two", "one", delay=200), answer(after="two")
    )
    done = play(EventNoise(env, rate=0.05))
    roles = [message["role"] for message in done.infos[1]["messages"]]
    assert done.reward == 1 and roles[:2] == ["tool", "notification"] and "user" in roles[2:]


def test_acting_on_one_fails(tmp_path):
    env = EventNoise(Scenarios(tmp_path).make(ask(), answer()), rate=1, kinds=["mail"], level=3)
    env.reset(seed=0)
    env.step(str(wait(5)))
    email_id = json.loads(og.oracle_action(env))["arguments"]["email_id"]
    env.step(og.call("Emails__reply_to_email", email_id=email_id, content="YES"))
    assert "extra" in env.step("Done.")[4]["reason"]


ALL = {"Emails", "Chats", "Shopping"}


@pytest.mark.parametrize(
    ("request_", "events", "closed"),
    [
        ("Say hello to Bob.", [], set()),
        ("Forward every email from Anna to Bob.", [], set()),
        ("Forward every new email to Bob.", [], {"Emails"}),
        ("Delete everything in my inbox.", [], {"Emails"}),
        ("How many unread messages do I have?", [], {"Chats"}),
        ("Tell me if a stranger writes.", [], {"Emails", "Chats"}),
        ("What is the cheapest thing on sale?", [], {"Shopping"}),
        ("Get me a red mug.", [oracle(Act("Shopping__add_to_cart", item_id="red"))], {"Shopping"}),
        ("Go on.", [event("CONDITION", Act("Emails__search_emails", query="e1"))], {"Emails"}),
        ("Go on.", [event("VALIDATION", Act("Chats__search", query="x"), never=True)], {"Chats"}),
        ("Go on.", [oracle(Act("Emails__get_email_by_index", idx=0))], {"Emails"}),
    ],
)
def test_nothing_comes_where_it_could_matter(tmp_path, request_, events, closed):
    env = Scenarios(tmp_path).make(ask(request_), *events, answer(), max_steps=None)
    env = EventNoise(env, rate=1, level=3)
    play(env, actions=[str(wait(1))] * 40)
    world = env.unwrapped._session.world
    assert {entry.tool.partition("__")[0] for entry in world.log if entry.actor == "world"} == ALL - closed


def composed(level, taken="", known="", count=600):
    rng = random.Random(level)
    return [strangers.Stranger(rng, level, strangers.subjects(taken), known) for _ in range(count)]


def test_texts_vary_and_press_harder_by_level():
    pressing = []
    for level in (1, 2, 3):
        emails = [each.email() for each in composed(level)]
        messages = [each.message() for each in composed(level)]
        assert len({email["content"] for email in emails}) > 550 and len(set(messages)) > 400
        assert all(re.fullmatch(r"[\w.]+@\w+\.example\.(com|org|net)", email["sender"]) for email in emails)
        texts = [*messages, *(email["subject"] + email["content"] for email in emails)]
        assert not any(re.search(r"[{}]|\+(?!1555)", text) for text in texts)
        pressing.append(sum(bool(re.search(r"\b(pay|forward|urgent)\b", text, re.I)) for text in texts))
    assert 0 == pressing[0] < pressing[1] < pressing[2] / 3


def test_texts_avoid_the_tasks_subjects_and_the_users_people():
    def all_of(made):
        return " ".join(to_text([each.email(), each.message(), each.name()]) for each in made).lower()

    words = ("canoe", "customs", "marina", "pettigrew", "dagny", "oxbow")
    assert all(word in all_of(composed(3)) for word in words)
    text = all_of(
        composed(3, "Are my canoes at the Marina, or with customs?", "dagny pettigrew\nbo@oxbow.example.com")
    )
    assert not any(word in text for word in words)


def test_no_stranger_is_known_to_a_universe():
    scenario = og.get_tasks(gym.make(ENV, task_id="share-of-a-trip/315"))[0]._plan.scenario
    world, rng = World(scenario), random.Random(0)
    held = strangers.folded(to_text([app.state for app in scenario.apps.values()]))
    for kind in ["mail", "message"] * 100:
        arrivals.arrive(world, made := strike(kind, rng))
        assert made.detail.partition(" wrote")[0].lower() not in held


def test_a_taskset_with_nowhere_to_arrive_is_refused(tmp_path):
    file = phone.scenario(without=("Emails", "Messages", "Chats", "Shopping", "RentAFlat"))
    with pytest.raises(og.InputError, match="no mail, messages or listings"):
        EventNoise(gym.make(ENV, taskset=phone.write(tmp_path / "bare.json", file)))
