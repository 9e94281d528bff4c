import pytest

import orchard_gym as og
from orchard_gym.training.trl import ChatFormat, play
from tests.helpers import Screen
from tests.traces.exports.runs import PICTURE, exported, faulted, harness, lost, said, won
from tests.training.language_models import SMOLLM, logprobs_of, tiny_model, tokenizer_of


def sampled(prompt, ids, **fields):
    usage = {"prompt_tokens": len(prompt), "completion_tokens": len(ids)}
    logprobs = [-each / 10 for each in ids]
    return {"prompt_token_ids": prompt, "token_ids": ids, "logprobs": logprobs} | usage | fields


def with_ids(trace, second=None):
    trace.steps[0].model, trace.steps[1].model = sampled([1, 2], [3]), second or sampled([1, 2, 3, 4], [5, 6])
    return trace


def trained(row):
    return [token for token, is_trained in zip(row["token_ids"], row["mask"], strict=True) if is_trained]


def test_a_sample_has_the_fields_of_prime_rls(tmp_path):
    agent = {"name": "react", "model_args": {"temperature": 0.7}}
    traces = [with_ids(make(agent=agent, repeat=number)) for number, make in enumerate([won, lost, faulted])]
    other = with_ids(won(agent=agent, task_id="count/3"))
    rows, report = exported(tmp_path, "tokens", [*traces, other])
    assert rows[0] == {
        **{"version": 1, "task_id": "count/2", "repeat": 0, "reward": 1, "role": ""},
        "env_name": "tests.helpers:Counter",
        "token_ids": [1, 2, 3, 4, 5, 6],
        "mask": [False, False, True, False, True, True],
        "logprobs": [0, 0, -0.3, 0, -0.5, -0.6],
        "temperatures": [0.7] * 6,
        "advantages": [0, 0, 0.5, 0, 0.5, 0.5],
    }
    assert [row["advantages"][-1] for row in rows] == [0.5, -0.5, 0]
    assert (report["left_out"], report["notes"]) == ({"fault": 1}, [])
    [row], _ = exported(tmp_path, "tokens", traces, "--episodes", "successes", "--temperature", 2)
    assert (row["advantages"][-1], row["temperatures"][-1]) == (0.5, 2)


def test_a_prompt_that_does_not_continue_starts_a_sample(tmp_path):
    rows, report = exported(tmp_path, "tokens", [with_ids(won(), sampled([1, 2, 9, 4], [5]))])
    assert [(row["token_ids"], trained(row)) for row in rows] == [([1, 2, 3], [3]), ([1, 2, 9, 4, 5], [5])]
    assert "temperature" in report["notes"][0] and "Every advantage is 0" in report["notes"][1]


@pytest.mark.parametrize(
    "wrong",
    [
        {"logprobs": [-1.0]},
        {"logprobs": [-1.0, float("nan")]},
        {"completion_tokens": 3},
        {"prompt_tokens": 5},
        {"token_ids": [5, None]},
    ],
)
def test_a_reply_that_disagrees_with_itself_is_refused(tmp_path, wrong):
    [row], report = exported(tmp_path, "tokens", [with_ids(won(), sampled([1, 2, 3, 4], [5, 6], **wrong))])
    assert (row["token_ids"], report["replies_left_out"]) == ([1, 2, 3], {"tokens_disagree": 1})


def test_branches_train_a_shared_reply_once(tmp_path):
    first = [said("user", "Go."), said("assistant", "A")]
    trace = harness(
        [*first, sampled([1], [2])],
        [*first, said("user", "B"), said("assistant", "C"), sampled([1, 2, 3], [4])],
        [*first, said("user", "D"), said("assistant", "E"), sampled([1, 2, 5], [6], added_token_ids=[5])],
        [*first, said("user", [PICTURE]), said("assistant", "F"), sampled([1, 2, 7], [8])],
        [*first, said("user", "G"), said("assistant", "H"), sampled([1, 2, 9], [10])],
    )
    del trace.requests[2].model["prompt_token_ids"]
    trace.requests[2].extends, trace.requests[4].is_delivered = 0, False
    rows, report = exported(tmp_path, "tokens", [trace])
    assert [(row["token_ids"], trained(row)) for row in rows] == [([1, 2, 3, 4], [2, 4]), ([1, 2, 5, 6], [6])]
    assert report["replies_left_out"] == {"images": 1}


def test_a_local_models_logprobs_are_those_of_its_sample(tmp_path):
    model, chat = tiny_model(), ChatFormat(tokenizer_of(SMOLLM), tool_listing="brief")
    traces = play(model, chat, Screen, ["count/2"], max_turn_tokens=4, env_kwargs={"max_steps": 3})
    [row], _ = exported(tmp_path, "tokens", traces)
    expected = [0, *logprobs_of(model, row["token_ids"][:1], row["token_ids"][1:])]
    assert sum(row["mask"]) == 12
    masked = [logprob * kept for logprob, kept in zip(expected, row["mask"], strict=True)]
    assert row["logprobs"] == pytest.approx(masked, abs=1e-3)


def test_the_replys_ids_alone_are_not_enough(tmp_path):
    trace = won()
    trace.steps[0].model = {"token_ids": [3], "logprobs": [-1.0]}
    with pytest.raises(og.InputError, match="Ask the server for the prompt's ids"):
        exported(tmp_path, "tokens", [trace])
