import importlib
import json

import pytest

import orchard_gym as og
from tests.helpers import Screen, add
from tests.infra.scripted_model import says
from tests.traces.exports import runs
from tests.traces.exports.runs import (
    PICTURE,
    PNG,
    asks,
    branching,
    export,
    faulted,
    harness,
    lost,
    said,
    save,
)
from tests.training.plays import SUBMIT, play

pytestmark = pytest.mark.index


@pytest.fixture(scope="module")
def validator(tmp_path_factory):
    """Harbor wants Python 3.12, but its models and its validator run on 3.11."""
    with runs.installed("harbor==0.26.0", tmp_path_factory.mktemp("harbor")):
        yield importlib.import_module("harbor.utils.trajectory_validator").TrajectoryValidator()


@pytest.fixture
def validated(validator, tmp_path):
    def trajectories(*traces):
        export(save(tmp_path / "run", *traces), "atif", tmp_path / "out")
        files = sorted((tmp_path / "out").glob("*.json"))
        for file in files:
            assert validator.validate(file), validator.errors
        return [json.loads(file.read_text()) for file in files]

    return trajectories


def test_reacts_episode_with_images_and_metrics(validated, validator, scripted_model, tmp_path):
    logprobs = {"content": [{"id": 5, "logprob": -1.5}]}
    scripted_model.replies = [says("So.", [("add", '{"amount": 2}')], logprobs=logprobs), says(SUBMIT)]
    trace = play(Screen(), "react", model="m", base_url=scripted_model.url, model_args={"input_price": 1e4})
    [document] = validated(trace)
    _, task, first, screen, *_ = document["steps"]
    assert [call["arguments"] for call in first["tool_calls"]] == [{"amount": 2}]
    assert first["observation"] == {"results": [{"source_call_id": "id-add-0", "content": "2"}]}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "cost_usd": 1}
    assert first["metrics"] == usage | {"completion_token_ids": [5], "logprobs": [-1.5]}
    totals = {f"total_{name}": 2 * value for name, value in usage.items()}
    assert document["final_metrics"] == totals | {"total_steps": 6}
    assert (document["agent"]["model_name"], document["extra"]["reward"]) == ("m", 1)
    for step, name in ((task, trace.start.image), (screen, trace.steps[0].image)):
        assert (tmp_path / "out" / step["message"][-1]["source"]["path"]).read_bytes() == trace.png(name)
    (tmp_path / "out" / trace.start.image).unlink()
    assert not validator.validate(tmp_path / "out" / "count-2.0.json")


def test_each_episode_but_a_fault_has_a_file_of_its_own(validated):
    broken = harness([said("user", "\ud800"), asks("a", "{broken"), {}], task_id="../../x")
    documents = validated(lost(), lost(task_id="COUNT 2"), faulted(), broken, play(Screen(), [add("?"), "?"]))
    names = {document["trajectory_id"] for document in documents}
    assert names == {"count-2.0", "COUNT-2.0.2", "count-2.0.3", "x.0"}
    assert documents[-1]["steps"][1]["tool_calls"][0]["extra"] == {"raw_arguments": "{broken"}


def test_a_harnesses_other_branches_are_sub_agents(validated, tmp_path):
    [root] = validated(branching([PICTURE]))
    documents = [root, *root["subagent_trajectories"]]
    replies = [
        [
            (step["message"], "is_copied_context" in step)
            for step in each["steps"]
            if step["source"] == "agent"
        ]
        for each in documents
    ]
    assert replies == [
        [("SHOWN", True), ("", False), ("SECOND", False)],
        [("HELPER", False)],
        [("SHOWN", True), ("", True), ("REWRITTEN", False)],
    ]
    result, reference = root["steps"][4]["observation"]["results"]
    assert (tmp_path / "out" / result["content"][1]["source"]["path"]).read_bytes() == PNG
    assert reference == {"subagent_trajectory_ref": [{"trajectory_id": documents[1]["trajectory_id"]}]}
    assert [each["final_metrics"]["total_cost_usd"] for each in documents] == [2, 0.5, 0.5]


def test_a_teams_other_roles_are_sub_agents(validated):
    [trace] = og.collect("Orchard/Claw-A2A-v0", "oracle", ["clear-a-day/1"], roles={"calendar": "rules"})
    [root] = validated(trace)
    acted = [
        each["agent"]["extra"]["role"]
        for each in [root, *root["subagent_trajectories"]]
        for step in each["steps"]
        if step["source"] == "agent"
    ]
    assert sorted(acted) == sorted(step.role for step in trace.steps) and "calendar" in acted
