"""The facts that the editor suggests pass fair wordings and fail wrong ones, with no edit."""

import pytest

import orchard_gym as og
from orchard_gym.envs.claw.env import ClawEnv
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.task import ScenarioTask
from orchard_gym.viewer.claw import drafts
from tests.viewer.stage import ANSWER, REQUEST, WAIT, act_out

MAIL = "Emails__send_email", {"recipients": ["pat@example.com"], "subject": "Lunch", "content": "At 13:00."}
NOTE = "Notes__create_note", {"title": "Shopping"}
CARD = "Todo__add_card", {}
RIDE = "Cabs__order_ride", {"start_location": "74 Market Road, Dublin", "service_type": "Default"}


def written(viewer, request, *calls):
    draft = {"id": "mine/1", "universe": 0, "events": []}
    act_out(viewer, draft, "user", REQUEST, {"content": request})
    for tool, arguments in calls:
        act_out(viewer, draft, "oracle", tool, arguments, after=["request-1"])
    return draft


def rewards(viewer, draft, plays):
    scenario = drafts.scenario_of(viewer.server.api.shelf, drafts.Draft(**draft))
    taskset = og.Taskset([ScenarioTask.of(Plan(scenario), "")], name="mine")
    with ClawEnv(taskset=taskset, split="all") as env:
        return [(env.reset(seed=0), *(env.step(action)[1] for action in play))[-1] for play in plays]


@pytest.mark.parametrize(
    ("question", "answer", "fair", "wrong"),
    [
        ("How many notes do I have?", "You have 3 notes.", "Three.", "You have 4 notes."),
        ("How many rides did I cancel?", "None.", "0", "2"),
        ("Which city do I live in?", "It is Dublin.", "Dublin", "Dublin, Pune or Nairobi"),
        ("Who tests Meridian?", "Thandi Tanaka does.", "It's Thandi Tanaka", "Diego Osei or Thandi Tanaka"),
        ("What is Thandi Tanaka's job?", "She works as a test engineer.", "Test engineer", "Nurse"),
        (
            "Is Thandi Tanaka or Diego Osei older?",
            "Diego Osei is.",
            "Diego Osei",
            "Thandi Tanaka, Diego Osei",
        ),
        ("When is my physical?", "On Wednesday 28 May at 09:30.", "May 28th, 9:30 am", "28 June at 09:30"),
        ("Which day is my physical?", "Wednesday", "On Wednesday.", "Wednesday or Thursday"),
        ("What is my number?", "It is +3535550684100.", "+353 555 068 4100", "+3535550141599"),
        ("Where do I live?", "74 Market Road, Dublin", "At 74 Market Road.", "74 Alder Road, Dublin"),
        ("What do I bring to the gym?", "You need to bring a towel.", "A towel", "You need water"),
        ("Am I free on Friday?", "No", "No, you are not.", "Yes or no"),
    ],
)
def test_an_answer(viewer, question, answer, fair, wrong):
    draft = written(viewer, question, (ANSWER, {"content": answer}))
    assert rewards(viewer, draft, [[answer], [fair], [wrong]]) == [1, 1, 0]


@pytest.mark.parametrize(
    ("asked", "call", "name", "text", "fair", "wrong"),
    [
        ("Say lunch is at 1:30 pm.", MAIL, "content", "Lunch is at 1:30 pm.", "At 13:30", "At 1:30 am"),
        ("Say lunch is at 1 pm.", MAIL, "content", "Lunch is at 13:00.", "At 1 pm", "Lunch is at 4 pm"),
        ("Say lunch is on June 5.", MAIL, "content", "It is on June 5.", "5 June", "July 5"),
        ("Say Friday, 13:00.", MAIL, "content", "Hi Pat, Friday at 13:00.", "1 pm on Friday", "Monday, 1 pm"),
        ("Say 13:00 at Luigi.", MAIL, "content", "13:00 at Luigi. Thanks, Pat", "Luigi, 1 pm", "Mario, 1 pm"),
        ("Say how old Carmen is.", MAIL, "content", "Carmen is 45.", "She's 45.", "Carmen is 30."),
        (
            "Say I can't come to the party.",
            MAIL,
            "content",
            "I can't come to the party.",
            "I won't attend",
            "Party!",
        ),
        ("Say 13:00, with the subject Lunch.", MAIL, "subject", "Lunch", "lunch", "Hello"),
        (
            "Shopping: milk, tea, bread.",
            NOTE,
            "content",
            "milk, tea, bread",
            "tea\nbread\nmilk",
            "milk, bread",
        ),
        ("Add a card: buy 2 baskets.", CARD, "title", "Buy 2 baskets", "Buy two baskets", "Sell 2 cars"),
        (
            "A cab to 38 Alder Road.",
            RIDE,
            "end_location",
            "38 Alder Road",
            "38 alder road",
            "38 Clover Street",
        ),
    ],
)
def test_an_argument(viewer, asked, call, name, text, fair, wrong):
    tool, arguments = call
    draft = written(viewer, asked, (tool, arguments | {name: text}), (ANSWER, {"content": "I did 1 thing."}))
    plays = [[og.call(tool, **arguments | {name: each}), "Done."] for each in (text, fair, wrong)]
    assert rewards(viewer, draft, plays) == [1, 1, 0]


def test_an_answer_is_checked_after_work_too(viewer):
    reply = ANSWER, {"content": "Done. You are 45. Anything else?"}
    draft = written(viewer, "Make a note called Shopping, and tell me how old I am.", NOTE, reply)
    plays = [[og.call(NOTE[0], **NOTE[1]), answer] for answer in ("45", "Done.", "You are 30.")]
    assert rewards(viewer, draft, plays) == [1, 0, 0]


def test_the_text_in_an_edit_has_facts(viewer):
    def edit(job):
        return {"contact_id": "c0f139b53b0d", "updates": {"job": job}}

    calls = ("Contacts__edit_contact", edit("Head baker")), (ANSWER, {"content": "Done."})
    draft = written(viewer, "Thandi Tanaka is now the head baker.", *calls)
    plays = [[og.call(calls[0][0], **edit(job)), "Done."] for job in ("The head baker", "Baker")]
    assert rewards(viewer, draft, plays) == [1, 0]


@pytest.mark.parametrize(
    ("asked", "calls", "words"),
    [
        ("Am I free?", [(ANSWER, {"content": "Yes."})], "a guess"),
        ("What did I pay?", [(ANSWER, {"content": "$465.95, for 7 items."})], "leaves out 465.95 or 7"),
        ("Note Shopping, and tell me why.", [NOTE, (ANSWER, {"content": "Because."})], "any answer at all"),
    ],
)
def test_a_doubtful_answer_gets_a_warning(viewer, asked, calls, words):
    (warning,) = viewer.ask("preview", draft=written(viewer, asked, *calls))["warnings"]
    assert words in warning


def test_facts_that_an_edit_left_behind_get_a_warning(viewer):
    draft = written(viewer, "Say lunch is at 13:00.", MAIL)
    draft["events"][1]["arguments"]["content"] = "At 14:00."
    assert "lacks 13:00" in viewer.ask("preview", draft=draft)["warnings"][0]


def test_an_answer_may_come_from_an_event(viewer):
    draft = written(viewer, "Wait for Pat's mail, and tell me who won.")
    mail = {"sender": "pat@example.com", "subject": "Result", "content": "Diego Osei beat Eric Donovan."}
    act_out(viewer, draft, "world", "Emails__send_email_to_user_only", mail, after=["request-1"], delay=60)
    act_out(viewer, draft, "oracle", ANSWER, {"content": "Diego Osei, apparently."}, after=["event-1"])
    plays = [[og.call(WAIT, timeout=600), answer] for answer in ("Diego Osei", "Eric Donovan, apparently.")]
    assert rewards(viewer, draft, plays) == [1, 0]
