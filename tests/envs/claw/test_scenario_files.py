"""Loading and saving scenarios."""

import copy
import functools
import json
import operator
import os
import subprocess
import sys

import gymnasium as gym
import pyarrow.parquet
import pytest

import orchard_gym as og
from orchard_gym.envs.claw import App, save_scenario
from orchard_gym.envs.claw.mobile.family import FAMILIES
from tests.envs.claw.phone import ANSWER, BO, REQUEST, START, Phone, event, scenario, write
from tests.fuzzing import places_in
from tests.helpers import write_rows

ENV = "Orchard/Claw-v0"
TASKSET = og.get_tasks(gym.make(ENV)).taskset
NUMBERS = range(315, 315 + int(os.environ.get("ORCHARD_TEST_TASKS", 2)))[:14]


def played(env, *first_actions, **options):
    """All that the agent is shown when the oracle plays, and its rewards."""
    obs, info = env.reset(options=options)
    seen, actions = [og.get_system_prompt(env), og.get_tools(env), obs], list(first_actions)
    while "reason" not in info:
        action = actions.pop(0) if actions else og.oracle_action(env)
        obs, reward, *_, info = env.step(action)
        assert "fault" not in info, info
        seen.append((obs["text"], info["time"], info.get("reason"), reward))
    return seen


@pytest.mark.parametrize("name", ["real-events-small-universe.json", "synthetic-full-size.json"])
def test_gaia2_scenarios_pass_the_audit_and_can_be_saved(outside_data, tmp_path, name):
    report = og.audit(ENV, taskset=outside_data / "gaia2" / name)
    assert report["passed"] and not report["without_solution"], report
    env = gym.make(ENV, taskset=outside_data / "gaia2" / name)
    save_scenario(og.get_tasks(env)[0], tmp_path / name)
    assert played(gym.make(ENV, taskset=tmp_path / name)) == played(env)


@pytest.mark.parametrize("name", sorted(FAMILIES))
def test_a_saved_task_plays_the_same(tmp_path, name):
    for task in (TASKSET.get(f"{name}/{number}") for number in NUMBERS):
        save_scenario(task, path := tmp_path / "saved.json")
        env, again = gym.make(ENV, task_id=task.id, hints=True), gym.make(ENV, taskset=path, hints=True)
        [loaded] = og.get_tasks(again)
        assert (loaded.id, loaded.prompt, loaded.tags) == (task.id, task.prompt, task.tags)
        assert loaded._plan.scenario.events == task._plan.scenario.events
        for app, installed in task._plan.scenario.apps.items():
            assert loaded._plan.scenario.apps[app] == installed, (task.id, app)
        seen = played(env)
        for theirs, ours in zip(played(again), seen, strict=True):
            assert theirs == ours, task.id
        assert seen[-1][-1] == 1.0
        assert played(again, "No idea.") == played(env, "No idea.")


def test_only_a_claw_task_is_saved(tmp_path):
    with pytest.raises(og.InputError, match="Task a is no Claw task"):
        save_scenario(og.Task(id="a", prompt="Hi"), tmp_path / "a.json")


# Files like this are in users' hands. Never edit it to make a test pass.
VERSION_1 = """{
 "version": "are_simulation_v1",
 "orchard": {"version": 1, "rules": "orchard", "tags": ["time", "easy"]},
 "metadata": {"definition": {"scenario_id": "door-code", "seed": 7, "start_time": 1741078800, "duration": 600,
   "hints": [{"hint_type": "TASK_HINT", "content": "Wait for Bo.", "associated_event_id": "ask"}]}},
 "apps": [
  {"name": "Emails", "class_name": "EmailClientV2", "app_state": {"user_email": "ada@example.com"}},
  {"name": "Todo", "class_name": "Todo", "app_state": {"cards": {
    "k1": {"card_id": "k1", "title": "Get the code", "status": "todo", "assignee": "Bo"}}}}
 ],
 "events": [
  {"event_id": "ask", "event_type": "USER", "action": {"app": "AgentUserInterface",
    "function": "send_message_to_agent", "args": [{"name": "content", "value_type": "str",
    "value": "When Bo mails the code, bin the mail, take him off the card, and tell me the code."}]}},
  {"event_id": "mail", "event_type": "ENV", "dependencies": ["ask"], "event_relative_time": 80,
   "orchard": {"timing": {"dependencies": [], "event_relative_time": 90}},
   "action": {"app": "Emails", "function": "send_email_to_user_only",
    "args": {"sender": "bo@example.com", "content": "It is 4711."}}},
  {"event_id": "bin", "event_type": "AGENT", "dependencies": ["mail"], "event_relative_time": 20,
   "event_time_comparator": "LESS_THAN",
   "action": {"app": "Emails", "function": "delete_email", "args": {"email_id": "{{mail}}"}},
   "orchard": {"reads": [{"name": "Emails__list_emails", "arguments": {"limit": 1}}]}},
  {"event_id": "free", "event_type": "AGENT", "dependencies": ["mail"], "event_relative_time": 1,
   "action": {"app": "Todo", "function": "update_card", "args": {"card_id": "k1"}},
   "orchard": {"arguments": {"assignee": ""}}},
  {"event_id": "kept", "event_type": "VALIDATION", "dependencies": ["ask"],
   "action": {"app": "Todo", "function": "list_cards", "args": {"status": "done"}},
   "orchard": {"never": true, "contains": "code", "timeout": 500}},
  {"event_id": "answer", "event_type": "AGENT", "dependencies": ["bin", "free"], "event_relative_time": 1,
   "action": {"app": "AgentUserInterface", "function": "send_message_to_user", "args": {"content": "4711"}},
   "orchard": {"facts": {"content": {"must": [{"number": 4711}]}}}}
 ]
}"""


def test_a_version_1_file_always_loads(tmp_path):
    (path := tmp_path / "door.json").write_text(VERSION_1)
    for answer, reward in (("The code is 4711.", 1.0), ("The code is 4712.", 0.0)):
        phone = Phone(path)
        assert phone("SystemApp__wait_for_notification", timeout=300).startswith("Waited 90 s")
        phone("Todo__update_card", card_id="k1", assignee="")
        phone("Emails__delete_email", email_id=phone("Emails__list_emails")["emails"][0]["email_id"])
        assert phone.env.step(answer)[1:3] == (reward, True)
    [task] = og.get_tasks(phone.env)
    assert (task.id, list(task.tags)) == ("door-code", ["time", "easy"])
    save_scenario(task, tmp_path / "again.json")
    [again] = og.get_tasks(gym.make(ENV, taskset=tmp_path / "again.json"))
    assert again._plan.scenario.events == task._plan.scenario.events


def gate(turn, *after):
    action = {"action_id": "", "function": f"wrapped_condition__turn_idx_{turn}__scenario_id_phone"}
    return {"event_id": f"gate{turn}", "event_type": "CONDITION", "dependencies": after, "action": action}


def three_turns(second_after, third_after, *gates):
    return scenario(
        event("answer3", "AGENT", ANSWER, ["ask3"], content="Bye"),
        event("ask3", "USER", REQUEST, [third_after], 5.0, content="Say bye."),
        event("mail", "ENV", "Emails__send_email_to_user_only", [second_after], 30.0, sender=BO),
        event("bin", "AGENT", "Emails__delete_email", ["mail"], email_id="{{mail}}"),
        event("answer2", "AGENT", ANSWER, ["bin"], content="Binned"),
        *gates,
    )


def test_turn_gates_play_like_plain_dependencies(tmp_path):
    files = [three_turns("answer", "answer2"), three_turns("gate1", "gate2", gate(2, "gate1"), gate(1))]
    plain, gated = (played(gym.make(ENV, taskset=write(tmp_path / "s.json", file))) for file in files)
    assert gated == plain and plain[-1][-1] == 1.0
    assert "New email" in plain[3][0] and any("Say bye." in text for text, *_ in plain[4:])


def data_set_rows(*names):
    """As Gaia2 is published."""
    rows = []
    for name in names:
        file = scenario()
        file["metadata"]["definition"] |= {"scenario_id": name, "tags": ["Search"]}
        del file["orchard"]
        rows.append(
            {"id": f"row {name}", "scenario_id": name, "split": "validation", "data": json.dumps(file)}
        )
    return rows


def write_parquet(path, rows):
    path.parent.mkdir(exist_ok=True, parents=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    return path


@pytest.mark.parametrize(("name", "save"), [("rows.jsonl", write_rows), ("rows.parquet", write_parquet)])
def test_data_set_rows(tmp_path, name, save):
    env = gym.make(ENV, taskset=save(tmp_path / name, data_set_rows("a", "b")), split="dev")
    first, second = og.get_tasks(env)
    assert [(task.id, list(task.tags)) for task in (first, second)] == [("a", ["search"]), ("b", ["search"])]
    assert first._plan.scenario.apps["Emails"].state is second._plan.scenario.apps["Emails"].state
    assert played(env)[-1][-1] == 1.0
    assert "Calendar__edit_calendar_event" not in json.dumps(og.get_tools(env))
    for data, problem in (("{", "data: not valid JSON"), ("[]", "data: must be a scenario")):
        with pytest.raises(og.InputError, match=f"(line|row) 2: {problem}"):
            gym.make(ENV, taskset=save(tmp_path / name, [*data_set_rows("a"), {"data": data}]))


LOAD_EACH = """
import sys, gymnasium, orchard_gym as og
for source in sys.argv[1:]:
    try:
        env = gymnasium.make("Orchard/Claw-v0", taskset=source, split="all")
        print(*(task.id for task in og.get_tasks(env)))
    except og.InputError as error:
        print(error)
"""


def test_a_hugging_face_data_set_with_configs(tmp_path):
    folder, card = tmp_path / "a:b" / "gaia", "---\nconfigs:\n"
    for config, names in {"execution": "ab", "search": "c"}.items():
        write_parquet(folder / config / "validation-0.parquet", data_set_rows(*names))
        card += f"- config_name: {config}\n  data_files:\n  - split: validation\n    path: {config}/*\n"
    (folder / "README.md").write_text(card + "---\n")
    variables = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    variables |= {"HF_HOME": str(tmp_path / "home"), "HF_HUB_OFFLINE": "1", "ORCHARD_OFFLINE": "1"}
    sources = [f"hf:{folder}{config}" for config in (":execution", ":search", "", ":serch")]
    done = subprocess.run(
        [sys.executable, "-c", LOAD_EACH, *sources], env=variables, capture_output=True, text=True
    )
    advice = f"Write hf:{folder}:CONFIG with one of execution, search."
    assert done.stdout.splitlines() == [
        "a b",
        "c",
        f"hf:{folder} has several configs. {advice}",
        f"hf:{folder} has no config 'serch'. {advice}",
    ], done.stderr


def changed(place, value):
    """The small scenario, with a value at a place such as `events.1.dependencies` or `Emails.user_email`."""
    file = scenario()
    *path, last = (int(key) if key.isdigit() else key for key in place.split("."))
    parts = file | {app["name"]: app["app_state"] for app in file["apps"]} if path else file
    functools.reduce(operator.getitem, path, parts)[last] = value
    return file


def extra(kind, tool, orchard=None, after="ask", **arguments):
    return scenario(event("x", kind, tool, [after], **arguments) | {"orchard": orchard})


def arguments(*triples):
    written = [dict(zip(("name", "value", "value_type"), triple, strict=True)) for triple in triples]
    return changed("events.1.action.args", written)


FILE = {"name": "a", "type": "file"}
MALFORMED = {
    "event ask: its dependencies form a cycle: ask → answer → ask": changed(
        "events.0.dependencies", ["answer"]
    ),
    "event answer: there is no event 'asc'": changed("events.1.dependencies", ["asc"]),
    "event ask: two events have this id": changed("events.1.event_id", "ask"),
    "events.1.event_type: Input should be 'USER', ": changed("events.1.event_type", "ORACLE"),
    "events.1.event_relative_time: Input should be greater": changed("events.1.event_relative_time", -1),
    "event x: 'dependancies' is not a field. Did you mean 'dependencies'?": scenario(
        {"event_id": "x", "event_type": "STOP", "dependancies": ["answer"]}
    ),
    "metadata.definition: 'duraton' is not a field": changed("metadata.definition.duraton", 60),
    "event x: there is no app 'Mail'": extra("ENV", "Mail__send_email"),
    "event x: Emails has no function 'send'": extra("ENV", "Emails__send"),
    "event x: Files__rm has no argument 'file'": extra("AGENT", "Files__rm", file="a"),
    "event x: Files__ls has no argument 'file'": extra("VALIDATION", "Files__ls", {"never": True}, file="a"),
    "event x: Bad arguments for Files__ls: detail": extra("CONDITION", "Files__ls", detail=3),
    "event x: Bad arguments for Files__rm: path: Field required": extra("AGENT", "Files__rm"),
    "event x: /a does not exist": extra("AGENT", "Files__rm", path="a"),
    "event x: there is no event 'made'": extra("AGENT", "Files__rm", path="{{made}}"),
    "event x: {{ask.path}} refers to a result that does not exist": extra(
        "AGENT", "Files__rm", path="{{ask.path}}"
    ),
    "event x: Cabs__end_ride belongs to the world": extra("AGENT", "Cabs__end_ride"),
    "event x: a condition must call a read": extra("CONDITION", "Files__rm", path="Documents"),
    "event x: its turn already ends with the message answer": extra("AGENT", ANSWER),
    "event x: orchard: fact: Extra inputs": extra("AGENT", "Files__ls", {"fact": {}}),
    "event x: it has facts for 'text'": extra("AGENT", "Files__ls", {"facts": {"text": {"must": ["a"]}}}),
    "event x: orchard.reads: the agent has no tool 'ls'": extra(
        "AGENT", "Files__ls", {"reads": [{"name": "ls"}]}
    ),
    "event answer: the argument content is no list: '[1,'": arguments(("content", "[1,", "list")),
    "event answer: the key 'content' is given twice": arguments(
        ("content", "a", "str"), ("content", "b", "str")
    ),
    "event gate2: no message to the user ends the turn before": scenario(gate(2)),
    "It has no oracle event": changed("events", scenario()["events"][:1]),
    "It has no message from the user": changed("events", [event("answer", "AGENT", ANSWER)]),
    "app Contacts: there is no app class 'Rolodex'": changed("apps.2.class_name", "Rolodex"),
    "app Emails: two apps have this name": changed("apps.2.name", "Emails"),
    "app Contacts: app_state: contacts.bo.age: Input should be": changed("Contacts.contacts.bo.age", "old"),
    "app Contacts: app_state: contacts: the record under 'bo' has the contact_id 'b'": changed(
        "Contacts.contacts.bo.contact_id", "b"
    ),
    "app Emails: app_state: folders: 'SPAM' is not one of": changed(
        "Emails.folders.SPAM", {"folder_name": "SPAM"}
    ),
    "app Calendar: app_state: events.gym.end_datetime": changed(
        "Calendar.events.gym.end_datetime", START * 1000
    ),
    "app RentAFlat: app_state: saved_apartments: there is no apartment 'x'": changed(
        "RentAFlat.saved_apartments", ["x"]
    ),
    "app Files: app_state: files: 'a/b' in / is not a name": changed(
        "Files.files.children", [FILE | {"name": "a/b"}]
    ),
    "app Files: app_state: files: /a is there twice": changed("Files.files.children", [FILE, FILE]),
    "app Files: app_state: files: /a is a file, but has": changed(
        "Files.files.children", [FILE | {"children": [FILE]}]
    ),
    "orchard.version is 2, but this release reads 1. Upgrade": {"orchard": {"version": 2}, "scenes": []},
    "orchard.rule: Extra inputs": changed("orchard.rule", "gaia2"),
    "version: Input should be 'are_simulation_v1'": changed("version", "are_simulation_v2"),
}


@pytest.mark.parametrize("message", MALFORMED)
def test_a_malformed_scenario_is_refused_with_its_place(tmp_path, message):
    path = write_rows(
        tmp_path / "two.jsonl", [changed("metadata.definition.scenario_id", "sound"), MALFORMED[message]]
    )
    with pytest.raises(og.InputError) as refusal:
        gym.make(ENV, taskset=path)
    assert f"{path}, line 2: {message}" in str(refusal.value)


def test_a_wrong_value_anywhere_is_refused_or_playable(tmp_path):
    sound = json.loads(VERSION_1)
    for *path, last in places_in(sound):
        for value in (None, "", "x", -1, float("nan"), [], [{}], {}):
            file = copy.deepcopy(sound)
            functools.reduce(operator.getitem, path, file)[last] = value
            try:
                env = gym.make(ENV, taskset=write(tmp_path / "s.json", file))
            except og.InputError as error:
                assert "s.json, line 1: " in str(error)
            else:
                assert not any(" failed with " in text for text, *_ in played(env)[3:]), (path, last, value)


SLIPS = {
    "events.1": {
        "event_relative_time": ["relative_time", "event_relative_seconds", "relativeTime", "delay_s"],
        "event_time": ["time", "at"],
        "event_time_comparator": ["comparator", "time_comparison"],
        "orchard.facts": ["facts", "must_not"],
        "orchard.never": ["never"],
        "orchard.timeout": ["timeout"],
        "action.args": ["args"],
    },
    "events.0": {"dependencies": ["dependency", "depends", "depends_on", "dependsOn", "deps", "after"]},
    "events.1.action": {"$.events[].orchard": ["orchard"], "$.events[].dependencies": ["dependencies"]},
    "metadata.definition": {"duration": ["time_limit", "duration_seconds"], "$.orchard.rules": ["rules"]},
    "metadata": {"$.metadata.definition.duration": ["duration"]},
    "": {"metadata.definition.duration": ["duration"], "orchard.rules": ["rules"]},
    "apps.0": {"app_state": ["state", "initial_state"]},
}


@pytest.mark.parametrize("unset", ["absent", "null"])
@pytest.mark.parametrize(
    ("place", "meant", "name"),
    [(place, meant, name) for place in SLIPS for meant, names in SLIPS[place].items() for name in names],
)
def test_a_check_under_another_name_or_in_another_place_is_refused(tmp_path, place, meant, name, unset):
    file = changed(f"{place}.{name}".lstrip("."), 120)
    path = [int(key) if key.isdigit() else key for key in place.split(".") if key]
    part = functools.reduce(operator.getitem, path, file)
    part.pop(meant, None)
    if unset == "null" and "." not in meant:  # as in a saved file
        part[meant] = [] if meant == "dependencies" else None
    with pytest.raises(og.InputError) as refusal:
        gym.make(ENV, taskset=write_rows(tmp_path / "slip.jsonl", [file]))
    assert f"{name!r} is not a field. Did you mean {meant!r}?" in str(refusal.value)


def test_harmless_keys_and_those_of_are_are_ignored_everywhere(tmp_path):
    names = """notes comment author source description id name title date created_at dependency_note time_zone
        metadata world_logs completed_events context augmentation time_increment_in_seconds run_number config
        has_exception exception_type hf_metadata operation_type action_id 备注""".split()  # noqa: SIM905
    file = scenario()
    events = file["events"]
    parts = [file, file["metadata"], file["metadata"]["definition"], *file["apps"], *events]
    for part in parts + [each["action"] for each in events]:
        part |= {name: "x" for name in names if name not in part}
    plain, annotated = (
        gym.make(ENV, taskset=write_rows(tmp_path / "a.jsonl", [each])) for each in (scenario(), file)
    )
    assert played(annotated) == played(plain)


def test_one_app_class_needs_no_list(tmp_path):
    class Pantry(App):
        """Holds nothing."""

    file = scenario()
    file["apps"].append({"name": "Pantry"})
    env = gym.make(ENV, taskset=write_rows(tmp_path / "a.jsonl", [file]), apps=Pantry)
    assert og.get_tasks(env)[0]._plan.scenario.apps["Pantry"][0] is Pantry
    with pytest.raises(og.InputError, match="apps must hold subclasses of App"):
        gym.make(ENV, apps=dict)
