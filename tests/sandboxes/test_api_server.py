"""What a real API server says only under load, or as a token runs out."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from kubernetes import client

from orchard_gym.sandboxes.kubernetes.cluster import ApiError, Cluster
from orchard_gym.sandboxes.kubernetes.link import Link
from orchard_gym.sandboxes.kubernetes.settings import read_settings
from tests.helpers import wait_until

RUNNING = {
    "metadata": {"uid": "u"},
    "status": {"containerStatuses": [{"name": "sandbox", "state": {"running": {}}}]},
}


@pytest.fixture
def answering():
    """A cluster whose answers are (status, headers, body), and the times at which it was asked."""
    answers, times = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            times.append(time.monotonic())
            status, headers, body = answers.pop(0)
            self.send_response_only(status)
            for name, value in (headers | {"Content-Length": len(data := json.dumps(body).encode())}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        configuration = client.Configuration(host=f"http://127.0.0.1:{server.server_port}")
        configuration.proxy, configuration.retries = None, False
        yield Cluster(configuration, "default", read_settings()), answers, times
        server.shutdown()


def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(answering):
    cluster, answers, times = answering
    answers += [(429, {"Retry-After": 1}, {}), (503, {}, {}), (200, {}, RUNNING), (404, {}, {})]
    assert (cluster.get("pod"), cluster.get("pod")) == (RUNNING, None)
    assert times[1] - times[0] >= 1


def test_a_refusal_is_not_tried_again(answering):
    cluster, answers, _ = answering
    answers.append((403, {}, {"message": "pods is forbidden"}))
    with pytest.raises(ApiError, match=r"failed: pods is forbidden$"):
        cluster.get("pod")


def test_a_link_outlasts_a_stale_token_but_not_a_missing_right(answering):
    cluster, answers, _ = answering
    answers += [(401, {}, {}), (200, {}, RUNNING), (403, {}, {})]
    link = Link(cluster, "pod", "u", keeps_alive=False)
    wait_until(lambda: link.failure)
    assert (answers, "pods/exec" in str(link.failure)) == ([], True)
