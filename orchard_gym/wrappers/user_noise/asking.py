"""The way to ask the user: the tool, what the system prompt says of it, and what counts as a question."""

import functools
import itertools
import re
from collections.abc import Container

from orchard_gym.core.capabilities import Talk
from orchard_gym.core.tools import Tool

_ASKS = re.compile(
    r"[?？]|\b(?:let me know|tell me|clarif|unclear|not (?:sure|clear)|(?:waiting for|awaiting) your"
    r"|(?:please|once you|if you(?: can| could)?|(?:can|could|would) you) "
    r"(?:confirm|specify|choose|pick|select|indicate|advise|say|send|provide|give|share|reply|paste|name)"
    r"|i(?:'ll| will| still)? need|need (?:you to|to know|your|more)"
    r"|you (?:did|have)(?: not|n['’]t) (?:say|said|give|tell|told|specif|mention|name|provide|include)"
    r"|(?:is|are) missing|do you mean)|\A\W*+(?:what|which|who|when|where|how)\b",
    re.IGNORECASE,
)


def tool_name(taken: Container[str]) -> str:
    if "ask_user" not in taken:
        return "ask_user"
    names = itertools.chain(["ask_the_user"], (f"ask_user_{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


@functools.cache
def tool_called(name: str) -> Tool:
    def ask(self: object, question: str) -> None:
        """Ask the user what they meant, where their message leaves out a detail or may have one wrong.

        Args:
            question: What you need to know. The result is their answer.
        """

    ask.__name__ = name
    return Tool(ask, ends_episode=False)


def rule(name: str, talk: Talk) -> str:
    """For the system prompt."""
    text = (
        f"If the user's own words leave out a detail or may have one wrong, call {name}(question='...'): "
        "they answer at once, and your work goes on."
    )
    if where := _real_questions(talk):
        text += f" It only tells you what they meant to write. Any other question belongs {where}."
    return text


def pointer(talk: Talk) -> str:
    """Ends each answer, since the question may also have been one that is scored elsewhere."""
    where = _real_questions(talk)
    return where and f"If the task still leaves something open, do what you can and then ask me {where}."


def is_question(text: str) -> bool:
    return bool(_ASKS.search(text))


def _real_questions(talk: Talk) -> str:
    return talk.real_questions or ("in your final answer" if talk.closing_tools else "")
