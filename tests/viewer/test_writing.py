"""Scenarios that are acted out reward what their writer meant."""

import json

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.envs.claw import save_scenario
from tests.viewer.stage import ANSWER, REQUEST, Refused, act_out, errand

pytestmark = pytest.mark.slow


def begun(viewer, request):
    draft = {"id": "mine/1", "universe": 0, "events": []}
    act_out(viewer, draft, "user", REQUEST, {"content": request})
    return draft


def reward(path, *actions):
    with gym.make("Orchard/Claw-v0", taskset=path) as env:
        env.reset(seed=0)
        return [env.step(action)[1] for action in actions][-1]


def test_an_answer_is_checked_by_its_value(viewer):
    draft = begun(viewer, "How many of my 3 closest contacts live in Dublin?")
    read = act_out(viewer, draft, "oracle", "Contacts__search_contacts", {"query": "Kovács"})
    assert "Carmen" in read["result"]
    answer = {"content": "Of those 3 contacts, 2 live in Dublin."}
    act_out(viewer, draft, "oracle", ANSWER, answer, after=["request-1"], reads=[read["read"]])
    path = viewer.ask("save_draft", draft=draft)["path"]
    answers = ("2", "Two of the 3 do.", "Done.", "4", "2 or 4")
    assert [reward(path, answer) for answer in answers] == [1, 1, 0, 0, 0]


def test_free_text_passes_in_other_words(viewer):
    draft = begun(viewer, "Mail Pat at pat@example.com that lunch is at 13:00.")
    mail = {"recipients": ["pat@example.com"], "subject": "Lunch", "content": "Hi Pat, lunch is at 13:00."}
    act_out(viewer, draft, "oracle", "Emails__send_email", mail, after=["request-1"])
    act_out(viewer, draft, "oracle", ANSWER, {"content": "Sent."}, after=["request-1"])
    assert viewer.ask("preview", draft=draft)["warnings"] == []
    path = viewer.ask("save_draft", draft=draft)["path"]
    texts = ("We eat at 1 pm.", "We eat at 2 pm.", "Lunch!")
    sent = [og.call("Emails__send_email", **mail | {"subject": "Today", "content": text}) for text in texts]
    assert [reward(path, action, "All done") for action in sent] == [1, 0, 0]


def test_an_id_that_an_event_made_becomes_a_reference(viewer):
    draft = begun(viewer, "Make a note called Picnic, then put baskets in it.")
    made = act_out(viewer, draft, "oracle", "Notes__create_note", {"title": "Picnic"}, after=["request-1"])
    change = {"note_id": made["result"], "content": "baskets"}
    event = act_out(viewer, draft, "oracle", "Notes__update_note", change, after=["request-1"])["event"]
    assert (event["arguments"]["note_id"], event["after"]) == ("{{action-1}}", ["request-1", "action-1"])


def test_a_scenario_that_rewards_doing_nothing_is_not_saved(viewer):
    draft = begun(viewer, "What is my name?")
    act_out(viewer, draft, "oracle", ANSWER, {"content": "Carmen"}, after=["request-1"])
    draft["events"][-1]["facts"] = {"content": {"must": []}}
    answer = viewer.ask("save_draft", draft=draft)
    assert {failure["check"] for failure in answer["report"]["failures"]} == {"nothing", "cheat"}
    assert not list(viewer.folder.iterdir())


def test_unfair_wording_gets_a_warning(viewer):
    draft = begun(viewer, "Write something down.")
    act_out(viewer, draft, "oracle", "Notes__create_note", {"title": "Zebra crossing"}, after=["request-1"])
    assert "very words of its title" in viewer.ask("preview", draft=draft)["warnings"][0]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda draft: draft.update(id="../up"), "letters, digits"),
        (lambda draft: draft.update(left_out=["Todo"]), "no app 'Todo'"),
        (lambda draft: draft["events"].pop(), "no reply"),
        (lambda draft: draft["events"][1].update(after=["action-1"]), "cycle"),
        (lambda draft: draft["events"][2].update(arguments={}), "action-1"),
        (lambda draft: draft["events"][2].update(facts={"title": {"must": ["25:99"]}}), "action-1"),
    ],
)
def test_a_broken_draft_is_told_why(viewer, edit, words):
    edit(draft := errand(viewer))
    with pytest.raises(Refused, match=words):
        viewer.ask("save_draft", draft=draft)


def test_a_call_that_fails_is_not_added(viewer):
    draft = begun(viewer, "Delete it.")
    with pytest.raises(Refused, match="no note"):
        act_out(viewer, draft, "oracle", "Notes__delete_note", {"note_id": "x"}, after=["request-1"])


@pytest.mark.parametrize("task_id", ["cab-plan-b/1", "first-claim-wins/317", "cab-fares-by-tag/2"])
def test_a_file_is_reopened_whole_and_replaced_only_when_asked(viewer, task_id):
    (folder := viewer.folder / "scenarios").mkdir()
    with gym.make("Orchard/Claw-v0", task_id=task_id) as env:
        save_scenario(og.get_tasks(env)[0], file := folder / f"{task_id.replace('/', '-')}.json")
    before, draft = json.loads(file.read_text()), viewer.ask("open_draft", name=file.name)
    assert viewer.ask("save_draft", draft=draft) == {"exists": file.name}
    assert viewer.ask("save_draft", draft=draft, replace=True)["path"] == str(file)
    assert json.loads(file.read_text()) == before


def test_a_reply_follows_an_action_that_a_later_turn_refers_to(viewer):
    draft = begun(viewer, "In two minutes, make a note called Picnic.")
    made = act_out(
        viewer, draft, "oracle", "Notes__create_note", {"title": "Picnic"}, after=["request-1"], delay=120
    )
    act_out(viewer, draft, "oracle", ANSWER, {"content": "Done."}, after=["request-1"])
    act_out(viewer, draft, "user", REQUEST, {"content": "Delete it."}, after=["reply-1"], delay=20)
    act_out(viewer, draft, "oracle", "Notes__delete_note", {"note_id": made["result"]}, after=["request-2"])
    times = {node["id"]: node["time"] for node in viewer.ask("preview", draft=draft)["nodes"]}
    assert (times["reply-1"], times["request-2"]) == (120, 140)
