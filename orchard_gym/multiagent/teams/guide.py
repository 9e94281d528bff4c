"""`Orchard/GUI-Guide-v0`: a guide who knows the task, and an operator who has the browser."""

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import InputError
from orchard_gym.core.messages import Message
from orchard_gym.core.seam import AnyEnv
from orchard_gym.envs.gui.env import GUIEnv
from orchard_gym.multiagent.partners import SCREEN, Partner, Relay, Runner
from orchard_gym.multiagent.roles import Role
from orchard_gym.multiagent.table import Table

_GUIDE = Role(
    "guide",
    tools=[],
    sees_world=False,
    prompt="The user gives you a task in a web browser, which you can neither see nor use. An operator can, "
    "but knows only what you tell them. Guide them until they have finished it, with the answer if "
    "one was asked for. A reply with no tool call goes to them.",
    about="They know the task, and cannot see the screen.",
)
_OPERATOR = Role(
    "operator",
    sees_world=True,
    prompt="You are not told the task. A guide knows it, but cannot see the screen. Do what they say, and "
    "write to them when you need to know more.",
    about="They see the screen and use the browser, and do not know the task.",
)


_UNDER_A_FORMAT = "To write to the guide, call message_guide(content='...'). Any other talk ends the task."


class Guide(Table):
    team_name = "Orchard/GUI-Guide-v0"
    learner = _OPERATOR.name
    _base: GUIEnv
    _must_dictate = False

    def __init__(self, env: AnyEnv, *, max_messages: int | None = None) -> None:
        super().__init__(env, roles=[_GUIDE, _OPERATOR], max_messages=max_messages)
        if self._base._taskset.name.startswith("miniwob-v"):
            raise InputError("MiniWoB++'s pages show their task, so an operator would need no guide.")

    def _prompt(self, role: Role, of_env: str) -> list[str]:
        added = self._access.added_prompt  # on how to ask the user, whom only the guide hears
        if role.sees_task:
            return [role.prompt, added.strip()]
        return [of_env.removesuffix(added), role.prompt, _UNDER_A_FORMAT * (not self._chats(role))]

    def _chats(self, role: Role) -> bool:
        return role.sees_task or self._base._format is None

    def _on_opening(self, messages: list[Message]) -> None:
        self._must_dictate = False
        super()._on_opening(messages)

    def send(self, recipient: str, text: str, *, wakes: bool = True) -> None:
        self._must_dictate |= recipient == self.lead and SCREEN in text  # the rule-based operator's words
        super().send(recipient, text, wakes=wakes)

    def rule_based(self, role: str) -> Partner | None:
        return Relay(_OPERATOR.name) if role == _GUIDE.name else Runner()

    def _reference(self, role: str, planned: Call) -> Call | None:
        if role != self.lead:
            return self._through_lead(planned)
        if self._must_dictate:
            return super()._reference(role, planned)
        return self._rules_say(role, self.rule_based(role))
