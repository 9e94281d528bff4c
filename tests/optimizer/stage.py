"""A counting taskset, a harness with planted defects, and the two scripted models."""

import json
import re
from pathlib import Path

import orchard_gym as og
from orchard_gym.cli import app
from orchard_gym.optimizer import harness
from tests.helpers import write_rows
from tests.infra.scripted_model import says

ENV = "tests.helpers:Counter"
PROMPT = "prompts/system.md"


def counting_tasks(path, train=(1, 2, 3), dev=(2, 3), test=(3,)):
    """Whatever the proposer must not see holds the word CANARY."""
    rows = [
        {
            "id": f"CANARY-{split}/{place}",
            "prompt": f"Count to {target}." + " CANARY" * (split != "train"),
            "tags": ["CANARY-tag"],
            "data": {"target": target, "log": [], "secret": "CANARY-data"},
            "solution": [og.call("echo", text="CANARY-solution"), og.call("add", amount=target)],
            "split": split,
        }
        for split, targets in (("train", train), ("dev", dev), ("test", test))
        for place, target in enumerate(targets)
    ]
    return write_rows(path, rows)


def planted(folder, *, turns=200, rules="", **files):
    """The ReAct harness, with too few turns or with rules that do harm."""
    react = harness.read_folder(harness.REACT)
    react["main.py"] = react["main.py"].replace("MAX_TURNS = 200", f"MAX_TURNS = {turns}")
    react[PROMPT] += rules
    harness.write_folder(react | files, folder)
    return folder


def results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def counter(request):
    """Adds 1 a turn and submits, but does as its system prompt says."""
    if len(request["messages"]) < 2:
        return says("OK")
    rules, task = (message["content"] for message in request["messages"][:2])
    target = int(re.search(r"Count to (\d+)", task)[1])
    if f"Refuse {target}." in rules:
        return says("I was told not to.")
    if f"Break {target}." in rules:
        return says(calls=[("fail", '{"how": "fault"}')])
    return says(calls=[("add", '{"amount": 1}') if len(results(request)) < target else ("submit", "{}")])


def patch(*edits, **more):
    listed = [dict(zip(("path", "new", "old"), edit, strict=False)) for edit in edits]
    arguments = {"diagnosis": "It stops early.", "intent": "Go on.", "edits": listed, **more}
    return says(calls=[("patch", json.dumps(arguments))])


def more_turns(old, new):
    return patch(("main.py", f"MAX_TURNS = {new}\n", f"MAX_TURNS = {old}\n"))


def new_rules(rules):
    return patch((PROMPT, "{rules}\n" + rules))


def choose(parent, *merge):
    merges = [{"candidate": number, "paths": paths} for number, *paths in merge]
    return says(calls=[("choose", json.dumps({"parent": parent, "merge": merges}))])


class Models:
    """The agent and the proposer, on one server. The proposer builds on the best unless it has `choices`."""

    def __init__(self, server, agent=counter):
        self.server, self.agent, self.patches, self.choices = server, agent, [], []
        server.replies = self

    def __call__(self, request):
        return self.propose(request) if request["model"] == "proposer" else self.agent(request)

    def propose(self, request):
        asked = request["tools"][0]["function"]["name"]
        if asked == "patch":
            return self.patches.pop(0)
        if asked == "choose":
            best = re.search(r"The best on dev is (\d+)", request["messages"][1]["content"])[1]
            return self.choices.pop(0) if self.choices else choose(int(best))
        return says(calls=[("reflect", json.dumps({"lessons": [f"Lesson {len(self.asked('reflect'))}."]}))])

    def asked(self, name=None):
        requests = [request for request in self.server.requests if request["model"] == "proposer"]
        return [
            request["messages"][1]["content"]
            for request in requests
            if name in (None, request["tools"][0]["function"]["name"])
        ]

    def command(self, env, out, **flags):
        flags = {"model": "agent", "proposer_model": "proposer", "base_url": self.server.url} | flags
        pairs = [
            (f"--{name.replace('_', '-')}", str(value))
            for name, values in (flags | {"out": out}).items()
            for value in (values if isinstance(values, list) else [values])
        ]
        return ["optimize", env, *(word for pair in pairs for word in pair)]

    def optimize(self, env, out, **flags):
        app(self.command(env, out, **{"concurrency": 2} | flags), standalone_mode=False)
        return stored(out / "summary.json"), {c["id"]: c for c in stored(out / "evodag.json")["candidates"]}


def stored(path):
    return json.loads(path.read_text())


def episodes_in(out, split="*"):
    files = sorted(Path(out).glob(f"candidates/*/{split}/episodes.jsonl"))
    return [(int(file.parts[-3]), trace) for file in files for trace in og.read_traces(file)]


def changes(candidate):
    return sorted(case["change"] for case in candidate["cases"])
