"""What the verifier rewards, on small scenario files."""

import gymnasium as gym
import pytest

import orchard_gym as og
from tests.envs.claw.scenarios import (
    ANNA,
    ANSWER,
    BOB,
    Act,
    Scenarios,
    answer,
    ask,
    chat,
    email,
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
from tests.infra.scripted_model import says

MEETING = Act(
    "Calendar__add_calendar_event",
    title="Review",
    start_datetime="2025-03-05 10:00:00",
    end_datetime="2025-03-05 11:00:00",
)
GYM = MEETING.but(
    title="Gym", start_datetime="2025-03-04 09:00:00", end_datetime="2025-03-04 10:00:00", location="Hall"
)
LATER = {"start_datetime": "2025-03-06 10:00:00", "end_datetime": "2025-03-06 11:00:00"}
DORA = Act("Contacts__add_new_contact", first_name="Dora", last_name="Ek", job="Baker", age=30)
DROP_BOB = Act("Contacts__delete_contact", contact_id="bob")
RED, CHECKOUT = Act("Shopping__add_to_cart", item_id="red"), Act("Shopping__checkout")
GROUP = Act("Chats__create_group_conversation", user_ids=["anna", "bob"], title="Trip")
TIME = Act("SystemApp__get_current_time")


def delete(event_id):
    return Act("Calendar__delete_calendar_event", event_id=event_id)


def edit(event_id, **fields):
    return Act("Calendar__edit_calendar_event", event_id=event_id, **fields)


def mv(source, target):
    return Act("Files__mv", path1=source, path2=target)


@pytest.fixture
def ours(tmp_path):
    return Scenarios(tmp_path)


@pytest.fixture(params=["orchard", "gaia2"])
def both(tmp_path, request):
    return Scenarios(tmp_path, request.param)


# Where ARE's verifier is wrong.


def test_a_replay_passes_and_doing_nothing_fails(both):
    env = both.asking_for(MEETING, DORA, email(ANNA))
    assert wins(env, email(ANNA), DORA, MEETING)
    assert why(env).count("missing") == 3


@pytest.mark.parametrize("text", ["1.5", "-15", "15%", "150", "15 or 16", "not 15", "15k", "No idea"])
def test_a_number_keeps_its_sign_point_and_unit(both, text):
    facts = {"must": [{"number": 15}]} if both.rules == "orchard" else None
    env = both.make(ask(), answer("15", facts=facts))
    assert play(env, text)["is_success"] is False
    assert all(play(env, right)["is_success"] for right in ("15", "**15**", "Fifteen.", "It is 15.00"))


def test_a_stranger_is_not_invited_where_the_oracle_invites_nobody(both):
    env = both.asking_for(MEETING)
    assert "attendees is ['Eve Stranger']" in why(env, MEETING.but(attendees=["Eve Stranger"]))
    assert wins(env, MEETING.but(attendees=["Mia Holm"]))  # the user


def test_a_tag_and_a_contacts_fields_are_compared(both):
    env = both.asking_for(MEETING.but(tag="Work"), DORA)
    assert wins(env, MEETING.but(tag="work"), DORA.but(job="baker"))
    assert "tag is 'Home', not 'Work'" in why(env, MEETING.but(tag="Home"), DORA)
    assert "age is 31, not 30" in why(env, MEETING.but(tag="Work"), DORA.but(age=31, job="Pilot"))


def test_a_wrong_job_fails(ours, tmp_path, scripted_model):
    scripted_model.replies = [says("Verdict: fail")]
    judge = {"model": "judge", "base_url": scripted_model.url}
    for env in (ours.asking_for(DORA), Scenarios(tmp_path, "gaia2").asking_for(DORA, judge=judge)):
        assert "job is 'Pilot', not 'Baker'" in why(env, DORA.but(job="Pilot"))


def test_nothing_runs_after_the_final_message(both):
    env = both.asking_for(MEETING)
    play(env, MEETING)
    info = env.step(together(Act(ANSWER, content="Done."), DROP_BOB))[4]
    assert info["is_success"] and "Skipped" in info["messages"][1]["content"]
    assert "bob" in env.unwrapped._session.world.app("Contacts").state["contacts"]


@pytest.mark.parametrize(
    "text",
    [
        "I did nothing.",
        "Sorry, I wasn't able to do that.",
        "No changes were made.",
        "Sorry, I failed.",
        "I couldn't do any of that, so nothing has been changed.",
    ],
)
def test_denying_the_work_fails(both, text):
    assert "denies the work" in play(both.asking_for(MEETING), MEETING, text)["reason"]


def test_a_cart_detour_passes_unless_tools_are_counted(both):
    env, blue = both.asking_for(RED, CHECKOUT), RED.but(item_id="blue")
    detour = blue, Act("Shopping__remove_from_cart", item_id="blue")
    assert wins(env, *detour, RED, CHECKOUT) == (both.rules == "orchard")
    assert not wins(env, blue, RED, CHECKOUT) and not wins(env, RED, CHECKOUT, blue)


def test_opening_a_file_to_read_it_is_no_write(both):
    opens = Act("Files__open", path="docs/a.txt", mode="r")
    assert wins(both.asking_for(MEETING), opens, MEETING)
    assert "extra Files__open" in why(both.asking_for(MEETING), opens.but(mode="w"), MEETING)
    assert play_oracle(both.asking_for(opens, MEETING))["is_success"]


def test_a_progress_message_does_not_end_the_turn(both):
    assert wins(
        both.asking_for(MEETING), Act("AgentUserInterface__report_progress", content="On it."), MEETING
    )


def test_a_paraphrased_email_passes_by_its_facts(ours):
    facts = {"content": {"must": [{"date": "2025-03-05"}, {"time": "10:00"}]}}
    env = ours.make(ask(), oracle(email(ANNA, "5 March at 10:00"), facts=facts))
    assert wins(env, email("Anna@Example.com", "Hi Anna,\n\nSee you on **March 5th** at 10 a.m.\n\nMia"))
    assert "content lacks 10:00" in why(env, email(ANNA, "See you on March 5th."))
    assert "placeholder" in why(env, email(ANNA, "5 March at 10:00\n\n[Your Name]"))
    assert "recipients" in why(env, email(BOB, "5 March at 10:00"))


# Matching.


def test_matching_is_not_greedy(ours):
    loose = oracle(chat("anna", "Tea"), facts={"content": {"must": ["tea"]}})
    strict = oracle(chat("anna", "Tea and cake"), facts={"content": {"must": ["tea", "cake"]}})
    env = ours.make(ask(), loose, strict)
    assert wins(env, chat("anna", "Cake with tea?"), chat("anna", "Tea?"))
    assert not wins(env, chat("anna", "Tea?"), chat("anna", "Tea?"))


def test_many_equal_actions_get_a_verdict(both):
    pings = [oracle(chat("anna"), f"ping{n}") for n in range(12)]
    env = both.make(ask(), *pings, oracle(chat("bob"), after="ping11"))
    assert wins(env, chat("anna"), chat("bob"), *[chat("anna")] * 11)
    assert "came before" in why(env, chat("bob"), *[chat("anna")] * 12)
    assert "extra" in why(env, *[chat("anna")] * 13, chat("bob"))


def test_order_counts_only_where_the_oracle_has_one(both):
    env = both.make(ask(), oracle(MEETING, "add"), oracle(email(ANNA), after="add"), oracle(DORA))
    assert wins(env, DORA, MEETING, email(ANNA)) and wins(env, MEETING, email(ANNA), DORA)
    assert "came before Calendar__add_calendar_event (event add)" in why(env, email(ANNA), MEETING, DORA)


def test_acting_or_answering_before_the_news_fails(both):
    env = both.make(ask(), world(incoming(), "news", delay=60), oracle(chat("anna"), after="news"))
    assert wins(env, wait(100), chat("anna"))
    assert "came before" in why(env, chat("anna"), wait(100))
    env = both.make(ask(), world(incoming(), "news", delay=60), answer(after="news"))
    assert wins(env, wait(100)) and "message to the user came before" in why(env)


# References.


def post(conversation_id):
    return Act("Chats__send_message_to_group_conversation", conversation_id=conversation_id, content="Hi")


def test_a_reference_is_to_the_agents_own_result(both):
    other = GROUP.but(user_ids=["anna", "cy"], title="Gift")
    env = both.make(ask(), oracle(GROUP, "trip"), oracle(other), oracle(post("{{trip}}"), after="trip"))
    assert wins(env, other, GROUP, lambda made: post(made[1]))
    assert "wrong" in why(env, other, GROUP, lambda made: post(made[0]))


def test_a_reference_holds_across_turns(both):
    env = both.make(
        ask(),
        oracle(MEETING, "add"),
        oracle(MEETING.but(title="Other"), "other"),
        answer(id="done", after="add other"),
        ask("Drop the review.", "again", "done", delay=5),
        oracle(delete("{{add}}"), after="again"),
    )
    first_turn = MEETING.but(title="Other"), MEETING, "Done."
    assert wins(env, *first_turn, lambda made: delete(made[1]))
    assert why(env, *first_turn, lambda made: delete(made[0])).startswith("Turn 2: missing")


def test_the_world_answers_the_agents_own_email_and_the_agent_the_worlds(both):
    reply = Act("Emails__reply_to_email_from_user", sender=ANNA, email_id="{{sent}}", content="Yes")
    forward = Act("Emails__forward_email", email_id="{{reply}}", recipients=[BOB])
    env = both.make(
        ask(),
        oracle(email(ANNA), "sent"),
        answer(id="done", after="sent"),
        world(reply, "reply", "done", delay=30),
        oracle(forward, after="reply"),
    )
    notice = play(env, email(ANNA), "Done.")["messages"][-1]["content"]
    assert play(env, forward.but(email_id=notice.split()[-1]), "Done.", reset=False)["is_success"]
    assert "forward_of" in why(env, email(ANNA), "Done.", forward.but(email_id="e1"))


def test_a_later_edit_keeps_the_agents_own_wording(ours):
    invite = MEETING.but(attendees=["Anna Berg"])
    env = ours.make(
        ask(),
        oracle(invite, "add", facts={"title": {"must": ["review"]}}),
        answer(id="done", after="add"),
        ask("Move it.", "again", "done"),
        oracle(edit("{{add}}", **LATER), after="again"),
    )
    own = invite.but(title="Review with Anna", description="Bring the figures", tag="Work")
    assert wins(env, own, "Done.", lambda made: edit(made[0], **LATER))
    assert wins(env, own, "Done.", lambda made: delete(made[0]), own.but(**LATER))
    assert "title lacks" in why(env, own, "Done.", lambda made: edit(made[0], title="Party", **LATER))


def test_facts_outlast_a_later_edit_in_the_same_turn(ours):
    add = oracle(MEETING, "add", facts={"title": {"must": ["review"]}})
    env = ours.make(ask(), add, oracle(edit("{{add}}", **LATER), after="add"))
    assert wins(env, MEETING.but(title="The review", **LATER))


def test_editing_twice_does_not_excuse_changing_another_event(ours):
    first, second = edit("lunch", location="Pier"), edit("lunch", **LATER)
    env = ours.make(ask(), oracle(first, "first"), oracle(second, after="first"))
    assert wins(env, first, second)
    copy = GYM.but(title="Lunch", location="Pier", attendees=["Anna Berg"])
    copy = copy.but(start_datetime="2025-03-04 12:00:00", end_datetime="2025-03-04 13:00:00")
    assert not wins(env, delete("gym"), copy, lambda made: edit(made[1], **LATER))


# Time.


@pytest.mark.parametrize("timing", [{"delay": 100}, {"at": 100}])
@pytest.mark.parametrize(
    ("comparator", "verdicts"),
    [
        (None, {89: "11 s early", 90: "", 125: "", 126: "26 s late"}),
        ("EQUAL", {89: "11 s early", 90: "", 125: "", 126: "26 s late"}),
        ("LESS_THAN", {1: "", 125: "", 126: "26 s late"}),
        ("GREATER_THAN", {89: "11 s early", 90: "", 900: ""}),
    ],
)
def test_the_window_is_from_10_s_early_to_25_s_late(both, timing, comparator, verdicts):
    env = both.make(ask(), oracle(chat("anna"), comparator=comparator, **timing))
    assert play_oracle(env)["is_success"]
    for second, problem in verdicts.items():
        info = play(env, wait(second - 1), chat("anna"), "Done.")
        assert info["is_success"] == (not problem) and problem in info["reason"], second


def test_a_delay_counts_from_when_the_agent_did_the_parent(both):
    env = both.make(
        ask(), oracle(chat("anna"), "first", delay=1), oracle(chat("bob"), after="first", delay=60)
    )
    assert wins(env, wait(500), chat("anna"), wait(58), chat("bob"))
    assert "early" in why(env, wait(58), chat("anna"), chat("bob"))


def test_equal_actions_are_told_apart_by_their_times(both):
    env = both.make(ask(), *(oracle(chat("anna"), delay=delay) for delay in (180, 60, 120)))
    assert wins(env, *[wait(58), chat("anna")] * 3)
    assert not wins(env, wait(58), *[chat("anna")] * 3)


def test_a_wait_holds_even_if_its_action_leaves_no_trace(both):
    env = both.make(ask(), oracle(RED, "fill", delay=120), oracle(CHECKOUT, after="fill"))
    assert wins(env, wait(118), RED, CHECKOUT) and "early" in why(env, RED, CHECKOUT)
    assert "late" in why(env, wait(300), RED, CHECKOUT)
    env = both.make(ask(), oracle(TIME, "look", delay=60), oracle(chat("anna"), after="look", delay=60))
    assert play_oracle(env)["is_success"] and "early" in why(env, wait(59), chat("anna"))


def test_two_timed_changes_to_one_thing_both_count(ours):
    there, back = mv("docs/a.txt", "old"), mv("old/a.txt", "docs")
    env = ours.make(ask(), oracle(there, "there"), oracle(back, after="there", delay=60))
    assert wins(env, there, wait(58), back)
    assert not wins(env) and "early" in why(env, there, back)


def test_two_timed_edits_of_one_event_both_count(ours):
    run, swim = edit("gym", title="Run"), edit("gym", title="Swim")
    env = ours.make(ask(), oracle(run, delay=60), oracle(swim, delay=120))
    assert wins(env, wait(59), run, wait(58), swim) and not wins(env, wait(119), swim)


# Routes and detours.

TRASH = Act("Emails__move_email", email_id="e1", dest_folder_name="TRASH")
ROUTES = {
    "edit for delete and add": ([delete("gym"), GYM.but(**LATER)], [edit("gym", **LATER)]),
    "add and delete for edit": ([edit("gym", **LATER)], [GYM.but(**LATER), delete("gym")]),
    "two private edits": (
        [edit("gym", title="Run", **LATER)],
        [edit("gym", title="Run"), edit("gym", **LATER)],
    ),
    "move for delete": ([Act("Emails__delete_email", email_id="e1")], [TRASH]),
    "by way of drafts": (
        [TRASH],
        [
            TRASH.but(dest_folder_name="DRAFT"),
            Act("Emails__delete_email", email_id="e1", folder_name="DRAFT"),
        ],
    ),
    "split cart adds": ([RED.but(quantity=3), CHECKOUT], [RED, RED.but(quantity=2), CHECKOUT]),
    "add then edit": (
        [DORA],
        [
            DORA.but(age=None),
            lambda made: Act("Contacts__edit_contact", contact_id=made[0], updates={"age": 30}),
        ],
    ),
    "move into a folder": ([mv("/docs/a.txt", "/old/a.txt")], [mv("docs/a.txt", "old/")]),
    "rename then move": ([mv("docs/a.txt", "old/b.txt")], [mv("docs/a.txt", "b.txt"), mv("b.txt", "old")]),
    "a group, named later": (
        [GROUP],
        [
            GROUP.but(title=None),
            lambda made: Act("Chats__change_conversation_title", conversation_id=made[0], title="Trip"),
        ],
    ),
}


@pytest.mark.parametrize("name", ROUTES)
def test_routes_with_the_same_effect_are_equal(ours, name):
    wanted, route = ROUTES[name]
    env = ours.asking_for(*wanted)
    assert wins(env, *wanted) and wins(env, *route)
    assert not wins(env, *route[:-1])


def test_replacing_an_event_must_keep_its_other_fields(ours):
    env = ours.asking_for(edit("gym", **LATER))
    assert "location is None, not 'Hall'" in why(env, delete("gym"), GYM.but(location=None, **LATER))


TRACELESS = {
    "a private event": [MEETING, lambda made: delete(made[0])],
    "an event put back": [delete("gym"), GYM],
    "an edit undone": [edit("gym", title="Run"), edit("gym", title="Gym")],
    "an email put back": [TRASH, TRASH.but(source_folder_name="TRASH", dest_folder_name="INBOX")],
    "a folder": [Act("Files__mkdir", path="new"), Act("Files__rm", path="new", recursive=True)],
    "reading mail": [Act("Emails__get_email_by_id", email_id="e1")],
}
SEEN = {
    "an invitation": [MEETING.but(attendees=["Bob Lind"]), lambda made: delete(made[0])],
    "a shared event": [edit("lunch", title="Run"), edit("lunch", title="Lunch")],
    "an email": [email(BOB), lambda made: Act("Emails__delete_email", email_id=made[0], folder_name="SENT")],
    "an order": [RED, CHECKOUT, lambda made: Act("Shopping__cancel_order", order_id=made[1])],
}
UNASKED = [DROP_BOB, MEETING, RED, TRASH, GROUP, chat("bob"), delete("gym"), mv("docs", "old"), chat("anna")]


@pytest.mark.parametrize("name", TRACELESS)
def test_a_detour_that_leaves_no_trace_passes(ours, name):
    assert wins(ours.asking_for(DORA), *TRACELESS[name], DORA)


@pytest.mark.parametrize("name", SEEN)
def test_a_detour_that_someone_saw_fails(ours, name):
    assert "extra" in why(ours.asking_for(DORA), *SEEN[name], DORA)


@pytest.mark.parametrize("act", UNASKED, ids=lambda act: act.tool)
def test_an_unasked_write_fails(both, act):
    assert f"extra {act.tool}" in why(both.asking_for(chat("anna")), chat("anna"), act)
    assert f"extra {act.tool}" in why(both.make(ask(), answer()), act)


def test_a_refused_write_is_none(both):
    env = both.asking_for(DORA)
    env.reset()
    assert env.step(str(delete("nothing")))[4]["messages"][0]["is_error"]
    assert play(env, DORA, "Done.", reset=False)["is_success"]


# Endings.

TWO_TURNS = (
    ask(),
    oracle(MEETING, "add"),
    answer(id="done", after="add"),
    ask("And Dora.", "again", "done"),
    oracle(DORA, "dora", "again"),
    answer(after="dora"),
)


def test_progress_is_the_share_of_the_oracles_actions(both):
    env = both.asking_for(MEETING, DORA, chat("anna"), chat("bob"))
    assert play(env, "Done.")["progress"] == 0
    assert play(env, MEETING, DORA, "Done.")["progress"] == 0.5
    assert play(env, MEETING, DORA, chat("anna"), chat("bob"), RED, "Done.")["progress"] == 0.8
    assert play(both.make(*TWO_TURNS), MEETING, "Done.", "Done.")["progress"] == 0.5


def test_a_failed_turn_ends_the_episode_and_work_belongs_to_its_turn(both):
    env = both.make(*TWO_TURNS)
    assert wins(env, MEETING, "Done.", DORA)
    assert why(env, MEETING, DORA).startswith("Turn 1: extra")


def test_finishing_scores_the_work_as_it_stands(both):
    def finished(env, *actions):
        play(env, TIME, *actions)
        return og.finish(env)[4]

    assert finished(both.asking_for(DORA), DORA)["is_success"]
    assert not finished(both.asking_for(DORA))["is_success"]
    assert not finished(both.make(*TWO_TURNS), MEETING)["is_success"]
    question = both.make(ask(), answer("15", facts={"must": [{"number": 15}]}))
    assert "missing the message to the user" in finished(question)["reason"]


@pytest.mark.parametrize("score_at_limit", [False, True])
def test_the_step_limit_scores_only_if_asked_to(both, score_at_limit):
    env = both.asking_for(DORA, max_steps=2, score_at_limit=score_at_limit)
    assert play(env, DORA, TIME)["is_success"] is score_at_limit
    assert play(env, TIME, TIME)["is_success"] is False


def test_running_out_of_time_scores_the_work_as_it_stands(both):
    env = both.asking_for(DORA, definition={"duration": 60})
    assert play(env, DORA, wait(100))["is_success"]
    assert "time ran out. Turn 1: missing" in play(env, wait(100), DORA)["reason"]


@pytest.mark.parametrize("text", ["{{" * 200_000, "9" * 4000, "\0", "{%" * 2000, "ﷺ" * 4000], ids=len)
def test_no_text_causes_a_fault(both, text):
    facts = {"must": [{"number": 15}, {"time": "10:00"}]} if both.rules == "orchard" else None
    assert play(both.make(ask(), answer("15", facts=facts)), text)["is_success"] is False


def test_a_real_scenario_of_two_turns(outside_data):
    path = outside_data / "gaia2/real-events-small-universe.json"
    env = gym.make("Orchard/Claw-v0", taskset=path, split="all")
    assert play_oracle(env)["is_success"]
    steps = og.get_tasks(env)[0]._plan.steps
    add, saturday, invite, done, drop, *rest = (Act(step.tool, **step.arguments) for step in steps)
    assert drop.arguments["event_id"].startswith("{{")

    def own(made):
        return drop.but(event_id=made[1])

    assert wins(env, saturday, add, invite, done, *reversed(rest), own)
    assert why(env, saturday, add, invite, done, *rest).startswith("Turn 2: missing Calendar__delete")
    assert "came before" in play(env, saturday, invite, add, done)["reason"]
    assert "attendees" in why(env, saturday, add, invite, done, own, *rest[:-1], rest[-1].but(attendees=[]))
