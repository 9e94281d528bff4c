"""Follows a page as its reader would. pages.py has the conventions."""

import asyncio
import contextlib
import doctest
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from tests.docs import model
from tests.helpers import ROOT, read_rows, wait_until
from tests.infra.wire_model import WireModel

MODEL_URL = "http://127.0.0.1:8000/v1"
SHELL = ["bash", "-euo", "pipefail", "-c"]
_OPTIONS = {"title", "serves", "mcp-client", "needs", "data"}


class Reader(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.shell = SHELL
        self.variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        self.variables.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command compiles the package anew
        self.variables["OMP_NUM_THREADS"] = "1"  # PyTorch's threads spin when other tests hold the cores
        for role in ("AUTHOR", "COMMITTER"):
            self.variables |= {f"GIT_{role}_NAME": "reader", f"GIT_{role}_EMAIL": "reader@example.com"}
        self._model = self.enter_context(WireModel())
        self._model.replies = model.reply
        self.callback(self._model.shutdown)
        self._stand_ins = {MODEL_URL: self._model.url}
        self._python = None
        self._printed = None
        shutil.copytree(ROOT / "examples", folder / "examples")

    def follow(self, block):
        assert block.options.keys() <= _OPTIONS, f"{block.place} has an unknown option"
        if "serves" in block.options:
            port = re.search(r"--port (\d+)", block.code)[1]
            self._stand_ins[port] = str(_free_port())
        pattern = "|".join(rf"\b{re.escape(text)}\b" for text in self._stand_ins)
        code = re.sub(pattern, lambda found: self._stand_ins[found[0]], block.code)
        asked = len(self._model.received)
        self._printed = self._way_to_run(block)(block, code)
        if MODEL_URL in block.code:
            assert len(self._model.received) > asked, f"{block.place} never asked its model"
        for file in self.folder.rglob("episodes.jsonl"):
            faults = [trace["reason"] for trace in read_rows(file) if "fault" in trace]
            assert not faults, f"{block.place} had faults: {faults}"

    def _way_to_run(self, block):
        if "title" in block.options:
            return self._save
        if "mcp-client" in block.options:
            return self._connect
        if "serves" in block.options:
            return self._serve
        ways = {"python": self._execute, "sh": self._run, "bash": self._run, "text": self._compare}
        assert block.language in ways, f"{block.place} cannot be run: see tests/docs/pages.py"
        return ways[block.language]

    def _start(self, command, **streams):
        process = subprocess.Popen(
            command, cwd=self.folder, env=self.variables, text=True, start_new_session=True, **streams
        )
        self.enter_context(process)
        self.callback(_stop, process)
        return process

    def _save(self, block, code):
        (file := self.folder / block.options["title"]).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(code)

    def _run(self, block, code):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = self._start([*self.shell, code], **pipes)
        printed, errors = process.communicate(timeout=900)
        assert process.returncode == 0, f"{block.place} failed:\n{printed}{errors}"
        return printed

    def _execute(self, block, code):
        assert self.shell == SHELL, f"{block.place}: only shell blocks can be kept to loopback"
        if self._python is None:
            command = [sys.executable, Path(__file__).with_name("interpreter.py")]
            self._python = self._start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        print(json.dumps(code), file=self._python.stdin, flush=True)
        printed, error = json.loads(self._python.stdout.readline())
        assert error is None, f"{block.place} failed:\n{error}"
        lines = iter(printed.splitlines())
        for stated in re.findall(r"(?m)^\s*print\(.*\)  # (.*)$", code):
            assert stated in lines, f"{block.place} did not print {stated!r}, but:\n{printed}"
        return printed

    def _compare(self, block, code):
        assert self._printed is not None, f"{block.place} follows no block that prints"
        is_same = doctest.OutputChecker().check_output(code, self._printed, doctest.ELLIPSIS)
        assert is_same, f"{block.place} is not what was printed:\n{self._printed}"

    def _serve(self, block, code):
        log = Path(self.enter_context(tempfile.TemporaryDirectory()), "log")
        with log.open("w") as file:
            process = self._start([*self.shell, code], stdout=file, stderr=file)

        def answers():
            assert process.poll() is None, f"{block.place} ended:\n{log.read_text()}"
            if address := re.search(r"http://127\.0\.0\.1:\d+", log.read_text()):
                opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                with contextlib.suppress(OSError), opener.open(address[0], timeout=10) as page:
                    return page.read()
            return None

        wait_until(answers)

    def _connect(self, block, code):
        import mcp

        async def tools_of(server):
            parameters = mcp.StdioServerParameters(**server, env=self.variables, cwd=self.folder)
            async with mcp.stdio_client(parameters) as streams, mcp.ClientSession(*streams) as session:
                await session.initialize()
                return (await session.list_tools()).tools

        for server in json.loads(code)["mcpServers"].values():
            assert asyncio.run(tools_of(server)), f"{block.place} offers no tools"


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _stop(process):
    if process.stdin:
        process.stdin.close()  # an interpreter then ends by itself, and cleans up
    elif process.poll() is None:
        os.killpg(process.pid, signal.SIGTERM)
    try:
        process.wait(30)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
