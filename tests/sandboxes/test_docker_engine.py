"""An engine that is busy, that loses its connections, or that words things otherwise."""

import contextlib
import json
import os
import socket
import socketserver
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import docker
import pytest

import orchard_gym as og
from orchard_gym.sandboxes import SandboxSpec
from orchard_gym.sandboxes.docker import DockerSandbox, _pulled
from tests.infra import apptainers, images


@pytest.fixture
def drop_connections(engine, monkeypatch, tmp_path):
    """Puts a relay before the engine."""
    path, ends = os.environ["DOCKER_HOST"].removeprefix("unix://"), []

    def copy(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as far:
                far.connect(path)
                ends.extend([self.request, far])
                threading.Thread(target=copy, args=(self.request, far), daemon=True).start()
                copy(far, self.request)

    def drop():
        while ends:
            with contextlib.suppress(OSError):
                ends.pop().shutdown(socket.SHUT_RDWR)

    with socketserver.ThreadingUnixStreamServer(str(tmp_path / "s"), Relay) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/s")
        yield drop
        server.shutdown()
        drop()


@pytest.mark.docker
def test_a_kill_that_the_engines_log_has_forgotten_is_a_fault(engine, closing):
    sandbox = closing(DockerSandbox(SandboxSpec(image=images.BASH)))
    engine.kill(sandbox.container_id)
    engine.wait(sandbox.container_id)
    for _ in range(260):
        engine.tag(images.BASH, "busy")
    engine.remove_image("busy")
    assert not list(engine.events(since=1, until=time.time(), filters={"container": sandbox.container_id}))
    with pytest.raises(og.Fault, match="stopped from outside"):
        sandbox.run("true")


@pytest.mark.docker
def test_dropped_connections_are_a_fault_only_for_the_sandboxes_of_that_time(drop_connections):
    with contextlib.closing(DockerSandbox(SandboxSpec(image=images.BASH))) as sandbox:
        drop_connections()
        with pytest.raises(og.Fault, match="connection to the Docker engine broke"):
            sandbox.run("true")
    with contextlib.closing(DockerSandbox(SandboxSpec(image=images.BASH))) as later:
        assert (later.run("echo on").output, later._fate.cause) == ("on\n", None)


@pytest.mark.docker
def test_an_image_for_another_processor_is_named_once(engine, caplog):
    layer = apptainers.to_tar({"empty": b""})
    config = json.loads(apptainers.config_of([layer])) | {"architecture": "s390x"}
    manifest = [{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": ["localhost/foreign:test"]}]
    files = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    list(engine.load_image(apptainers.to_tar(files | {"layer.tar": layer})))
    for _ in range(2):
        with pytest.raises(og.Fault, match="did not start"):
            DockerSandbox(SandboxSpec(image="localhost/foreign:test"))
    assert caplog.text.count("linux/s390x") == 1


@pytest.mark.parametrize(
    ("last", "said"),
    [({"errorDetail": {"message": "No space left"}}, "No space left"), (None, "Connection broken")],
)
def test_a_pull_that_fails_inside_a_200_is_a_fault(last, said):
    class Engine(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b'HTTP/1.1 404 No\r\nConnection: close\r\n\r\n{"message": "image not known"}')

        def do_POST(self):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            for event in filter(None, [{"status": "Pulling"}, last]):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(data := json.dumps(event).encode()), data))

    with ThreadingHTTPServer(("127.0.0.1", 0), Engine) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with docker.APIClient(f"tcp://127.0.0.1:{server.server_port}", version="1.52") as api:
            api.trust_env = False
            with pytest.raises(og.Fault, match=f"cannot be pulled: .*{said}") as raised:
                _pulled(api, "localhost/absent")
        server.shutdown()
    assert raised.value.code == "image_unavailable"
