import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orchard_gym as og
from orchard_gym.core.parsing import parse_action
from orchard_gym.training import sft_rows
from tests.helpers import Counter, Screen, add
from tests.infra.scripted_model import history_problem, says
from tests.training.plays import GUI_TASK, SUBMIT, play, weights

TAGGED = f"<tool_call>{add(2)}</tool_call>"


def build(*traces, **options):
    """The rows, and the causes for what was left out."""
    skipped = []
    rows = list(sft_rows(traces, on_skip=lambda trace, cause: skipped.append(cause), **options))
    for row in rows:
        assert not history_problem(row["messages"][:-1]) and row["messages"][-1]["weight"] == 1
        assert all(("weight" in message) == (message["role"] == "assistant") for message in row["messages"])
        json.dumps(row, ensure_ascii=False).encode()
    return rows, skipped


def unweighted(row):
    return [{key: value for key, value in each.items() if key != "weight"} for each in row["messages"]]


def image_count(row):
    return json.dumps(row).count("data:image/png")


def test_a_success_trains_every_action():
    trace = play(Counter(), [add(2), SUBMIT])
    [row], _ = build(trace)

    def asks(id, name, arguments):
        call = {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        return {"role": "assistant", "content": "", "tool_calls": [call], "weight": 1}

    assert row == {
        "messages": [
            {"role": "system", "content": Counter.system_prompt},
            {"role": "user", "content": "Count to 2."},
            asks("call_0_0", "add", '{"amount": 2}'),
            {"role": "tool", "tool_call_id": "call_0_0", "content": "2"},
            asks("call_1_0", "submit", "{}"),
        ],
        "tools": trace.tools,
    }
    row["tools"].clear()
    assert trace.tools


def test_a_failure_trains_its_rises_and_a_fault_nothing():
    lost = play(Counter(), [add(0), add(1), add(0), add(1), add(9), SUBMIT])
    fault = play(Counter(), [add(2), og.call("fail", how="fault")])
    [row], skipped = build(lost, fault, values=lambda trace: [0.1, 0.1, 0.15, 0.15, 0.9, 0, 0])
    assert (weights(row), skipped) == ([0, 1, 0, 1], ["fault"])
    assert build(lost) == build(lost, values=lambda trace: None) == ([], ["no_values"])
    assert build(lost, values=lambda trace: [0] * 7) == ([], ["no_credit"])
    assert build(lost, values=lambda trace: [0, 0.1, 0, 0, 0, 0, 0], threshold=0.2) == ([], ["no_credit"])
    with pytest.raises(og.InputError, match="needs 7 values"):
        build(lost, values=lambda trace: [0] * 6)


def test_finishing_is_no_message():
    [row], skipped = build(play(Counter(), [add(2)]), play(Counter(), []))
    assert (weights(row), skipped) == ([1], ["no_actions"])


@pytest.mark.parametrize(
    "bad",
    [
        "Hello \ud800",
        "<tool_call>{broken</tool_call>",
        og.call("subtract", amount=1),
        og.call("no such name!"),
        og.call("add", amount="many"),
        json.dumps(says(None, [("add", "{broken"), ("roll", "{}")])[1]["choices"][0]["message"]),
        f"[{', '.join([og.call('roll')] * 513)}]",
    ],
    ids=range(7),
)
def test_a_malformed_action_is_never_trained(bad):
    trace = play(Counter(), [bad, add(2), SUBMIT])
    assert build(trace) == ([], ["malformed"])
    for form in ("native", "text"):
        [row], _ = build(trace, malformed="mask", tool_calls=form)
        assert weights(row) == [0, 1, 1] and "Error" in json.dumps(row)
    late = play(Counter(), [add(1), bad, SUBMIT])
    assert weights(build(late, values=lambda trace: [0, 1, 0, 0])[0][0]) == [1]


@pytest.mark.parametrize(
    ("action", "prose"),
    [
        (f"First this.\n{TAGGED}\nThen more.", "First this.\nThen more."),
        (f"<think>Not <tool_call>{add(7)}</tool_call></think>{TAGGED}", None),
        (f"<think>Or {TAGGED}?</think>{TAGGED}", None),
        (f"Opened by the template.</think>\n{TAGGED}", "Opened by the template.</think>"),
        (f"Here:\n```json\n{add(2)}\n```\nDone.", "Here:\nDone."),
        ("<tool_call><function=add><parameter=amount>2</parameter></function></tool_call>", ""),
        (json.dumps({"role": "assistant", "content": f"So. {TAGGED}"}), "So."),
    ],
)
def test_calls_in_text_become_native_and_keep_their_thinking(action, prose):
    [row], _ = build(play(Counter(), [action, SUBMIT]))
    reply, result = row["messages"][2:4]
    assert reply["content"] == (action.removesuffix(TAGGED) if prose is None else prose)
    assert [call["function"]["name"] for call in reply["tool_calls"]] == ["add"]
    assert (result["role"], result["content"]) == ("tool", "2")


PIECES = ["<think>", "</think>", "<tool_call>", "</tool_call>", "```json\n", "\n```\n", add(1), TAGGED, "é "]
texts = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


@given(texts, texts, st.sampled_from(["{}", "<tool_call>{}</tool_call>", "\n```json\n{}\n```\n"]), texts)
def test_a_rows_action_makes_the_calls_that_were_made(before, argument, form, after):
    action = before + form.format(og.call("echo", text=argument)) + after
    trace = play(Counter(), [action, SUBMIT])
    for form in ("native", "text"):
        [row], _ = build(
            trace, values=lambda trace: [0, 0, 1][: len(trace.steps) + 1], malformed="mask", tool_calls=form
        )
        reply = row["messages"][2]
        again = json.dumps(reply) if "tool_calls" in reply else reply["content"]
        assert parse_action(again).calls == parse_action(action).calls


@pytest.mark.parametrize("form", ["native", "text"])
def test_each_action_has_the_context_that_react_gave_the_model(form, scripted_model):
    calls = [
        [("add", '{"amount": 1}'), ("roll", "{}")],
        [("add", '{"amount": 0}')],
        [("add", '{"amount": 1}')],
    ]
    calls.append([("submit", "{}")])
    tags = [
        "".join(f'<tool_call>{{"name": "{n}", "arguments": {a}}}</tool_call>' for n, a in each)
        for each in calls
    ]
    scripted_model.replies = (
        [says("Hm.", each) for each in calls] if form == "native" else list(map(says, tags))
    )
    options = {"tool_calls": form, "max_images": 2}
    trace = play(Screen(), "react", model="m", base_url=scripted_model.url, model_args=options)
    rows, _ = build(trace, **options)
    assert list(map(weights, rows)) == [[1, 1], [0, 0, 1], [0, 0, 0, 1]]
    for row, request in zip(rows, scripted_model.requests[1:], strict=True):
        assert (unweighted(row)[:-1], row["tools"]) == (request["messages"], request.get("tools", []))
    assert [image_count(build(trace, max_images=count)[0][0]) for count in (None, np.int64(0))] == [4, 0]


def test_screenshots_come_from_a_runs_folder(tmp_path):
    og.evaluate(Screen(task_id="count/2"), "oracle", out=tmp_path)
    [row], _ = build(*og.read_traces(tmp_path))
    assert image_count(row) == 3


def test_long_rows_are_dropped():
    short = play(Counter(), [add(2), SUBMIT])
    long = play(Counter(), [og.call("echo", text="word ", times=6000)] * 8 + [add(2), SUBMIT])
    rows, skipped = build(short, long)
    assert (len(rows), skipped) == (1, ["too_long"])
    assert len(build(long, max_tokens=None)[0]) == 1
    assert build(short, max_tokens=4, count_tokens=lambda row: len(row["messages"])) == ([], ["too_long"])


def test_a_message_to_the_user_stays_text():
    trace = play("claw", ["I cannot."], "clear-a-day/1")
    [row], _ = build(trace, values=lambda trace: [0, 1])
    assert row["messages"][-1] == {"role": "assistant", "content": "I cannot.", "weight": 1}


def test_what_is_for_people_reaches_no_row():
    trace = play("claw", "oracle", "clear-a-day/1", "heavy")
    observations = [trace.start, *trace.steps]
    assert any(seen.info["noise"] for seen in observations)
    [row], _ = build(trace)
    assert {call["function"]["name"] for each in row["messages"] for call in each.get("tool_calls", ())} <= {
        tool["function"]["name"] for tool in row["tools"]
    }
    trace.reason = "secret"
    for seen in observations:
        seen.info |= {"noise": [{"detail": "secret"}], "reason": "secret"}
    assert build(trace)[0] == [row]


def test_each_role_of_a_team_gets_its_own_view():
    trace = play("Orchard/Claw-A2A-v0", "oracle", "clear-a-day/1")
    rows, _ = build(trace)
    acting = [role for role in trace.roles if any(step.role == role for step in trace.steps)]
    assert len(rows) == len(acting) > 1
    for role, row in zip(acting, rows, strict=True):
        assert (row["messages"][0]["content"], row["tools"]) == tuple(trace.roles[role].values())[:2]
        assert weights(row) == [1] * sum(step.role == role for step in trace.steps)
        assert "Not run." not in json.dumps(row)
        assert (trace.start.messages[0]["content"] in row["messages"][1]["content"]) == (role == "main")
    assert build(trace, roles=["main"])[0] == rows[:1]
    partners = dict.fromkeys(acting[1:], "rules")
    assert len(build(play("Orchard/Claw-A2A-v0", "oracle", "clear-a-day/1", roles=partners))[0]) == 1


def test_a_role_may_be_absent_but_not_misspelt():
    trace = play("Orchard/Claw-A2A-v0", "oracle", "clear-a-day/1", ratio=0)
    assert list(trace.roles) == ["main"] and len(build(trace, roles=["main", "calendar"])[0]) == 1
    with pytest.raises(og.InputError, match="no role 'mian'"):
        build(trace, roles=["mian"])


def test_a_guide_gets_no_screenshots():
    [trace] = og.collect("Orchard/GUI-Guide-v0", "oracle", [GUI_TASK])
    guide, operator = build(trace)[0]
    assert image_count(guide) == 0 and image_count(operator) == len(weights(operator))


def test_an_action_format_keeps_its_own_calls():
    drag = {"action": "left_click_drag", "start_coordinate": [5, 5], "coordinate": [9, 9]}
    typing = {"action": "type", "text": "a"}
    native = says(None, [("computer", json.dumps(drag))])[1]["choices"][0]["message"]
    block = {"type": "tool_use", "id": "t", "name": "computer", "input": typing}
    actions = [json.dumps(native), json.dumps({"role": "assistant", "content": [block]}), "Done."]
    trace = play("gui", actions, GUI_TASK, action_format="anthropic")
    [row], _ = build(trace, values=lambda trace: [0, 0.1, 0.2, 0.3])
    first, *others = (message for message in row["messages"] if message["role"] == "assistant")
    assert first["tool_calls"] == native["tool_calls"] and "Not run." not in json.dumps(row)
    assert [message["content"] for message in others] == actions[1:]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"traces": "runs/first"}, "og.read_traces"),
        ({"traces": [{"steps": []}]}, "Expected an og.Trace"),
        ({"values": [0, 1]}, "values must be a function"),
        ({"tool_calls": "xml"}, "native or text"),
        ({"malformed": "keep"}, "drop or mask"),
        ({"max_images": -1}, "max_images"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"roles": "main"}, "roles must be a list"),
    ],
)
def test_bad_input_is_named(options, error):
    with pytest.raises(og.InputError, match=error):
        list(sft_rows(**{"traces": []} | options))
