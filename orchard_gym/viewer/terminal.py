"""Play a game at a prompt."""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

from orchard_gym.core import storage
from orchard_gym.core.calls import FINISH
from orchard_gym.core.errors import ForkError, InputError
from orchard_gym.core.terminal import printable
from orchard_gym.rollouts.episodes import has_ended
from orchard_gym.traces.format import Seen, Step
from orchard_gym.viewer import typed
from orchard_gym.viewer.game import Game

_HELP = """\
tool value name=value   Call a tool. Quote values that have spaces; write lists as 1,2 or as JSON
any other text          A command if there is a shell, else the action itself. A final \\ continues it
/tools [WORD]           List the tools, or describe those with this word in their names
/prompt                 Show the system prompt
/hint                   Show the reference solution's next action
/oracle                 Take that action
/pass                   Take an empty action, which in a team passes the turn
/back [N]               Take back the last N steps, by forking
/finish                 Have the work scored as it stands, as the end of input does too
/quit                   Leave without a verdict\
"""
_STYLES = {"user": "cyan", "notification": "yellow"}


class Terminal:
    def __init__(self, game: Game) -> None:
        self.game = game
        self._console = Console(soft_wrap=True, highlight=False)
        self._folder = tempfile.TemporaryDirectory(prefix="play-", dir=storage.scratch())

    def close(self) -> None:
        self.game.close()
        self._folder.cleanup()

    def play(self) -> None:
        trace = self.game.trace
        self._say(f"Task {trace.task_id}. /help lists the commands, and /tools the tools.", "bold")
        assert trace.start is not None
        self._show(trace.start)
        for step in trace.steps:
            self._say(f"{step.role or ''}> {step.action}", "green")
            self._show(step)
        self._say("\n".join(self.game.notices), "yellow")
        self._complete_with_tab()
        while not has_ended(self.game.trace):
            try:
                if (line := self._read()).strip() == "/quit":
                    return
                if line.strip():
                    self._obey(line)
            except (InputError, ForkError) as error:
                self._say(str(error), "red")
        trace = self.game.trace
        outcome = f"Fault {trace.fault}" if trace.fault else "Success" if trace.is_success else "Failure"
        self._say(f"{outcome}, reward {trace.reward:g}. {trace.reason or ''}", "bold")

    @property
    def _role(self) -> str:
        trace = self.game.trace
        seen = trace.steps[-1] if trace.steps else trace.start
        return str(seen.info.get("role", "")) if trace.roles and seen else ""

    @property
    def _side(self) -> dict[str, object]:
        trace = self.game.trace
        return (trace.roles or {}).get(self._role) or dict(trace)

    @property
    def _tools(self) -> typed.Tools:
        return {tool["function"]["name"]: tool["function"] for tool in self._side["tools"]}  # type: ignore[attr-defined]

    def _read(self) -> str:
        lines: list[str] = []
        try:
            while (line := input("" if lines else f"{printable(self._role)}> ")).endswith("\\"):
                lines.append(line[:-1])
        except EOFError:
            line = "" if lines else "/finish"
        if not sys.stdin.isatty():
            self._say("\n".join([*lines, line]) or " ")
        return "\n".join([*lines, line])

    def _obey(self, line: str) -> None:
        word, _, rest = line.strip().partition(" ")
        match word:
            case "/help":
                self._say(_HELP)
            case "/tools":
                self._list_tools(rest.strip())
            case "/prompt":
                self._say(str(self._side["system_prompt"]))
            case "/hint":
                self._say(self.game.hint() or "Pass.")
            case "/oracle":
                self._say(action := self.game.hint(), "green")
                self._act(action)
            case "/pass":
                self._act("")
            case "/back":
                self._back(rest.strip() or "1")
            case "/finish":
                self._act(FINISH)
            case _ if word.startswith("/") and word[1:].isalpha():
                raise InputError(f"There is no command {word}. /help lists them.")
            case _:
                self._act(typed.action_for(line, self._tools))

    def _act(self, action: str) -> None:
        seen = len(self.game.trace.steps)
        self.game.act(action)
        for step in self.game.trace.steps[seen:]:
            self._show(step)

    def _back(self, count: str) -> None:
        game, steps = self.game, len(self.game.trace.steps)
        if not (count.isascii() and count.isdecimal() and len(count) < 9 and 0 < int(count) <= steps):
            raise InputError(f"There are {steps} steps to take back.")
        self.game = Game.fork(game.recipe, game.trace, steps - int(count))
        game.close()
        trace = self.game.trace
        self._say("\n".join([f"Back at step {len(trace.steps)}.", *self.game.notices]), "yellow")
        assert trace.start is not None
        self._show(trace.steps[-1] if trace.steps else trace.start)

    def _list_tools(self, word: str) -> None:
        for name, tool in self._tools.items():
            if word.lower() in name.lower():
                self._say(typed.signature(tool), "bold" if word else "")
                if word:
                    self._say(tool.get("description", ""))
                    for argument, schema in tool.get("parameters", {}).get("properties", {}).items():
                        self._say(f"  {argument}: {json.dumps(schema, ensure_ascii=False)}", "dim")

    def _show(self, seen: Seen) -> None:
        for message in seen.messages:
            self._say(
                message["content"], "red" if message.get("is_error") else _STYLES.get(message["role"], "")
            )
        if seen.image and not (isinstance(seen, Step) and (seen.terminated or seen.truncated)):
            for each in seen.info.get("elements", ()):
                self._say(f"  element={each['id']} {each['role']} {each['name']}", "dim")
            (file := Path(self._folder.name, "screen.png")).write_bytes(self.game.trace.png(seen.image))
            self._say(f"Screenshot: {file}", "dim")

    def _say(self, text: str, style: str = "") -> None:
        if text:
            self._console.print(Text(printable(text), style))

    def _complete_with_tab(self) -> None:
        if not sys.stdin.isatty():
            return
        with contextlib.suppress(ImportError):
            import readline

            def complete(start: str, place: int) -> str | None:
                commands = [line.split()[0] for line in _HELP.splitlines() if line.startswith("/")]
                found = [f"{name} " for name in (*self._tools, *commands) if name.startswith(start)]
                return found[place] if place < len(found) else None

            readline.set_completer(complete)
            readline.set_completer_delims(" ")
            readline.parse_and_bind("tab: complete")
