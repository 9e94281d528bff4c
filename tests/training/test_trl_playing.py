import threading
from collections import Counter as Tally

import pytest
import torch
import transformers

import orchard_gym as og
from orchard_gym.training.trl import ChatFormat, play
from orchard_gym.training.trl.playing import Rules, Stage, Tokens
from orchard_gym.training.trl.sampling import ModelSampler, Reply
from tests.helpers import Counter, wait_until
from tests.training.language_models import SMOLLM, logprobs_of, tiny_model, tokenizer_of


@pytest.fixture(scope="module")
def chat():
    return ChatFormat(tokenizer_of(SMOLLM), tool_listing="brief")


@pytest.mark.parametrize(
    "options", [{}, {"kind": transformers.MistralConfig, "sliding_window": 4}], ids=["full", "sliding"]
)
def test_logprobs_match_a_forward_pass_as_rows_split_end_and_go_on(options):
    model = tiny_model(vocab_size=6, **options)
    sampler = ModelSampler(model, {2}, max_tokens=7, temperature=1.5)
    prompts = [(1, 3, 4)] * 8 + [(1, 3, 4, 5, 5, 3)] * 4 + [(5, 5)]
    lengths = set()
    for turn in range(3):
        replies = sampler(prompts)
        for prompt, reply in zip(prompts, replies, strict=True):
            assert reply.logprobs == pytest.approx(logprobs_of(model, prompt, reply.ids, 1.5), abs=1e-4)
            assert 2 not in reply.ids[:-1] and (reply.ids[-1] == 2 or len(reply.ids) == 7)
            lengths.add(len(reply.ids))
        prompts = [
            (*p, *r.ids, *[3] * (n % 3 + turn)) for n, (p, r) in enumerate(zip(prompts, replies, strict=True))
        ]
    assert 7 in lengths and len(lengths) > 2


def test_rows_that_are_shared_still_draw_apart():
    model = tiny_model(vocab_size=4, initializer_range=0.2)
    replies = ModelSampler(model, {9}, max_tokens=2, temperature=1)([(1, 3)] * 4000)
    counts = Tally(tuple(reply.ids) for reply in replies)
    assert len(counts) > 8
    for ids, count in counts.items():
        chance = torch.tensor(logprobs_of(model, (1, 3), ids)).sum().exp().item()
        assert count / 4000 == pytest.approx(chance, abs=0.025)


def test_no_token_is_read_twice():
    model, read = tiny_model(vocab_size=50), []
    model.get_input_embeddings().register_forward_hook(lambda _, inputs, __: read.append(inputs[0].numel()))
    sampler = ModelSampler(model, {99}, max_tokens=5, temperature=0)
    prompt = tuple(range(40))
    reply, *_ = sampler([prompt] * 8)
    sampler([(*prompt, *reply.ids, 7, 7, 7)] * 8)
    assert sum(read) == 40 + 5 + 3 + 5 - 1


@pytest.mark.parametrize("narrow", [{"top_k": 1}, {"top_p": 1e-6}, {"min_p": 1.0}])
def test_filters_narrow_the_draw(narrow):
    model = tiny_model(vocab_size=50)
    greedy = ModelSampler(model, {99}, max_tokens=5, temperature=0)([(1, 3)])
    assert ModelSampler(model, {99}, max_tokens=5, temperature=1, **narrow)([(1, 3)]) == greedy


@pytest.mark.parametrize("env", ["swe", "gui", "claw"])
def test_a_rollout_on_each_domain(env, chat):
    model = tiny_model(max_position_embeddings=8192)
    with Stage.of(env, {}, 1).recipe().make() as made:
        task = og.get_tasks(made)[0]
    [trace] = play(model, chat, env, [task], max_turn_tokens=4, env_kwargs={"max_steps": 2})
    tokens = Tokens.of(trace)
    assert trace.fault is None and trace.is_success is False
    assert sum(tokens.env_mask) == 4 * len(trace.steps)
    expected = logprobs_of(model, tokens.prompt_ids, tokens.completion_ids)
    masked = [logprob * kept for logprob, kept in zip(expected, tokens.env_mask, strict=True)]
    assert tokens.logprobs == pytest.approx(masked, abs=1e-3)
    prompt = chat.tokenizer.decode(tokens.prompt_ids)
    assert task.prompt[:40] in prompt
    if env == "gui":
        names = [element["name"] for element in trace.start.info["elements"]]
        assert names and all(name in prompt for name in names)


def test_a_seed_fixes_the_episodes_and_their_order(chat):
    model, tasks = tiny_model(), ["count/3", "count/1", "count/3", "count/2"]

    def played(seed):
        traces = play(model, chat, Counter, tasks, max_turn_tokens=2, seed=seed, env_kwargs={"max_steps": 2})
        assert [trace.task_id for trace in traces] == ["count/3", "count/3", "count/1", "count/2"]
        return [Tokens.of(trace).completion_ids for trace in traces]

    assert played(1) == played(1) != played(2)


def test_replies_are_sampled_in_batches_on_the_callers_thread(chat):
    batches = []

    def sampler(prompts):
        batches.append((len(prompts), threading.current_thread()))
        return [Reply([chat._end_id], [0.0]) for _ in prompts]

    stage = Stage.of(Counter, {"max_steps": 2}, 4)
    assert len(stage.play(sampler, Rules(chat, chat._stop_ids, 1, 9999), ["count/1"] * 6, 0)) == 6
    assert batches == [(count, threading.current_thread()) for count in (4, 4, 2, 2)]


def test_a_full_context_scores_the_work_as_it_stands(chat):
    [trace] = play(tiny_model(), chat, Counter, ["count/1"], max_turn_tokens=3, max_context=400)
    tokens = Tokens.of(trace)
    assert trace.steps[-1].action is None and trace.reason == "The total is 0." and len(trace.steps) > 2
    assert 300 < len(tokens.prompt_ids + tokens.completion_ids) <= 400 and tokens.env_mask[-1] == 1


def test_a_task_that_overfills_the_context_is_a_fault(chat):
    [trace] = play(tiny_model(), chat, Counter, ["count/1"], max_turn_tokens=3, max_context=20)
    assert trace.fault == "model_failed" and "overfill a context of 20" in trace.reason


def test_an_error_in_the_model_is_raised_and_closes_the_envs(chat):
    closed = []

    class Closing(Counter):
        def teardown(self):
            closed.append(self)

    def sampler(prompts):
        raise MemoryError("out of memory")

    with pytest.raises(MemoryError):
        Stage.of(Closing, {}, 3).play(sampler, Rules(chat, chat._stop_ids, 1, 9999), ["count/1"] * 50, 0)
    wait_until(lambda: len(closed) == 3)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"episodes": ["count/1", "count/99"]}, "no task 'count/99'"),
        ({"episodes": ["count/1", {"task": "count/1"}]}, "An episode is a task id"),
        ({"episodes": "count/1"}, "must be a list"),
        ({"temperature": -1}, "temperature"),
        ({"max_context": 2}, "leaves no room"),
        ({"chat": None}, "must be a ChatFormat"),
        ({"env_kwargs": {"backend": "ray"}}, "cannot hold backend"),
    ],
)
def test_bad_arguments_are_refused(options, error, chat):
    given = {"chat": chat, "env": Counter, "episodes": ["count/1"], "max_turn_tokens": 2} | options
    with pytest.raises(og.InputError, match=error):
        play(tiny_model(), **given)


def test_one_role_of_a_team_is_one_chat_and_two_are_refused(chat):
    def played(**options):
        def sampler(prompts):
            return [Reply(ids := [*chat.tokenizer.encode("Hello."), chat._end_id], [0.0] * len(ids))]

        stage = Stage.of("Orchard/Claw-User-v0", {"max_messages": 6} | options, 1)
        return stage.play(sampler, Rules(chat, chat._stop_ids, 9, 9999), ["which-namesake/2"], 0)[0]

    trace = played(roles={"user": "oracle"})
    tokens = Tokens.of(trace)
    assert "Contacts__search_contacts(" in chat.tokenizer.decode(tokens.prompt_ids)
    assert sum(tokens.env_mask) == 3 * sum(step.role == "assistant" for step in trace.steps) > 0
    with pytest.raises(og.InputError, match="plays assistant and user"):
        Tokens.of(played())


def test_envs_that_wait_for_one_another_to_end_are_played(chat, monkeypatch):
    monkeypatch.setattr("orchard_gym.training.trl.playing._PATIENCE", 0.05)
    places = threading.Semaphore(2)

    class Limited(Counter):
        def setup(self, task):
            assert places.acquire(timeout=60)
            super().setup(task)

        def verify(self, task):
            places.release()
            return super().verify(task)

    options = {"max_steps": 1, "score_at_limit": True}
    traces = play(tiny_model(), chat, Limited, ["count/1"] * 3, max_turn_tokens=2, env_kwargs=options)
    assert [trace.fault for trace in traces] == [None] * 3
