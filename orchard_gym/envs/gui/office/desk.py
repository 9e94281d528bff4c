"""What the pages may do with a Claw session: read its apps' state, and call the agent's tools."""

from typing import Any

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.session import Session


class Desk:
    def __init__(self, session: Session) -> None:
        self._session, self._world = session, session.world

    @property
    def now(self) -> float:
        return self._world.now

    def has(self, app: str) -> bool:
        return app in self._world.scenario.apps

    def state(self, app: str) -> Record:
        """Shared with other episodes, so never to be changed."""
        return self._world.app(app).state

    def rows(self, app: str, table: str) -> list[Record]:
        return list(self.state(app)[table].values()) if self.has(app) else []

    def call(self, name: str, /, **arguments: Any) -> Any:
        """Raises `ToolError`. Only a write takes time, so looking around never moves the clock."""
        tool = self._world.scenario.agent_tools[name]
        try:
            return self._session.call(tool, tool.check(arguments))
        finally:
            if tool.writes:
                self._session.after_call()

    @property
    def contacts(self) -> list[Record]:
        return self.rows("Contacts", "contacts")

    @property
    def user_name(self) -> str:
        """Empty if none of the scenario's apps knows it."""
        names = [full_name(contact) for contact in self.contacts if contact["is_user"]]
        names += [self.state(app)["current_user_name"] for app in ("Messages", "Chats") if self.has(app)]
        return next(filter(None, names), "")
