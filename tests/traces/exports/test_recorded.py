import json
import shlex
import sys
from pathlib import Path

import orchard_gym as og
from tests.helpers import Counter, read_rows
from tests.infra.scripted_model import says
from tests.traces.exports.runs import export


def sampled(prompt, token, *reply):
    status, body = says(*reply, token_ids=[token], logprobs={"content": [{"logprob": -0.5}]})
    usage = {"prompt_tokens": len(prompt), "completion_tokens": 1}
    return status, body | {"prompt_token_ids": prompt, "usage": usage}


def test_a_recorded_harness_exports_each_reply_once(tmp_path, scripted_model):
    scripted_model.replies = [
        sampled([1], 2, "One.", [("add", '{"amount": 1}')]),
        sampled([7], 8, "Go on."),
        sampled([1, 2, 3], 4, "Two.", [("add", '{"amount": 1}')]),
        sampled([1, 2, 5], 6, "Done.", [("submit", "{}")]),
    ]
    command = shlex.join([sys.executable, str(Path(__file__).with_name("counting_harness.py"))])
    model = {"model": "m", "base_url": scripted_model.url, "model_args": {"temperature": 0.5}}
    summary = og.evaluate(Counter, f"cmd:{command}", task_id="count/2", out=tmp_path / "run", **model)
    assert summary["success_rate"] == 1
    for format in ("sft", "tokens", "atif"):
        export(tmp_path / "run", format, tmp_path / format)

    rows = read_rows(tmp_path / "sft")
    assert [
        [[each["content"] for each in row[name]] for name in ("prompt", "completion")] for row in rows
    ] == [
        [["Count to 2."], ["One.", "1", "Two."]],
        [["Any advice?"], ["Go on."]],
        [["Count to 2.", "One.", "The total is now 2."], ["Done."]],
    ]
    assert [json.loads(row["tools"]) for row in rows] == [
        scripted_model.requests[number].get("tools", []) for number in (0, 1, 3)
    ]
    assert [
        (row["token_ids"], row["mask"], row["temperatures"][0]) for row in read_rows(tmp_path / "tokens")
    ] == [
        ([1, 2, 3, 4], [False, True, False, True], 0.5),
        ([7, 8], [False, True], 0.5),
        ([1, 2, 5, 6], [False, False, False, True], 0.5),
    ]
    root = json.loads((tmp_path / "atif" / "count-2.0.json").read_text())
    assert (len(root["subagent_trajectories"]), root["final_metrics"]["total_prompt_tokens"]) == (2, 8)
