"""Harnesses that rewrite, compact and delegate at random still give true training samples."""

import copy
import itertools
import json
import random

import pytest

from orchard_gym.traces.branches import branches_of, prompt_token_ids
from tests.agents.proxy.helpers import TOOL
from tests.infra.wire_model import DONE, chunk, completion, error, stream, whole


def tokens(tools, messages):
    return list("".join([json.dumps(tools), *(f"<{m['role']}>{m['content']}" for m in messages)]).encode())


@pytest.mark.parametrize("seed", range(8))
def test_every_reply_is_trained_on_once_after_exactly_what_was_sent(wire, proxy, seed):
    draw, numbers, sampled = random.Random(seed), itertools.count(), {}

    def serve(body):
        if draw.random() < 0.15:
            return error(500, "Oops")
        text = f"reply {next(numbers)}."
        prompt = tokens(body["tools"], [*body["messages"], {"role": "assistant", "content": ""}])
        sampled[text] = body["tools"], body["messages"], prompt
        # Now and then the model spells its reply with tokens that the tokenizer would not choose.
        ids = {"token_ids": list(text.encode()) if draw.random() < 0.8 else [999]}
        if body["stream"]:
            return stream(chunk("stop", ids, content=text) | {"prompt_token_ids": prompt}, DONE)
        return completion(text, ids, prompt_token_ids=prompt)

    def written():
        return {"role": draw.choice(["user", "user", "system", "assistant"]), "content": draw.choice("abc")}

    wire.replies = serve
    agents, create = [([], [written()])], proxy.openai(max_retries=9).chat.completions.create
    for _ in range(30):
        tools, history = draw.choice(agents)
        match draw.choice(["on", "on", "on", "again", "edit", "drop", "compact", "fork", "tools", "new"]):
            case "on":
                history.append(written())
            case "again":
                del history[max(len(history) - 1, 1) :]
            case "edit":
                history[draw.randrange(len(history))] = written()
            case "drop" if len(history) > 1:
                del history[draw.randrange(len(history))]
            case "compact":
                history[1:-1] = [written()]
            case "fork":
                agents.append((tools, history := copy.deepcopy(history)))
            case "tools":
                tools[:] = [] if tools else [TOOL]
            case "new":
                agents.append((tools := [], history := [written()]))
        is_streamed = draw.random() < 0.5
        reply = create(model="m", messages=history, tools=tools, stream=is_streamed)
        said = next(iter(list(reply))).choices[0].delta if is_streamed else reply.choices[0].message
        history.append({"role": "assistant", "content": said.content})

    trace, found = proxy.trace(), []
    for branch in branches_of(trace):
        assert len(branch.messages) - 1 in branch.replies
        for place, request in branch.replies.items():
            found.append(text := branch.messages[place]["content"])
            assert (branch.tools, branch.messages[:place], prompt_token_ids(trace, request)) == sampled[text]
    assert sorted(found) == sorted(sampled) and len(found) == 30
    assert 1 < len(branches_of(trace)) < 30
    extending = [request for request in trace.requests if request.extends is not None]
    assert extending and not any("prompt_token_ids" in request.model for request in extending)


@pytest.mark.parametrize("path", ["/v1/messages", "/v1/responses"])
def test_the_other_apis_branch_where_a_history_was_rewritten(wire, proxy, path):
    draw, sampled, history = random.Random(0), {}, []
    for number in range(40):
        history.append({"role": "user", "content": draw.choice("ab")})
        if draw.random() < 0.3:
            draw.choice(history)["content"] = "edited"
        elif draw.random() < 0.2:
            del history[: draw.randrange(0, len(history), 2)]
        sampled[text := f"reply {number}"] = copy.deepcopy(history)
        content = [{"type": "text", "text": text}]
        wire.replies = [whole({"content": content, "output": [{"role": "assistant", "content": content}]})]
        proxy.post(path=path, messages=history, input=history).read()
        history.append({"role": "assistant", "content": text})
    branches = proxy.branches()
    found = [(b.messages[place]["content"], b.messages[:place]) for b in branches for place in b.replies]
    assert dict(found) == sampled and len(found) == 40 > len(branches) > 1
