"""verifiers' own evaluator, in its own interpreter, with every address on loopback and no upload."""

import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import gymnasium as gym
import pytest
from tokenizers import Tokenizer, decoders, models

import orchard_gym as og
from orchard_gym.rollouts.episodes import episode_seed
from tests.infra.scripted_model import HANGS_UP, fails
from tests.infra.scripted_model import says as says_briefly

pytestmark = pytest.mark.verifiers

ROOT = Path(__file__).parents[2]
NOWHERE = "http://127.0.0.1:9"


def says(*arguments, **options):
    """verifiers wants every field of a completion."""
    status, body = says_briefly(*arguments, **options)
    about = {"id": "reply", "object": "chat.completion", "created": 0, "model": "scripted"}
    return status, body | about | {"usage": body["usage"] | {"total_tokens": 110}}


PRESS, SUBMIT = says(calls=[("press", "{}")]), says(calls=[("submit", "{}")])


@pytest.fixture
def start(tmp_path):
    if not os.environ.get("ORCHARD_TEST_VERIFIERS"):
        pytest.skip("ORCHARD_TEST_VERIFIERS is not set")
    program = Path(os.environ["ORCHARD_TEST_VERIFIERS"]).with_name("vf-eval")
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PRIME_")}
    variables |= {f"{kind}_proxy": NOWHERE for kind in ("http", "https", "all")}
    variables |= {"no_proxy": "127.0.0.1,localhost", "PYTHONPATH": str(ROOT), "HF_HUB_OFFLINE": "1"}
    variables |= {f"PRIME_{name}_URL": NOWHERE for name in ("API_BASE", "BASE", "INFERENCE", "TRACES")}
    variables |= {"PRIME_RUNS_MODE": "disabled"}

    def start(url, taskset, *flags, agent=None, model="scripted", client=None):
        config = {
            "model": model,
            "client": {"base_url": url, "api_key_var": "NO_KEY", **(client or {})},
            "env": {"taskset": {"id": "orchard-gym-verifiers", **taskset}, "agent": agent or {}},
            "run": {"name": "run"},
        }
        (tmp_path / "eval.json").write_text(json.dumps(config))
        command = [program, "@", "eval.json", "--no-push", "--no-rich", *flags]
        return subprocess.Popen(
            command, cwd=tmp_path, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    return start


@pytest.fixture
def evaluate(start, tmp_path):
    def evaluate(*arguments, **options):
        """The traces of each task."""
        with start(*arguments, **options) as process:
            printed = process.communicate()[0]
        assert process.returncode == 0, printed
        traces = {}
        for line in (tmp_path / "outputs/run/traces.jsonl").read_text().splitlines():
            (trace,) = (episode := json.loads(line))["traces"]
            assert episode["ok"] == trace["ok"] and trace["agent"]["runtime"]["type"] == "subprocess"
            traces.setdefault(trace["task"]["data"]["id"], []).append(trace)
        return traces

    return evaluate


def reward(trace):
    assert trace["ok"] and not trace["errors"], trace["errors"]
    return trace["rewards"]["env_reward"]["score"]


def error(trace):
    assert not trace["ok"] and not any(trace["rewards"].values())
    return trace["errors"][-1]["message"]


def turn_of(request):
    return sum(message["role"] == "assistant" for message in request["messages"])


@pytest.mark.parametrize(
    ("name", "noise", "closing"),
    [
        ("Claw", "drift", says("Done.")),
        ("SWE", None, SUBMIT),
        ("GUI", None, says(calls=[("done", '{"response": "Done."}')])),
    ],
    ids=["claw", "swe", "gui"],
)
def test_the_oracle_earns_1_and_doing_nothing_0(evaluate, scripted_model, name, noise, closing):
    env, script = gym.make(f"Orchard/{name}-v0", split="test"), []
    with og.wrappers.ApiDrift(env) if noise else env as env:
        task_id = og.get_tasks(env).ids[0]
        _, info = env.reset(seed=episode_seed(5, task_id, 0), options={"task_id": task_id})
        prompt, tools = og.get_system_prompt(env), og.get_tools(env)
        while "is_success" not in info:
            call = json.loads(action := og.oracle_action(env))
            script.append(says(calls=[(call["name"], json.dumps(call["arguments"]))]))
            info = env.step(action)[4]
    scripted_model.replies = [*script, *[closing] * 3]

    taskset = {"env": name.lower(), "split": "test", "seed": 5, "noise": noise}
    solved, idle = evaluate(scripted_model.url, taskset, "-n", "1", "-r", "2", "-c", "1")[task_id]
    assert (reward(solved), reward(idle)) == (1, 0) and solved["metrics"]["is_success"] == 1
    first = scripted_model.requests[0]
    assert (first["messages"][0]["content"], first["tools"]) == (prompt, tools)
    assert ("data:image/png" in json.dumps(first["messages"])) == (name == "GUI")
    # One chain, and so one training sample.
    parents = [node.get("parent") for node in solved["nodes"]]
    assert parents == [None, *range(len(parents) - 1)]


def buttons(folder, *names):
    rows = [{"id": name, "prompt": name, "data": {"log": str(folder / "log")}} for name in names]
    (folder / "tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return {"env": "tests.training.button:Button", "args": {"taskset": str(folder / "tasks.jsonl")}}


def logged(folder, what):
    lines = (folder / "log").read_text().splitlines() if (folder / "log").exists() else []
    return sorted(line.partition(" ")[2] for line in lines if line.startswith(what))


def test_the_policy_gets_a_verdict_and_the_infrastructure_an_error(evaluate, scripted_model, tmp_path):
    too_long = fails(400, "This model's maximum context length is 10 tokens.")
    verdicts = {
        "submits": [PRESS, SUBMIT],
        "babbles": [says("Hm.")] * 3,
        "stops": [PRESS, says(), says()],
        "slips": [says(calls=[("pre ss", '{"a')]), PRESS, SUBMIT],
        "is unreadable": [fails(400, "Failed to parse tool call"), PRESS, SUBMIT],
        "overflows": [PRESS, too_long],
        "is filtered": [PRESS, fails(400, "Invalid prompt: your prompt was flagged.")],
        "meets 1": [PRESS, SUBMIT],
        "meets 2": [PRESS, SUBMIT],
    }
    errors = {
        "setup breaks": ([], "setup_failed"),
        "press breaks": ([PRESS], "infrastructure: A staged outage"),
        "verify breaks": ([PRESS, PRESS, PRESS], "verifier_failed"),
        "model fails": ([PRESS, fails(400, "No such adapter")], "No such adapter"),
        "model is gone": ([PRESS, HANGS_UP], "disconnected"),
        "is aborted": ([PRESS, says("Half", finish_reason="abort")], "abort"),
        "too long at once": ([too_long], "maximum context length"),
    }
    scripts = verdicts | {name: script for name, (script, _) in errors.items()}
    scripted_model.replies = lambda request: scripts[request["messages"][1]["content"]][turn_of(request)]

    traces = evaluate(scripted_model.url, buttons(tmp_path, *scripts), agent={"max_turns": 3})
    assert {name: reward(traces[name][0]) for name in verdicts} == dict.fromkeys(verdicts, 0.75) | {
        "babbles": 0.25
    }
    assert [traces[name][0]["stop_condition"] for name in ("stops", "overflows")] == [
        "max_turns",
        "context_length",
    ]
    for name, (_, said) in errors.items():
        assert said in error(traces[name][0])
    assert traces["press breaks"][0]["info"]["orchard"]["fault"] == "infrastructure"
    assert logged(tmp_path, "closed") == sorted(scripts)


MARKS = ["<|im_start|>", "<|im_end|>", "<|endoftext|>"]
MARKS += [f"<{slash}{tag}>" for tag in ("think", "tool_call", "tool_response") for slash in ("", "/")]


def test_a_reply_that_is_aborted_in_training_is_no_reward_of_0(evaluate, scripted_model, tmp_path):
    letters = Tokenizer(models.BPE({chr(number): number for number in range(128)}, []))
    letters.decoder = decoders.Fuse()
    letters.add_tokens(MARKS)
    (tmp_path / "letters").mkdir()
    letters.save(str(tmp_path / "letters/tokenizer.json"))
    submit = '<tool_call>\n{"name": "submit", "arguments": {}}\n</tool_call><|im_end|>'
    endings = {"submits": "stop", "runs long": "length", "is aborted": "abort"}

    def generate(request):
        [ending] = [
            ending for name, ending in endings.items() if name in letters.decode(request["token_ids"])
        ]
        ids = letters.encode(submit if ending == "stop" else "Half").ids
        logprobs = {"content": [{"token": f"token_id:{each}", "logprob": -1.0} for each in ids]}
        return 200, {"choices": [{"token_ids": ids, "logprobs": logprobs, "finish_reason": ending}]}

    scripted_model.replies = generate
    client = {
        "type": "train",
        "renderer": {"name": "qwen3"},
        "renderer_model_name": str(tmp_path / "letters"),
    }
    traces = evaluate(scripted_model.url, buttons(tmp_path, *endings), agent={"max_turns": 2}, client=client)
    assert [reward(traces[name][0]) for name in ("submits", "runs long")] == [0.25, 0.25]
    assert "broke off" in error(traces["is aborted"][0])


def test_a_stage_that_runs_out_of_time_is_no_reward_of_0(evaluate, scripted_model, tmp_path):
    done = threading.Event()

    def reply(request):
        name, turn = request["messages"][1]["content"], turn_of(request)
        if (name, turn) in (("dawdles", 1), ("is never answered", 0)):
            done.wait(60)
            return HANGS_UP
        return PRESS if turn == 0 else fails(413, "Too large")

    scripted_model.replies = reply
    names = "dawdles", "is never answered", "setup hangs", "verify hangs"
    timeouts = {"timeout": {"setup": 4, "rollout": 4, "finalize": 2}}
    traces = evaluate(scripted_model.url, buttons(tmp_path, *names), agent=timeouts)
    done.set()
    assert reward(traces["dawdles"][0]) == 0.75
    assert "first reply" in error(traces["is never answered"][0])
    assert "first reply" in error(traces["setup hangs"][0])
    assert "no verdict" in error(traces["verify hangs"][0])
    assert logged(tmp_path, "closed") == sorted(names)


def test_an_interrupted_run_closes_its_envs(start, scripted_model, tmp_path):
    scripted_model.replies = [PRESS]
    with start(scripted_model.url, buttons(tmp_path, "press hangs")) as process:
        while not logged(tmp_path, "press"):
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert logged(tmp_path, "closed") == ["press hangs"]


@pytest.mark.model
def test_a_real_model_is_scored_by_the_env(evaluate, real_model, tmp_path):
    url, name = real_model["OPENAI_BASE_URL"], real_model["TEST_MODEL"]
    flags = "--sampling.max-tokens", "96", "--sampling.temperature", "0"
    task = "Press the button, with the press tool."
    (trace,) = evaluate(url, buttons(tmp_path, task), *flags, model=name, agent={"max_turns": 2})[task]
    assert logged(tmp_path, "press") and reward(trace) == 0.75
