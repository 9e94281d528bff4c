import pytest

from orchard_gym.core.errors import InputError
from orchard_gym.traces.branches import branches_of, prompt_token_ids
from orchard_gym.traces.format import ModelRequest, Node, Trace


def trace_of(parents, *requests):
    nodes = [Node(parent=parent, message={"content": number}) for number, parent in enumerate(parents)]
    task = {"taskset": "t", "task_id": "t/1", "task_digest": "", "tags": []}
    return Trace(env={}, agent={}, seed=0, repeat=0, nodes=nodes, requests=list(requests), **task)


def reply(node, extends=None, is_delivered=True, **model):
    return ModelRequest(
        node=node, api="chat", step=0, seconds=0, model=model, extends=extends, is_delivered=is_delivered
    )


def shape(trace):
    return [([one["content"] for one in b.messages], list(b.replies)) for b in branches_of(trace)]


def test_a_reply_that_branches_share_counts_in_the_first():
    trace = trace_of([None, 0, 1, 2, 1, 4], reply(1), reply(3), reply(5))
    assert shape(trace) == [([0, 1, 2, 3], [1, 3]), ([0, 1, 4, 5], [3])]


def test_a_reply_that_nobody_heard_is_in_no_branch():
    assert shape(trace_of([None, 0, 1, 2], reply(1), reply(3, is_delivered=False))) == [([0, 1], [1])]


def test_the_same_reply_counts_once():
    assert shape(trace_of([None, 0], reply(1, is_delivered=False), reply(1), reply(1))) == [([0, 1], [1])]


def test_a_prompt_is_put_together_from_the_requests_it_extends():
    requests = [
        reply(1, prompt_token_ids=[1], token_ids=[2]),
        reply(1),
        reply(1, 0, added_token_ids=[3], token_ids=[4]),
        reply(1, 2, added_token_ids=[5]),
    ]
    trace = trace_of([None, 0], *requests)
    assert [prompt_token_ids(trace, one) for one in requests] == [[1], None, [1, 2, 3], [1, 2, 3, 4, 5]]


@pytest.mark.parametrize(("parents", "node"), [([1, 0], 1), ([None, 1], 1), ([None], 5), ([None, -1], 1)])
def test_a_damaged_tree_is_refused(parents, node):
    with pytest.raises(InputError, match="follows no earlier one"):
        branches_of(trace_of(parents, reply(node)))


@pytest.mark.parametrize(
    "damaged",
    [reply(1, 1, added_token_ids=[], token_ids=[1]), reply(1, 9, added_token_ids=[]), reply(1, 0)],
)
def test_damaged_tokens_are_refused(damaged):
    with pytest.raises(InputError, match="In the trace of t/1"):
        prompt_token_ids(trace_of([None, 0], reply(1, prompt_token_ids=[1], token_ids=[2]), damaged), damaged)
