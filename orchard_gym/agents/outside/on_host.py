"""A harness as a process of this machine."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from orchard_gym.agents.outside.desk import Desk
from orchard_gym.agents.outside.place import KEPT_OUTPUT, Exit, Launch
from orchard_gym.agents.proxy.upstream import Upstream
from orchard_gym.core import storage

_SERVICE_KEYS = ("ORCHARD_API_KEY", "SANDBOX_API_KEY")
# Its input closes when this process ends, however that happens.
_WATCHDOG = 'read -r line; kill -9 "-$0"'


class OnHost:
    def __init__(
        self, gateway_url: str, files: bytes | None, upstream: Upstream, held: contextlib.ExitStack
    ) -> None:
        self._url, self._upstream = gateway_url, upstream
        self._folder = Path(tempfile.mkdtemp(prefix="harness-", dir=storage.scratch()))
        held.callback(storage.remove_tree, self._folder)
        self._files = self._folder / "files" if files else None
        if self._files:
            self._files.mkdir()
            subprocess.run(["tar", "-xof", "-", "-C", self._files], input=files, check=True)

    def start(self, launch: Launch) -> None:
        (prompt := self._folder / "prompt").write_text(launch.prompt, encoding="utf-8")
        variables = {
            name: value
            for name, value in os.environ.items()
            if name not in _SERVICE_KEYS and not self._upstream.is_secret(name, value)
        }
        variables |= launch.variables | {name: self._url + rest for name, rest in launch.addresses.items()}
        direct = ",".join(
            filter(None, ["127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")])
        )
        variables |= {"ORCHARD_PROMPT_FILE": str(prompt), "NO_PROXY": direct, "no_proxy": direct}
        if self._files:
            variables["ORCHARD_FILES"] = str(self._files)
        with (
            prompt.open("rb") as stdin,
            (self._folder / "stdout").open("wb") as stdout,
            (self._folder / "stderr").open("wb") as stderr,
        ):
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", launch.command],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=self._files,
                env=variables,
                start_new_session=True,
            )
        try:
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, str(self._process.pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={},
                start_new_session=True,
            )
        except OSError:
            os.killpg(self._process.pid, signal.SIGKILL)
            raise

    def wait(self, desk: Desk) -> Exit | None:
        desk.wait(0.02)
        return None if self._process.poll() is None else self.stop()

    def stop(self) -> Exit:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with self._watchdog:
            self._watchdog.kill()
        return Exit(self._process.wait(), self._tail("stdout"), self._tail("stderr"))

    def _tail(self, name: str) -> str:
        with contextlib.suppress(FileNotFoundError), (self._folder / name).open("rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - KEPT_OUTPUT, 0))
            return file.read(KEPT_OUTPUT).decode(errors="replace")
        return ""
