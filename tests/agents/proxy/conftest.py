import contextlib

import pytest

from tests.agents.proxy.helpers import KEY, proxied
from tests.infra.wire_model import WireModel


@pytest.fixture
def wire():
    with WireModel() as server:
        yield server
        server.shutdown()


@pytest.fixture
def make_proxy(wire, monkeypatch):
    monkeypatch.setenv("UPSTREAM_KEY", KEY)
    with contextlib.ExitStack() as stack:
        yield lambda base_url=wire.url, **options: stack.enter_context(proxied(base_url, **options))


@pytest.fixture
def proxy(make_proxy):
    return make_proxy()
