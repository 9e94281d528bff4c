"""`cmd:` agents, wherever they run."""

import json
import os
import socket
import threading

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.rollouts.merging import merge
from orchard_gym.rollouts.replaying import replay_traces
from tests.helpers import Counter, Screen, cli, counter_tasks, pids_running, unique_sleep, wait_until
from tests.infra.scripted_model import fails, says
from tests.infra.served import KEY, Served

SECRET = "upstream-secret-0123456789"
anywhere = pytest.mark.parametrize("where", ["host", "sandbox"])


@pytest.fixture
def model(scripted_model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    monkeypatch.setenv("A_COPY", f"Bearer {SECRET}")
    scripted_model.options = {"model": "mine", "base_url": scripted_model.url}
    return scripted_model


def solution_of(env, task_id, seed):
    """The reference's calls."""
    with gym.make(env) as made:
        made.reset(seed=seed, options={"task_id": task_id})
        calls, over = [], False
        while not over:
            calls.append(json.loads(action := og.oracle_action(made)))
            over = any(made.step(action)[2:4])
    return calls


@anywhere
def test_a_harness_gets_the_prompt_the_tools_and_the_model_but_no_key(play, model, where):
    model.replies = [says("2"), says(f"The key is {SECRET}.")]
    code = """
        assert sys.stdin.read() == os.environ["ORCHARD_PROMPT"] == open(os.environ["ORCHARD_PROMPT_FILE"]).read()
        amount = chat(os.environ["ORCHARD_PROMPT"])["choices"][0]["message"]["content"]
        print(tool("add", amount=int(amount)), tool("add", amount="x"), chat("Key?"), dict(os.environ))
        print(tool("submit"), chat("More?"), tool("add", amount=1))"""
    trace = play(Counter, code, where, "count/2", {"temperature": 0.5, "input_price": 1}, **model.options)

    assert (trace.reward, trace.harness["exit_code"], trace.harness["where"]) == (1, 0, where)
    assert [json.loads(step.action)["name"] for step in trace.steps] == ["add", "add", "submit"]
    assert trace.steps[1].info["format_error"]
    assert [node.message["content"] for node in trace.nodes] == [
        "Count to 2.",
        "2",
        "Key?",
        "The key is [key].",
    ]
    assert [(request.step, request.model["cost"]) for request in trace.requests] == [(0, 1e-4), (2, 1e-4)]
    assert trace.requests[0].model["temperature"] == 0.5
    sent = [(each["model"], each["temperature"], each["authorization"]) for each in model.requests]
    assert sent == [("mine", 0.5, f"Bearer {SECRET}")] * 2
    output = trace.harness["output"]
    assert "The episode has ended" in output and output.count("The episode is over") == 2
    assert "A_COPY" not in output and "The total is" not in output and SECRET.encode() not in trace.to_line()
    assert replay_traces([trace], 1)["same"] == 1


@anywhere
def test_a_prompt_stays_text(play, where, tmp_path):
    prompt = f"'; touch {tmp_path}/ran; $(touch {tmp_path}/ran) \0 日本 " + "x" * 125_000
    tasks = og.Taskset([counter_tasks()[0].model_copy(update={"prompt": prompt})])
    code = "print(len(sys.stdin.buffer.read().decode()), os.environ['ORCHARD_PROMPT'][:9])"
    trace = play(Counter, code, where, taskset=tasks)
    assert trace.harness["output"] == f"{len(prompt)} '; touch" and not (tmp_path / "ran").exists()


@anywhere
@pytest.mark.parametrize(
    ("code", "replies", "reward", "fault"),
    [
        ("pass", [], 0, None),
        ("tool('add', amount=1)", [], 1, None),
        ("tool('add', amount=1); sys.exit(3)", [], 1, None),
        ("chat('a'); raise ValueError", [says("nonsense")], 0, None),
        ("chat('a'); chat('b'); sys.exit(1)", [says("a"), fails(400, "maximum context length")], 0, None),
        ("chat('a'); chat('a')", [fails(503, "busy"), says("a")], 0, None),
        ("import absent", [], 0, "agent_failed"),
        ("chat('a'); chat('b')", [says("a"), fails(503, "down")], 0, "model_failed"),
    ],
)
def test_who_is_to_blame_when_it_exits(play, model, where, code, replies, reward, fault):
    model.replies = list(replies)
    trace = play(Counter, code, where, "count/1", **model.options)
    assert (trace.reward, trace.fault) == (reward, fault)
    assert fault != "agent_failed" or "No module named 'absent'" in trace.reason


def test_a_model_that_never_answers_is_not_the_harnesss_fault(play):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/v1"
        assert play(Counter, "chat('a')", model_args={"time_limit": 4}, base_url=url).fault == "model_failed"
    assert play(Counter, "time.sleep(100)", model_args={"time_limit": 0.2}).fault == "agent_failed"


def test_a_refused_key_stops_the_run(play, model):
    model.replies = [fails(401, f"Bad key {SECRET}")]
    with pytest.raises(og.InputError, match="401") as raised:
        play(Counter, "chat('a')", **model.options)
    assert SECRET not in str(raised.value)


@pytest.mark.slow
@anywhere
def test_limits_hold_and_nothing_is_left_running(play, model, where):
    word, model.replies = unique_sleep(), lambda request: says("again")
    code = f"tool('add', amount=1); print('begun', flush=True); os.system('sleep {word} & sleep {word}')"
    trace = play(Counter, code, where, "count/1", {"time_limit": 5})
    assert (trace.reward, trace.harness["timed_out"], trace.harness["output"]) == (1, True, "begun")
    wait_until(lambda: not pids_running(word))

    trace = play(
        Counter, "while 'choices' in chat('a'): pass", where, None, {"max_requests": 3}, **model.options
    )
    assert (len(trace.requests), len(model.requests), trace.fault) == (3, 3, None)
    trace = play(Counter, "while True: tool('add', amount=0)", where, max_steps=4)
    assert (len(trace.steps), trace.steps[-1].truncated, trace.fault) == (4, True, None)


def test_leaving_a_collection_ends_its_harnesses():
    word = unique_sleep()
    with og.collect(Counter, f"cmd:sleep {word}", concurrency=2) as traces:
        threading.Thread(target=lambda: list(traces), daemon=True).start()
        wait_until(lambda: len(pids_running(word)) == 2)
    wait_until(lambda: not pids_running(word))


def test_parallel_and_large_requests_pass_through_a_sandbox(play, model):
    model.replies = lambda request: says(request["messages"][0]["content"][::-1])
    code = """
        from concurrent.futures import ThreadPoolExecutor
        def check(number):
            text = os.urandom(number * 100_000).hex()
            assert chat(text)["choices"][0]["message"]["content"] == text[::-1]
            return tool("add", amount=1)["content"][1]["mimeType"]
        print(set(ThreadPoolExecutor(8).map(check, range(1, 17))))"""
    trace = play(Screen, code, "sandbox", **model.options)
    assert (trace.harness["output"], len(trace.requests), len(trace.steps)) == ("{'image/png'}", 16, 17)


@pytest.mark.parametrize("where", ["sandbox", "workspace"])
def test_a_sandboxed_harness_reaches_only_its_episode(play, model, where):
    with socket.create_server(("127.0.0.1", 0)) as other:
        code = f"""
            import socket
            for port in ({other.getsockname()[1]}, {model.server_port}):
                assert socket.socket().connect_ex(("127.0.0.1", port))
            assert not os.path.exists({og.__file__!r})
            print(post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", {{}}, Authorization="Bearer a")["status"])"""
        assert play("swe", code, where, **model.options).harness["output"] == "401"


@pytest.mark.parametrize(
    "harm",
    [
        "os.system('kill -9 -1')",
        "os.system('rm -rf /tmp/.harness-*'); time.sleep(100)",
        "os.system('for f in /tmp/.harness-*/1; do for n in 0 1 2 3 4 5 6; do echo junk >$f/up.$n; done; done')",
        "os.system('cat /dev/zero >/tmp/full'); chat('b')",
    ],
)
def test_what_a_harness_does_to_its_workspace_is_no_fault(play, model, harm):
    model.replies = lambda request: says("go")
    options = {"limits": {"disk_bytes": 2**26}, **model.options}
    trace = play("swe", f"chat('a'); {harm}", "workspace", None, {"time_limit": 6}, **options)
    assert (trace.fault, trace.is_success) == (None, False)


def fix_in_the_workspace(play, model, **options):
    fix = solution_of("Orchard/SWE-v0", "ledger/1", 0)[0]
    model.replies = [says(json.dumps(fix))]
    code = """
        call = json.loads(chat("How?")["choices"][0]["message"]["content"])
        import subprocess; subprocess.run(["bash", "-c", call["arguments"]["command"]], check=True)"""
    trace = play("swe", code, "workspace", "ledger/1", **model.options, **options)
    assert (trace.reward, [step.action for step in trace.steps]) == (1, [None]), trace.harness
    assert "harness" not in trace.steps[0].info["patch"]
    return trace


def test_a_harness_fixes_the_repository_where_it_lies(play, model, runtime):
    assert replay_traces([fix_in_the_workspace(play, model, runtime=runtime)], 1)["skipped"] == 1


@pytest.mark.kubernetes
def test_also_in_a_pod_behind_the_service(play, model, cluster, monkeypatch):
    monkeypatch.setenv("ORCHARD_API_KEY", KEY)
    service = Served("kubernetes")
    try:
        fix_in_the_workspace(play, model, runtime=service.url)
    finally:
        service.close()


def test_its_last_words_go_to_the_user_and_it_starts_again_if_there_is_more(play, model):
    with gym.make("Orchard/Claw-v0") as env:
        for task in og.get_tasks(env):
            calls = solution_of("Orchard/Claw-v0", task.id, 0)
            if sum(call["name"].endswith("send_message_to_user") for call in calls) == 2:
                break
    model.replies = [
        says(call["arguments"]["content"]) if "to_user" in call["name"] else says(json.dumps(call))
        for call in calls
    ]
    code = """
        while (said := chat(os.environ["ORCHARD_PROMPT"])["choices"][0]["message"]["content"]).startswith("{"):
            tool(json.loads(said)["name"], **json.loads(said)["arguments"])"""
    trace = play("claw", code, task={"task_id": task.id, "seed": 0}, **model.options)
    assert (trace.reward, [json.loads(step.action) for step in trace.steps]) == (1, calls)
    first, last = (model.requests[number]["messages"][0]["content"] for number in (0, -1))
    assert last.startswith(f"{first}\n\n[You answered]\n")


def test_eval_sums_the_tokens_and_resumes(model, tmp_path):
    model.replies = lambda request: says("hello")
    ask = """curl -s -H "Authorization: Bearer $OPENAI_API_KEY" -d '{"messages": []}' $OPENAI_BASE_URL/chat/completions"""
    command = [
        "eval",
        "claw",
        "--agent",
        f"cmd:{ask}",
        "--limit",
        3,
        "--concurrency",
        3,
        "--out",
        tmp_path,
        "--json",
    ]
    for _ in range(2):
        summary = json.loads(cli(*command, "--model", "m", "--base-url", model.url).stdout)
        assert (summary["episodes"], summary["faults"], summary["prompt_tokens"]) == (
            3,
            0,
            100 * len(model.requests),
        )
    assert len(model.requests) == sum(len(trace.requests) for trace in og.read_traces(tmp_path))


@pytest.mark.parametrize("out", ["runs/first", "."])
def test_a_run_resumes_only_with_the_files_that_it_began_with(tmp_path, out):
    (script := tmp_path / "main.sh").write_text("echo one")
    episodes = tmp_path / out / "episodes.jsonl"

    def run():
        options = {"limit": 1, "out": episodes.parent, "model_args": {"files": str(tmp_path)}}
        return og.evaluate(Counter, "cmd:sh main.sh", **options)

    summary, stored = run(), episodes.read_text()
    os.utime(script, (1, 1))
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "__pycache__" / "main.pyc").touch()
    (tmp_path / "slurm-2.out").write_text("Running")
    assert (run(), episodes.read_text()) == (summary, stored)

    script.write_text("echo two")
    with pytest.raises(og.InputError, match=r"different run: the files in .* have changed"):
        run()
    assert episodes.read_text() == stored

    older = json.loads(stored)
    del older["harness"]["files_digest"]
    episodes.write_text(json.dumps(older) + "\n")
    assert run() == summary


def test_shards_merge_only_if_their_files_were_the_same(tmp_path):
    (files := tmp_path / "files").mkdir()
    for name, shard, script in [("a", "0/2", "echo one"), ("b", "1/2", "echo one"), ("c", "1/2", "echo two")]:
        (files / "main.sh").write_text(script)
        options = {"limit": 2, "shard": shard, "model_args": {"files": str(files)}}
        og.evaluate(Counter, "cmd:sh main.sh", out=tmp_path / name, **options)
    with pytest.raises(og.InputError, match="the harness's files differ"):
        merge([tmp_path / "a", tmp_path / "c"], tmp_path / "all")
    assert merge([tmp_path / "a", tmp_path / "b"], tmp_path / "all")["episodes"] == 2


@pytest.mark.parametrize(
    ("env", "agent", "model_args", "words"),
    [
        ("claw", "cmd: ", {}, "followed by a shell command"),
        ("claw", f"cmd:run --key {SECRET}", {}, "holds the model's key"),
        ("claw", "cmd:true", {"where": "cloud"}, "where"),
        ("claw", "cmd:true", {"where": "workspace"}, "needs an env with a sandbox"),
        ("claw", "cmd:true", {"install": "a"}, "where=sandbox"),
        ("claw", "cmd:true", {"files": "/absent"}, "/absent is none"),
        ("claw", "cmd:true", {"stream": True}, "up to the harness"),
        ("claw", "cmd:true", {"where": "sandbox", "install": "--target=/tmp"}, "cannot be installed"),
        ("Orchard/Claw-A2A-v0", "cmd:true", {}, "not in a team"),
    ],
)
def test_mistakes_are_named(model, env, agent, model_args, words):
    with pytest.raises(og.InputError, match=words):
        og.evaluate(env, agent, limit=1, model_args=model_args)
