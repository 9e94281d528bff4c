"""What each role of a team is offered: its prompt, its tools and its reference solution."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import gymnasium as gym

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import InputError
from orchard_gym.core.seam import AnyEnv, Info, ToolWrapper
from orchard_gym.core.tools import Tool
from orchard_gym.multiagent import partners
from orchard_gym.multiagent.access import Access
from orchard_gym.multiagent.message_tools import message_tool
from orchard_gym.multiagent.partners import Partner
from orchard_gym.multiagent.post import Post
from orchard_gym.multiagent.roles import Role, checked
from orchard_gym.wrappers.base import TEAM, Wrapper


class Roster(Wrapper):
    """The base of `Table`.

    Attributes:
        roles: All that an episode can have. `cast` holds the running episode's.
        turn: The role that is to act next.
    """

    _layer = TEAM

    def __init__(self, env: AnyEnv, roles: Sequence[Role | Mapping[str, Any]]) -> None:
        super().__init__(env)
        self.roles = {role.name: role for role in checked(roles)}

    def _begin(self, cast: dict[str, Role], inner: Iterable[ToolWrapper]) -> None:
        self.cast = cast
        self.lead = self.turn = self._actor = next(iter(cast))
        self.post = Post(list(cast))
        self._access = Access(self._base, cast, inner, self._withheld_tools())
        self._own = {name: {tool.name: tool for tool in self._own_tools(role)} for name, role in cast.items()}
        self._access.refuse_clashes(self._own)
        self._unread: dict[str, list[Info]] = {name: [] for name in cast}  # by its reference
        self._references: dict[str, tuple[Partner, Call | None]] = {}

    # What a built-in team changes.

    def _draw_cast(self) -> dict[str, Role]:
        return self.roles

    def _withheld_tools(self) -> Iterable[str]:
        return ()

    def _own_tools(self, role: Role) -> list[Tool]:
        """The team's tools, which take no simulated time. Their functions get the table as `self`."""
        return [
            message_tool(
                f"message_{name}",
                name,
                f"Write to {name}, and wait for the reply. {self.cast[name].about}".strip(),
            )
            for name in role.talks_to or ()
        ]

    def _prompt(self, role: Role, of_env: str) -> list[str]:
        return [of_env if role.sees_task else "", role.prompt, self._manners(role)]

    def _manners(self, role: Role) -> str:
        if not role.talks_to:
            return ""
        text = f"You are {role.name} in a team. After you write to someone, you wait for their reply."
        return text + " A reply with no tool call goes to whoever last wrote to you." * self._chats(role)

    def _chats(self, role: Role) -> bool:
        """Whether its plain text is a message to another role, and not the env's to read."""
        return bool(role.talks_to) and (not role.sees_task or role.tools == [])

    def rule_based(self, role: str) -> Partner | None:
        """One that needs no model, and no sight of the solution."""
        return None if self.roles[role].sees_task else partners.Runner()

    def _reference(self, role: str, planned: Call) -> Call | None:
        """`planned` is the next call of the env's own reference solution."""
        if not self.cast[role].sees_task:
            return self._rules_say(role, self.rule_based(role))
        owners = self._access.owners(planned.name)
        if role in owners:
            return planned
        for owner in owners:
            if owner in (self.cast[role].talks_to or ()):
                return Call(f"message_{owner}", {"content": partners.dictation(planned)})
        raise InputError(f"The solution calls {planned.name}, which {role} can neither call nor ask for.")

    def _through_lead(self, planned: Call) -> Call:
        """For a role that does the work but does not hear the user: a question for them goes to the lead."""
        if planned.name not in self._access.added_arguments:
            return planned
        return Call(f"message_{self.lead}", {"content": next(iter(planned.arguments.values()))})

    # What the `og.` functions give for a role.

    def observation_space_of(self, role: str) -> gym.Space[Any]:
        space: Any = self.observation_space
        return space if self.roles[role].sees_world else gym.spaces.Dict(text=space["text"])

    def tools_for(self, role: str, schemas: list[dict[str, Any]]) -> list[dict[str, Any]]:
        own = [json.loads(tool.schema_json) for tool in self._own[role].values()]
        return [each for each in schemas if self._access.is_offered(role, each["function"]["name"])] + own

    def prompt_for(self, role: str, prompt: str) -> str:
        return "\n\n".join(filter(None, self._prompt(self.cast[role], prompt)))

    def oracle_for(self, role: str, planned: Call) -> Call:
        return (None if self.post.is_idle(role) else self._reference(role, planned)) or Call("")

    def _rules_say(self, role: str, partner: Partner | None) -> Call | None:
        """What a rule-based partner would do now, having seen all that the role has."""
        if role not in self._references:
            assert partner is not None
            partner.learn(self._names_for(role), self._access.added_arguments)
            self._references[role] = partner, None
        partner, action = self._references[role]
        for seen in self._unread[role]:
            action = partner.decide(seen)
        self._unread[role].clear()
        self._references[role] = partner, action
        return action

    def _names_for(self, role: str) -> list[str]:
        return [*self._access.tools_of(role), *self._own[role]]

    def _on_tool_names(self, names: list[str]) -> list[str]:
        return self._names_for(self._actor)

    def _on_tools(self, schemas: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return self.tools_for(self.turn, schemas)

    def _on_system_prompt(self, prompt: str) -> str:
        return self.prompt_for(self.turn, prompt)

    def _on_oracle_action(self, action: Call) -> Call:
        return self.oracle_for(self.turn, action)
