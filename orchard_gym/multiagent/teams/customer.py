"""`Orchard/Claw-User-v0` on τ²-bench's retail tasks, where the conversation is the whole episode."""

import re
from collections.abc import Iterable

from orchard_gym.core.calls import Call, Result
from orchard_gym.core.errors import Fault, InputError, ToolError
from orchard_gym.core.messages import Message
from orchard_gym.core.seam import AnyEnv, Info, Proceed, ToolWrapper
from orchard_gym.core.tools import Tool
from orchard_gym.envs.claw.env import ClawEnv
from orchard_gym.envs.claw.scenario import ANSWER
from orchard_gym.envs.claw.task import plan_of
from orchard_gym.envs.claw.tau2 import case
from orchard_gym.envs.claw.tau2.retail import TRANSFER
from orchard_gym.envs.claw.tau2.session import ASSISTANT, CUSTOMER, RetailSession
from orchard_gym.multiagent.message_tools import message_tool
from orchard_gym.multiagent.partners import Partner, Relay, from_user, letters, results
from orchard_gym.multiagent.roles import Role
from orchard_gym.multiagent.table import Table
from orchard_gym.wrappers.base import NAMES
from orchard_gym.wrappers.user_noise.asking import is_question

_NOTES = "Your private notes follow. Write your next message to the shop's assistant.\n\n"
_ENDING = re.compile(r"###(?:STOP|TRANSFER|OUT-OF-SCOPE)###")
_USER = Role(
    "user",
    tools=[],
    sees_world=False,
    prompt="""\
You play a customer in a chat with a shop's assistant, and you write first. Private notes say who you are \
and what you want. Keep to them, with every condition, and stay the customer throughout.

- A reply with no tool call goes to the assistant. Write one short message at a time, in your own words.
- Say a little at first, and give details when you are asked. Keep names, ids and numbers exact.
- Invent nothing: what the notes do not say, you don't know.
- Call end_conversation once the assistant has done or refused all that you want, or if the notes leave you \
no way to go on. After you agree to something, wait until you are told that it is done.\
""",
)
_ASSISTANT = Role(
    "assistant",
    sees_world=True,
    prompt="A reply with no tool call goes to the customer, who answers. They end the conversation, and so "
    "does a transfer to a person: say all that you have to before you transfer.",
)
_MOST_EARLY_EXITS = 3
_WHO = "Who am I speaking to, and is there more that I should know before I start?"
_MORE = "Is there anything else I can help with?"


def has_customers(env: AnyEnv) -> bool:
    base = env.unwrapped
    return isinstance(base, ClawEnv) and isinstance(plan_of(base._tasks()[0]), case.Case)


def end_conversation(table: "WithCustomer") -> str:
    """Leave the chat for good. The assistant can do nothing more for you afterwards."""
    table.leave()
    return "You have left."


_END = Tool(end_conversation, ends_episode=True)


class WithCustomer(Table):
    team_name = "Orchard/Claw-User-v0"
    learner = _ASSISTANT.name
    _base: ClawEnv

    def __init__(self, env: AnyEnv, *, max_messages: int | None = None) -> None:
        super().__init__(env, roles=[_USER, _ASSISTANT], max_messages=max_messages)

    def _begin(self, cast: dict[str, Role], inner: Iterable[ToolWrapper]) -> None:
        super()._begin(cast, inner := list(inner))
        self._has_served, self._early_exits = False, 0
        self._renamers = [wrapper for wrapper in inner if wrapper._layer == NAMES]

    @property
    def _session(self) -> RetailSession:
        if not isinstance(session := self._base._running, RetailSession):
            raise InputError(f"{self.team_name} cannot mix τ²-bench's tasks with others in one taskset.")
        return session

    def _withheld_tools(self) -> Iterable[str]:
        return [ANSWER]

    def _prompt(self, role: Role, of_env: str) -> list[str]:
        if role.sees_task:
            return [role.prompt, self._access.added_prompt.strip()]
        return [of_env.rpartition(case.POLICY_END)[0] + case.POLICY_END, role.prompt]

    def _own_tools(self, role: Role) -> list[Tool]:
        if role.sees_task:
            return [*super()._own_tools(role), _END]
        return [message_tool("message_user", _USER.name, "Write to the customer, and wait for their reply.")]

    def _hear_user(self, role: str, message: Message) -> None:
        super()._hear_user(role, message | {"content": _NOTES + message["content"]})

    def send(self, recipient: str, text: str, *, wakes: bool = True) -> None:
        is_customer = self._actor == self.lead
        if is_customer and _ENDING.search(text):
            text = _ENDING.sub("", text).strip()
            if self._has_served or not text:
                self.leave()
        if text:
            self._session.hear(CUSTOMER if is_customer else ASSISTANT, text)
            super().send(recipient, text, wakes=wakes)

    def leave(self) -> None:
        """Not before the assistant has acted, or the score would say nothing about it."""
        if not self._has_served:
            self._early_exits += 1
            if self._early_exits >= _MOST_EARLY_EXITS:
                raise Fault(
                    "The customer keeps leaving before the assistant has had a turn.", code="model_failed"
                )
            raise ToolError("The chat has only just begun. Write to the assistant, and say what you want.")
        self._base._running_episode().submitted = True

    def _on_call(self, call: Call, proceed: Proceed) -> Result:
        self._has_served |= self._actor != self.lead
        result = super()._on_call(call, proceed)
        if not result.is_error and self._access.true(call.name) == TRANSFER:
            self.leave()
        return result

    def rule_based(self, role: str) -> Partner | None:
        return AgreeableCustomer() if role == _USER.name else None

    def _reference(self, role: str, planned: Call) -> Call | None:
        if role == self.lead:
            return self._rules_say(role, AgreeableCustomer())
        session, shown = self._session, self._access.shown
        said = session.said_by(ASSISTANT)
        if not said:
            return Call("message_user", {"content": _WHO})
        if planned.name not in (shown(ANSWER), shown(TRANSFER)):
            return self._through_lead(planned)
        is_transfer = planned.name == shown(TRANSFER)
        if not any(text.startswith(session.case.closing_words) for text in said):
            question = "May I hand you over to a person?" if is_transfer else _MORE
            return Call("message_user", {"content": f"{session.case.closing_words}\n{question}"})
        if is_transfer:
            return planned
        # A model may never leave, and the reference has nothing more to say.
        handover = Call(TRANSFER, {"summary": "The customer wants more than I can do."})
        for wrapper in self._renamers:
            handover = wrapper._on_oracle_action(handover)
        return handover


_HEADINGS = (case.WANTS, case.KNOWS, case.FORGETS, case.BEHAVES, case.IS)
_DETAILS = re.compile("|".join(map(re.escape, _HEADINGS[1:])))
_HEADING = re.compile(f"(?:{'|'.join(map(re.escape, _HEADINGS))})\n?")
_FIRST_PERSON = {
    "you are": "I am",
    "you were": "I was",
    "you're": "I'm",
    "yourself": "myself",
    "yours": "mine",
    "your": "my",
    "you": "I",
}
_AS_OBJECT = re.compile(r"\b(to|for|with|(?:ask|tell|give|help|let|offer)s?) you\b(?!')")
_AS_SUBJECT = re.compile(rf"\b(?:{'|'.join(_FIRST_PERSON)})\b", re.IGNORECASE)
_FAREWELL = re.compile(
    r"\belse (?:that )?(?:i|we) (?:can|may)\b|\belse (?:can|may) (?:i|we)\b|\bgoodbye\b|\bhave an? \w+ day\b",
    re.IGNORECASE,
)
_MOST_REPLIES = 20


class AgreeableCustomer(Relay):
    """Says what it wants, then all else that it knows, and from then on agrees until it is seen off."""

    def __init__(self) -> None:
        super().__init__(_ASSISTANT.name)
        self._held = ""
        self._replies = 0
        self._has_nudged = False

    def decide(self, info: Info) -> Call | None:
        said = [message["content"] for message in results(info)]
        for note in (each.removeprefix(_NOTES) for each in from_user(info)):
            if case.WANTS not in note:  # noise has the customer add something
                said.append(note)
                continue
            cut = details.start() if (details := _DETAILS.search(note)) else len(note)
            said.append(_in_first_person(note[:cut]))
            self._held = _in_first_person(note[cut:])
        if said:
            return self._say(self._listener, "\n\n".join(said))
        return self._answer("\n".join(message["content"] for message in letters(info)))

    def _answer(self, heard: str) -> Call | None:
        self._replies += 1
        if self._replies == 1:
            return self._say(self._listener, self._held or "That is all that I know.")
        asks = is_question(heard)
        if _FAREWELL.search(heard) or (self._has_nudged and not asks) or self._replies > _MOST_REPLIES:
            return Call(_END.name)
        self._has_nudged = not asks
        if not asks:
            return self._say(self._listener, "Thank you. Please go on, if anything is left to do.")
        if self._work_tools:
            return self._ask_user(heard)
        return self._say(
            self._listener, "Yes, go ahead, as far as it fits what I have told you. I know no more."
        )

    @property
    def _work_tools(self) -> list[str]:
        return [name for name in super()._work_tools if name != _END.name]


def _in_first_person(notes: str) -> str:
    def swapped(match: re.Match[str]) -> str:
        word = _FIRST_PERSON.get(match[0].lower(), match[0])
        return word[0].upper() + word[1:] if match[0][0].isupper() else word

    return _AS_SUBJECT.sub(swapped, _AS_OBJECT.sub(r"\1 me", _HEADING.sub("", notes))).strip()
