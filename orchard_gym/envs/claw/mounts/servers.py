"""An env's servers: started for each episode, and called so that each breakdown is laid at the right door."""

import functools
import json
from typing import Any, NoReturn

from orchard_gym.core.errors import EpisodeFailed, Fault, ForkError, InputError, ToolError
from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.mounts.app import ServerApp, ServerTool, app_with
from orchard_gym.envs.claw.mounts.connection import Connection, Reply, Silent
from orchard_gym.envs.claw.mounts.scenarios import with_servers
from orchard_gym.envs.claw.mounts.settings import Settings
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.session import Session


class Servers:
    def __init__(self, settings: dict[str, Settings]) -> None:
        self._settings = settings
        self.names = tuple(settings)
        self._connections: dict[str, Connection] = {}
        self._called: set[str] = set()

    def start(self, plan: Plan) -> Plan:
        """The plan, with the servers among its scenario's apps."""
        try:
            for name, settings in self._settings.items():
                self._connections[name] = Connection(name, settings)
            kinds = tuple(map(self._app_of, self.names))
            try:
                return with_servers(plan, kinds)  # type: ignore[arg-type]
            except ValueError as error:
                raise InputError(f"Task {plan.scenario.id} does not fit the MCP servers: {error}") from None
        except BaseException:
            self.end()
            raise

    def call(self, session: Session, tool: ServerTool, arguments: Record, deadline: float) -> str:
        self._check_before_call(tool.app, deadline)
        try:
            reply = self._call(tool, arguments, deadline)
        except ToolError:
            raise
        except BaseException:
            if tool.writes:  # the time ran out, and the episode may still be scored
                session.world.ending = session.world.failure = f"{tool.name} may or may not have run."
            raise
        app: Any = session.world.app(tool.app)
        app.result = reply.value
        session.call(tool, arguments)
        return reply.text

    def end(self) -> None:
        self._called.clear()
        while self._connections:
            self._connections.popitem()[1].close()

    def _app_of(self, name: str) -> type[ServerApp]:
        try:
            listing = json.dumps(self._connections[name].list_tools())
            return _app_for(name, listing, tuple(self._settings[name].read_only))
        except Silent as error:
            raise Fault(self._report(name, "did not start", error), code="setup_failed") from None
        except ValueError as error:
            raise InputError(f"mcp_servers: {name}: {error}") from None

    def _check_before_call(self, name: str, deadline: float) -> None:
        connection = self._connections[name]
        # Nothing but this agent has touched a process of ours. Others may have broken a shared server.
        if connection.settings.url or name not in self._called:
            try:
                connection.check(deadline)
            except Silent as error:
                raise Fault(self._report(name, "cannot be reached", error)) from None
        self._called.add(name)

    def _call(self, tool: ServerTool, arguments: Record, deadline: float) -> Reply:
        """Arguments can crash or hang a server, so as a fault that would be a way out of a lost episode."""
        connection = self._connections[tool.app]
        try:
            return connection.call(tool.listed_name, arguments, deadline)
        except Silent as error:
            problem = f"{tool.name} broke off: {error}."
        if tool.writes:
            raise EpisodeFailed(f"{problem} Nobody can tell what it has changed.")
        try:
            connection.check(deadline)
        except Silent:
            raise EpisodeFailed(f"{problem} The {tool.app} app no longer answers.") from None
        raise ToolError(problem)

    def _report(self, name: str, what: str, error: Silent) -> str:
        said = self._connections[name].last_words()
        return f"The MCP server {name} {what}: {error}." + (f" It wrote: {said}" if said else "")

    def __deepcopy__(self, memo: object) -> NoReturn:
        raise ForkError(
            f"An env with a real MCP server ({', '.join(self.names)}) can neither fork nor repeat: "
            "the server's state is outside it."
        )


@functools.lru_cache(maxsize=64)
def _app_for(name: str, listing: str, reads: tuple[str, ...]) -> type[ServerApp]:
    """The same class for the same tools, so that what is worked out for a scenario is kept."""
    listed = json.loads(listing)
    if unknown := set(reads).difference(tool["name"] for tool in listed):
        raise ValueError(f"read_only names {min(unknown)!r}, but the server has no such tool.")

    def writes(tool: Record) -> bool:
        return not (tool["name"] in reads or tool.get("annotations", {}).get("readOnlyHint"))

    return app_with(name, [ServerTool(name, tool, writes=writes(tool)) for tool in listed])
