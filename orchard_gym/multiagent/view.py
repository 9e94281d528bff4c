"""One role's side of a team, for the `og.` functions and for an agent's `start`."""

from typing import Any, NoReturn

from orchard_gym.core import seam
from orchard_gym.core.calls import Call
from orchard_gym.core.errors import InputError
from orchard_gym.core.seam import AnyEnv, Hooks, ToolWrapper
from orchard_gym.multiagent.table import Table, table_of
from orchard_gym.wrappers.base import TEAM


class View(ToolWrapper):
    """Stands in for the table among the hooks, with its own role in place of whoever's turn it is."""

    _layer = TEAM

    def __init__(self, env: AnyEnv, role: str) -> None:
        super().__init__(env)
        table = table_of(env)
        assert table is not None
        self._table, self.role = table, role

    @property
    def _hooks(self) -> Hooks:
        if self.role not in self._table.cast:
            raise InputError(f"{self.role} has no part in this episode.")
        # A partner is asked in the middle of a step, which may have come through wrappers further out.
        wrappers = [*seam.hooks_of(self.env).wrappers, *seam.active_hooks(self._base).wrappers]
        return Hooks(
            [*(each for each in dict.fromkeys(wrappers) if not isinstance(each, Table)), self], self._base
        )

    def _on_tools(self, schemas: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return self._table.tools_for(self.role, schemas)

    def _on_system_prompt(self, prompt: str) -> str:
        return self._table.prompt_for(self.role, prompt)

    def _on_oracle_action(self, action: Call) -> Call:
        return self._table.oracle_for(self.role, action)

    def step(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("A view only describes a role. Step, reset and finish the team itself.")

    reset = step

    def close(self) -> None:
        pass
