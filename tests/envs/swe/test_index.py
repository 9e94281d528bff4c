import functools
import hashlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import orchard_gym as og
from orchard_gym.envs.swe import index
from orchard_gym.envs.swe.problem import Distribution

CONTENT = b"release" * 100_000
RELEASE = Distribution(name="demo", version="1.0", sha256=hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def server(tmp_path, monkeypatch):
    """An index that pip's configuration file names. It fails as many downloads as `failures` says."""
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo/demo-1.0.tar.gz").write_bytes(CONTENT)

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path.endswith(".gz"):
                server.downloads += 1
                if server.downloads <= server.failures:
                    return self.send_error(503)
            return super().do_GET()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as server:
        server.downloads = server.failures = 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in [
            name for name in os.environ if name.startswith(("PIP_", "UV_")) or "proxy" in name.lower()
        ]:
            monkeypatch.delenv(name)
        settings = f"index-url = http://127.0.0.1:{server.server_port}/\nextra-index-url =\nfind-links =\n"
        (tmp_path / "pip.conf").write_text(f"[global]\n{settings}[install]\n{settings}")
        monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
        monkeypatch.setenv("ORCHARD_CACHE", str(tmp_path / "cache"))
        yield server
        server.shutdown()


def test_many_users_at_once_cause_one_download(server):
    with ThreadPoolExecutor(8) as pool:
        assert {path.read_bytes() for path in pool.map(index.sdist, [RELEASE] * 8)} == {CONTENT}
    assert server.downloads == 1


def test_a_failed_download_is_tried_again(server):
    server.failures = 1
    assert index.sdist(RELEASE).read_bytes() == CONTENT
    assert server.downloads == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [({"sha256": "0" * 64}, f"its SHA-256 is {RELEASE.sha256}"), ({"version": "2.0"}, "does not offer it")],
)
def test_the_wrong_file_is_never_used(server, tmp_path, change, message):
    with pytest.raises(og.Fault, match=message) as raised:
        index.sdist(RELEASE.model_copy(update=change))
    assert raised.value.code == "download_failed"
    assert not list(tmp_path.glob("cache/**/*.gz"))


def test_offline_uses_the_cache_alone(server, monkeypatch):
    monkeypatch.setenv("ORCHARD_OFFLINE", "1")
    with pytest.raises(og.Fault, match="orchard-gym tasks fetch"):
        index.sdist(RELEASE)
    monkeypatch.delenv("ORCHARD_OFFLINE")
    index.sdist(RELEASE)
    monkeypatch.setenv("ORCHARD_OFFLINE", "1")
    assert (index.sdist(RELEASE).read_bytes(), server.downloads) == (CONTENT, 1)
