"""`Orchard/Claw-User-v0`: an assistant, and a user who reveals a private goal in conversation."""

import random
from collections.abc import Iterable
from typing import Any

from orchard_gym.core.calls import Call, Result
from orchard_gym.core.capabilities import Strike
from orchard_gym.core.messages import Message
from orchard_gym.core.seam import AnyEnv, Info, Proceed
from orchard_gym.core.tools import Tool
from orchard_gym.envs.claw.env import ClawEnv
from orchard_gym.envs.claw.scenario import ANSWER
from orchard_gym.multiagent.message_tools import message_tool
from orchard_gym.multiagent.partners import Partner, Relay, from_user, letters, results
from orchard_gym.multiagent.roles import Role
from orchard_gym.multiagent.table import Table
from orchard_gym.multiagent.teams.customer import WithCustomer, has_customers
from orchard_gym.wrappers.user_noise import debts
from orchard_gym.wrappers.user_noise.debts import Debt
from orchard_gym.wrappers.user_noise.reader import Reader
from orchard_gym.wrappers.user_noise.retelling import Retelling

_GOAL = "What you want from your assistant now, which it does not know yet:\n"
_HOW_TO_END = "When you have finished, say so with the call that ends your turn."
_WITHHELD = 2  # details, by the rule-based user
_USER = Role(
    "user",
    tools=[],
    sees_world=False,
    prompt="""\
You play a person who is talking to their assistant. Private notes tell you what you want. Say it as that \
person would, in your own words and a little at a time, and give the details when you are asked. Before \
the assistant starts, make sure that it has every condition. Keep names, numbers, times and quoted text \
exact. Invent nothing: if the notes do not answer a question, say that you don't know. A reply with no \
tool call goes to the assistant.\
""",
)
_RULES_FOR_A_SCRIPTED_USER = ("- A message to the user ends", "- If part of a request")
_TALK = """\
- The user may not say everything at once. A reply with no tool call goes to them, takes no time, and ends \
nothing, so ask for what they left out.
- Call {answer} when your work is done, including any waiting. That ends your turn. Replies from other \
people may come after it, and start a new one.
- If part of a request stays ambiguous or impossible, do the rest, do not guess, and ask about that part \
in that closing call.\
"""
_ASSISTANT = Role("assistant", sees_world=True)


class WithUser(Table):
    team_name = "Orchard/Claw-User-v0"
    learner = _ASSISTANT.name
    _base: ClawEnv

    def __new__(cls, env: AnyEnv | None = None, **options: Any) -> Any:
        """τ²-bench's tasks have a conversation of their own. A copy is made with no `env`."""
        return (
            WithCustomer(env, **options) if env is not None and has_customers(env) else super().__new__(cls)
        )

    def __init__(self, env: AnyEnv, *, max_messages: int | None = None) -> None:
        self._goal = ""  # until the user has first spoken of it
        self._said: list[tuple[str, str]] = []
        super().__init__(env, roles=[_USER, _ASSISTANT], max_messages=max_messages)

    def _withheld_tools(self) -> Iterable[str]:
        return self._base._talk.quoting_tools  # they would show the goal

    def _prompt(self, role: Role, of_env: str) -> list[str]:
        if role.sees_task:
            return [role.prompt, self._access.added_prompt.strip()]
        rules = of_env.removesuffix(self._access.added_prompt).split("\n")
        talk = _TALK.format(answer=self._access.shown(ANSWER))
        kept = [rule for rule in rules if not rule.startswith(_RULES_FOR_A_SCRIPTED_USER)]
        return ["\n".join([*kept[:3], talk, *kept[3:]])]

    def _own_tools(self, role: Role) -> list[Tool]:
        if role.sees_task:
            return super()._own_tools(role)
        return [
            message_tool("message_user", _USER.name, "Ask or tell the user something. Your turn goes on.")
        ]

    def _on_opening(self, messages: list[Message]) -> None:
        self._goal, self._said = "", []
        super()._on_opening(messages)

    def _hear_user(self, role: str, message: Message) -> None:
        self._goal = message["content"]
        super()._hear_user(role, message | {"content": _GOAL + message["content"]})

    def send(self, recipient: str, text: str, *, wakes: bool = True) -> None:
        if self._actor == self.lead:
            self._said.append((self._goal, text))
            self._goal = ""
        super().send(recipient, text, wakes=wakes)

    def _said_for_user(self) -> Iterable[tuple[str, str]]:
        return self._said

    def _on_call(self, call: Call, proceed: Proceed) -> Result:
        result = super()._on_call(call, proceed)
        if not result.is_error and self._access.true(call.name) == ANSWER:
            text = next(iter(call.arguments.values()), "")
            self.send(self.lead, str(text), wakes=False)  # the scenario says whether they have more to ask
        return result

    def rule_based(self, role: str) -> Partner | None:
        return TerseUser() if role == _USER.name else None

    def _reference(self, role: str, planned: Call) -> Call | None:
        if role == self.lead:
            return self._rules_say(role, TerseUser())
        return self._rules_say(role, _Listener()) or self._through_lead(planned)


class TerseUser(Relay):
    """States each goal with details left out, and gives those that a question is about."""

    def __init__(self) -> None:
        super().__init__(_ASSISTANT.name)
        self._debts: list[Debt] = []
        self._phrases: list[str] = []

    def decide(self, info: Info) -> Call | None:
        said = [message["content"] for message in results(info)]
        said += [self._tersely(note.removeprefix(_GOAL)) for note in from_user(info)]
        if said:
            return self._say(self._listener, "\n\n".join(said))
        question = "\n".join(message["content"] for message in letters(info))
        self._debts = [debt for debt in self._debts if debt.swaps]
        if question and self._work_tools and not self._debts:
            return self._ask_user(question)
        said = debts.answer(question, self._debts)
        return self._say(
            self._listener, "\n\n".join([*said, *[_HOW_TO_END] * (debts.NOTHING_TO_ADD in said)])
        )

    def _tersely(self, goal: str) -> str:
        told = Retelling(goal, core=goal)
        told.withhold(Strike("ambiguous", _WITHHELD, random.Random(goal), lambda _: True), self._phrases)
        if told.debt:
            self._debts.append(told.debt)
            self._phrases += [swap.shown for swap in told.debt.swaps]
        return told.text


class _Listener(Partner):
    """The reference assistant's questions: it asks about vague wording until none is left."""

    def __init__(self) -> None:
        super().__init__()
        self._reader, self._has_asked = Reader(), False

    def decide(self, info: Info) -> Call | None:
        for message in letters(info):
            if self._has_asked:
                self._reader.saw_answer(message["content"])
            else:
                self._reader.saw_message(message["content"], may_be_vague=True, must_confirm=False)
        question = self._reader.question()
        self._has_asked = question is not None
        return None if question is None else self._say(_USER.name, question)
