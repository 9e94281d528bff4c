"""How a shell and a remote sandbox go wrong, and how the reference solution gets over it."""

import re
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from orchard_gym.core.calls import Call, Result
from orchard_gym.core.capabilities import Strike
from orchard_gym.core.errors import ToolError
from orchard_gym.core.garbling import Garbled
from orchard_gym.core.seam import Proceed
from orchard_gym.core.trouble import ServiceTrouble
from orchard_gym.envs.swe import attempts, commands, editor, flaky_tests, garbling

if TYPE_CHECKING:
    from orchard_gym.envs.swe.env import SWEEnv

NO_OUTPUT = "(no output)"

_EDITORS = ("view_file", "edit_file", "write_file")
_SHELL_REFUSALS = (
    "bash: fork: retry: Resource temporarily unavailable\n" * 4
    + "bash: fork: Resource temporarily unavailable\n[exit code 254]",
    "bash: fork: Cannot allocate memory\n[exit code 254]",
    "Error response from daemon: too many exec sessions, the command was not started\n[exit code 125]",
    "Error response from daemon: the container is busy, try again\n[exit code 125]",
    "shell-init: error retrieving current directory: getcwd: Stale file handle\n[exit code 126]",
    "OCI runtime exec failed: unable to start container process: resource temporarily unavailable\n"
    "[exit code 126]",
)
_SHELL_SILENCES = (
    "client_loop: send disconnect: Broken pipe\n[exit code 255]",
    "Connection to sandbox closed by remote host.\n[exit code 255]",
    "error: lost the exec stream: websocket: close 1006 (abnormal closure): unexpected EOF\n[exit code 1]",
    "read unix @->/run/sandbox.sock: read: connection reset by peer\n[exit code 1]",
)
_FILE_REFUSALS = (
    "Stale file handle",
    "Resource temporarily unavailable",
    "Device or resource busy",
    "Too many open files in system",
)
_FILE_SILENCES = ("Connection reset by peer", "Connection timed out", "Software caused connection abort")

_STATUS = re.compile(r"\[(?:exit code \d+|stopped after \S+ seconds)\]\Z")
_DURATION = re.compile(r"(?<= in )\d+\.\d+ ?s(?:econds)?\b.*")
_WHAT_CHANGED = Call("bash", {"command": "git status --short && git diff"})
_SEARCHES = ("grep", "egrep", "fgrep", "rg", "git grep")
_FILTERS = frozenset({"head", "tail", "sort", "uniq", "cut", *_SEARCHES})
_REMEMBERED_READS = 8


class ShellTrouble(ServiceTrouble):
    """The base class's errors stand for the two ways to fail, and each tool words them in its own form."""

    env: "SWEEnv"

    def __init__(self, env: "SWEEnv") -> None:
        super().__init__(env)
        self._solution = list(env._episode.solution_left or ()) if env._episode else []
        self._unchecked: Call | None = None  # a step of the solution whose effect no read would show
        self._earlier: list[tuple[Call, str]] = []  # reads, with their last true results
        self._is_garbled = False

    def can_repeat(self, call: Call) -> bool:
        if call.name != "bash":
            return super().can_repeat(call)
        command = _text(call, "command")
        return commands.can_repeat(command) or attempts.is_patch_check(command)

    # Failures.

    def disturb(self, call: Call, proceed: Proceed, strike: Strike) -> Result:
        if strike.kind != "failure":
            result = super().disturb(call, proceed, strike)
            self._is_garbled = bool(strike.detail)
            return result
        self._unchecked = call if call in self._solution and not self._is_checkable(call) else None
        result = super().disturb(call, proceed, strike)
        worded = strike.detail and _failures(call, is_silent=result in self.silences)
        return strike.rng.choice(worded) if worded else result

    def saw(self, call: Call, result: Result) -> None:
        is_garbled, self._is_garbled = self._is_garbled, False
        if result in _failures(call, is_silent=True):
            result = self.silences[0]
        elif result in _failures(call, is_silent=False):
            result = self.refusals[0]
        elif not result.is_error and self.env._only_reads(call):
            if not is_garbled:
                others = [each for each in self._earlier if each[0] != call]
                self._earlier = [*others[1 - _REMEMBERED_READS :], (call, result.content)]
        elif call.name == "bash":  # two runs of the tests agree, however long each took
            result = Result(_DURATION.sub("", result.content), result.is_error)
        super().saw(call, result)

    def check(self, write: Call) -> Call | None:
        if write == self._unchecked:
            return None
        if write.name == "bash":
            check = attempts.patch_check(_text(write, "command"))
            return Call("bash", {"command": check}) if check else _WHAT_CHANGED
        return Call("view_file", {"path": _text(write, "path")}) if write.name in _EDITORS else None

    def took_effect(self, write: Call, shown: Result) -> bool:
        if shown.is_error:
            return False
        if write.name == "bash":
            return not _STATUS.search(shown.content)
        text = editor.text_in(shown.content)
        if write.name == "write_file":
            return text == editor.text_in(editor.shown(_text(write, "content").encode(errors="replace")))
        old, new = _text(write, "old"), _text(write, "new")
        return new in text and (old in new or old not in text)

    def _is_checkable(self, write: Call) -> bool:
        """Whether its check would come out one way now, and the other way once it has run."""
        if write.name == "bash":
            return attempts.patch_check(_text(write, "command")) is not None
        if write.name not in ("edit_file", "write_file"):
            return False
        try:
            data = editor.read(self.env._sandbox, _text(write, "path"))
            if self.took_effect(write, Result(editor.shown(data))):
                return False
        except ToolError:
            data = b""
        if write.name == "write_file":
            return True
        old, new = (_text(write, name).encode(errors="replace") for name in ("old", "new"))
        is_plain = data.count(old) == 1 and b"\r" not in data
        return is_plain and self.took_effect(write, Result(editor.shown(data.replace(old, new))))

    # Garbled results.

    def garble(self, call: Call, text: str, strike: Strike) -> Garbled:
        if call.name == "bash":
            return self._garble_shell(call, text, strike)
        if call.name not in _EDITORS:  # a subclass's own tool
            return super().garble(call, text, strike)
        level, rng = strike.level, strike.rng
        if strike.kind == "incomplete":
            return garbling.shortened(text, level, rng, whole_lines=True)
        if strike.kind == "misleading":
            return self._stale(call, text) or garbling.older_text(text, level, rng)
        repeated = call.name == "view_file" and rng.random() < 0.5 and garbling.with_repeats(text, level, rng)
        return repeated or garbling.with_client_warnings(text, level, rng)

    def _garble_shell(self, call: Call, text: str, strike: Strike) -> Garbled:
        level, rng, command = strike.level, strike.rng, _text(call, "command")
        status = found[0] if (found := _STATUS.search(text)) else ""
        output = "" if text == NO_OUTPUT else text.removesuffix(status)
        if strike.kind == "misleading":
            return self._mislead(call, output, status, strike)
        if strike.kind == "incomplete":
            garbled = garbling.shortened(output, level, rng)
        else:  # lines that came twice can be told from true ones only by running it again
            repeated = (
                rng.random() < 0.3 and self.can_repeat(call) and garbling.with_repeats(output, level, rng)
            )
            garbled = repeated or garbling.with_shell_warnings(output, command, level, rng)
        return garbled and (shell_text(garbled[0], status), garbled[1])

    def _mislead(self, call: Call, output: str, status: str, strike: Strike) -> Garbled:
        level, rng, command = strike.level, strike.rng, _text(call, "command")
        if not (parts := commands.parts_of(command)):
            return None
        if any(map(commands.runs_tests, parts)):
            flipped = flaky_tests.flip(output, lambda: self._cases(command, output), rng)
            if flipped and commands.runs_tests(parts[-1]):
                status = "" if flipped.passes else "[exit code 1]"
            detail = "Failing tests passed." if flipped and flipped.passes else "A passing test failed."
            return flipped and (shell_text(flipped.output, status), detail)
        if stale := self._stale(call, shell_text(output, status)):
            return stale
        first, *rest = programs = [" ".join(part[: 1 + (part[0] == "git")]) for part in parts]
        if not output or status or not _FILTERS.issuperset(rest) or re.search(r" -\w*c|--count", command):
            return None
        if first in _SEARCHES or (first == "find" and "name " in command) or first == "git diff":
            return shell_text("", "[exit code 1]" if programs[-1] in _SEARCHES else ""), "It found nothing."
        if first in ("ls", "find", "git ls-files"):
            garbled = garbling.older_listing(output, level, rng)
        elif first in ("cat", "head", "tail", "nl", "sed"):
            garbled = garbling.older_text(output, level, rng)
        else:
            return None
        return garbled and (shell_text(garbled[0], ""), garbled[1])

    def _stale(self, call: Call, text: str) -> Garbled:
        earlier = next((shown for read, shown in self._earlier if read == call and shown != text), None)
        return None if earlier is None else (earlier, "It showed the same as before the last change.")

    def _cases(self, command: str, output: str) -> Sequence[flaky_tests.Case]:
        """Tests that the command may have run. They are the agent's own, and so give no hidden one away."""
        root = shlex.quote(self.env._running.workdir)
        search = f"git -C {root} grep -nE '^(class |(    )?def test)' -- '*test*.py'"
        cases = flaky_tests.cases_in(self.env._sandbox.run(search, timeout=10, max_output=2**20).output)
        words = set(re.findall(r"\w+", command))
        for is_named in (
            lambda case: case.path.rpartition("/")[2].removesuffix(".py") in words,
            lambda case: case.path in output,
            lambda case: case.owner in words,
            lambda case: case.name in words,
        ):
            cases = list(filter(is_named, cases)) or cases
        return cases


def shell_text(output: str, status: str) -> str:
    """A command's result as `bash` gives it."""
    if not status:
        return output or NO_OUTPUT
    return f"{output}\n{status}" if output and not output.endswith("\n") else output + status


def _text(call: Call, name: str) -> str:
    """The call has not been checked yet."""
    return value if isinstance(value := call.arguments.get(name), str) else ""


def _failures(call: Call, *, is_silent: bool) -> list[Result]:
    if call.name == "bash":
        return list(map(Result, _SHELL_SILENCES if is_silent else _SHELL_REFUSALS))
    reasons = (_FILE_SILENCES if is_silent else _FILE_REFUSALS) if call.name in _EDITORS else ()
    return [Result.error(f"{_text(call, 'path')[:4096]}: {reason}.") for reason in reasons]
