"""A running viewer, and runs to look at."""

import http.client
import json
import threading

import orchard_gym as og
from orchard_gym.agents.protocol import ModelAction
from orchard_gym.viewer.server import Server
from tests.helpers import add, write_rows

COUNTER = "tests.helpers:Counter"
ANSWER = "AgentUserInterface__send_message_to_user"
REQUEST = "AgentUserInterface__send_message_to_agent"
WAIT = "SystemApp__wait_for_notification"


class Refused(Exception):
    def __init__(self, status, answer):
        super().__init__(answer["error"])
        self.status, self.answer = status, answer


class Viewer:
    def __init__(self, folder):
        self.folder, self.server = folder, Server(folder, 0)
        self.port = self.server.server_address[1]
        self.address = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def send(self, path, body=None, **headers):
        headers = {"Authorization": f"Bearer {self.server.token}"} | headers
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        given = {name: value for name, value in headers.items() if value is not None}
        connection.request("GET" if body is None else "POST", path, body, given)
        with connection.getresponse() as response:
            answer = response.status, response.read(), response.headers
        connection.close()
        return answer

    def ask(self, route, /, **request):
        status, body, headers = self.send(f"/api/{route}", json.dumps(request))
        if status != 200:
            raise Refused(status, json.loads(body))
        return body if headers["Content-Type"] == "image/png" else json.loads(body)

    def run(self, name, **filter):
        return self.ask("run", run=name, filter=filter)


class Plays:
    """An agent of fixed actions, where `...` is the reference solution's next. Then it follows that."""

    def __init__(self, *actions):
        self.actions = list(actions)

    def start(self, env):
        self.env, self.left = env, iter(self.actions)

    def __call__(self, obs, info):
        action = next(self.left, ...)
        return og.oracle_action(self.env) if action is ... else action


def counting_run(out, outcomes, **options):
    """Task N counts to N + 1, a step and a cent at a time. Even ones are tagged `even`."""
    rows = [
        {"id": f"count/{n}", "prompt": f"Count to {n + 1}.", "data": {"target": n + 1, "log": []}}
        | {"tags": ["odd" if n % 2 else "even"], "solution": [add(n + 1)]}
        for n in range(len(outcomes))
    ]

    class Agent:
        def start(self, env):
            self.left = None

        def __call__(self, obs, info):
            if self.left is None:
                number = int(info["task_id"].split("/")[1])
                last = {"success": add(1), "failure": add(-7), "fault": og.call("fail", how="fault")}
                self.left = iter([*[add(1)] * number, last[outcomes[number]], og.call("submit")])
            return ModelAction(next(self.left), {"cost": 0.01, "prompt_tokens": 100, "completion_tokens": 10})

    taskset = write_rows(out.parent / f".{out.name}.jsonl", rows)
    return og.evaluate(COUNTER, Agent(), taskset=taskset, out=out, **options)


def lines_of(run):
    return (run / "episodes.jsonl").read_bytes().splitlines(keepends=True)


def edit_traces(run, edit):
    traces = [json.loads(line) for line in lines_of(run)]
    for trace in traces:
        edit(trace)
    write_rows(run / "episodes.jsonl", traces)


def errand(viewer):
    """A draft: on a mail that comes after a minute, make a note, and two minutes later a card."""
    draft = {"id": "errand/1", "universe": 0, "events": []}
    mail = {"sender": "pat@example.com", "subject": "Go", "content": "Now, please."}
    for kind, tool, arguments, after, delay in [
        (
            "user",
            REQUEST,
            {"content": "On Pat's mail, note Picnic. 2 minutes on, add the card Baskets."},
            [],
            0,
        ),
        ("world", "Emails__send_email_to_user_only", mail, ["request-1"], 60),
        ("oracle", "Notes__create_note", {"title": "Picnic"}, ["event-1"], 0),
        ("oracle", "Todo__add_card", {"title": "Baskets"}, ["event-1"], 120),
        ("oracle", ANSWER, {"content": "Done."}, ["event-1"], 0),
    ]:
        act_out(viewer, draft, kind, tool, arguments, after=after, delay=delay)
    return draft


def act_out(viewer, draft, kind, tool, arguments, **placed):
    event = {"kind": kind, "tool": tool, "arguments": arguments, **placed}
    answer = viewer.ask("act_out", draft=draft, event=event)
    draft["events"] += [answer["event"]] if "event" in answer else []
    return answer
