"""Servers among a scenario's apps: as its file names them, and then as they list themselves."""

import copy
import dataclasses
import functools
from collections.abc import Collection, Sequence

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.mounts.app import ServerApp, ServerTool, app_with
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.scenario import Event, Installed, Scenario, references


def stand_ins(servers: Collection[str], events: Sequence[Event]) -> dict[str, Installed]:
    """Loading starts no server, so until `reset` each has just the tools that the events name."""
    calls = [(Call(event.tool, event.arguments), True) for event in events]
    calls += [(read, False) for event in events for read in event.reads]
    apps = {}
    for server in servers:
        tools: dict[str, ServerTool] = {}
        for call, writes in calls:
            app, _, name = call.name.partition("__")
            if app == server:
                tool = tools.setdefault(
                    name, ServerTool(app, {"name": name, "inputSchema": {}}, writes=writes)
                )
                tool.argument_names += tuple(call.arguments)
        if tools:
            apps[server] = Installed(app_with(server, list(tools.values())), {})
    for event in events:
        if event.kind != "oracle" and event.tool.partition("__")[0] in apps:
            raise ValueError(f"event {event.id}: only the oracle's events can call an MCP server.")
    return apps


@functools.lru_cache(maxsize=64)
def with_servers(plan: Plan, kinds: tuple[type[ServerApp], ...]) -> Plan:
    """Raises a `ValueError` if the scenario does not fit the servers' real tools."""
    apps = plan.scenario.apps
    named = [kind.__name__ for kind in kinds if kind.__name__ in apps]
    if taken := [name for name in named if not issubclass(apps[name].kind, ServerApp)]:
        raise ValueError(f"it already has an app called {taken[0]}. Give the server another name.")
    scenario = dataclasses.replace(
        plan.scenario, apps={**apps, **{kind.__name__: Installed(kind, {}) for kind in kinds}}
    )
    if not named:  # what it expects stays the same
        plan = copy.copy(plan)
        plan.scenario = scenario
        return plan
    for event in scenario.events:
        for read in event.reads:
            if (tool := scenario.agent_tools.get(read.name)) is None or (
                isinstance(tool, ServerTool) and tool.writes
            ):
                raise ValueError(f"event {event.id}: orchard.reads: {read.name} is no read of its server.")
            try:
                if not references(read.arguments):
                    tool.check(read.arguments)
            except ToolError as error:
                raise ValueError(f"event {event.id}: {error}") from None
    check_references(scenario)
    return Plan(scenario)


def check_references(scenario: Scenario) -> None:
    """A server's result is known only in the agent's play, so the verifier can follow it only so far."""

    def tool_of(reference: str) -> object:
        source = scenario.by_id.get(reference) or scenario.by_id[reference.rpartition(".")[0]]
        return scenario.tools.get(source.tool)

    for event in scenario.events:
        for name, value in event.arguments.items():
            sources = list(map(tool_of, references(value)))
            if any(isinstance(source, ServerTool) for source in sources) and not (
                isinstance(scenario.tools.get(event.tool), ServerTool)
                and all(isinstance(item, str) for item in (value if isinstance(value, list) else [value]))
                and all(isinstance(source, ServerTool) and source.writes for source in sources)
            ):
                raise ValueError(
                    f"event {event.id}: {name} refers to an MCP server's result. That works only for a "
                    "write's result, as an argument of a server's tool or in a list of them."
                )
