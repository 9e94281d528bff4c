"""The inbox pages."""

import re

from orchard_gym.envs.gui.miniwob.solutions.reader import Reader
from orchard_gym.envs.gui.miniwob.solutions.solver import Steps, click_first, click_text, solves
from orchard_gym.envs.gui.steps import click, fill

_SENDERS = "#main .email-sender"


def _forward(page: Reader, sender: str, recipient: str, slips: bool) -> Steps:
    yield from click_text(page, _SENDERS, sender, slips)
    yield click(".email-forward")
    yield from fill(".forward-sender", recipient)
    yield click("#send-forward")


@solves(
    "email-inbox",
    "email-inbox-delete",
    "email-inbox-forward",
    "email-inbox-important",
    "email-inbox-noscroll",
    "email-inbox-reply",
    "email-inbox-star-reply",
    slip="someone else's email",
)
def inbox(page: Reader, slips: bool) -> Steps:
    sender, *rest = page.texts("#query .bold")
    [action] = page.asked("and (reply|forward|click the trash|click the star)")
    if action == "forward":
        yield from _forward(page, sender, rest[0], slips)
    elif action == "reply":
        yield from click_text(page, _SENDERS, sender, slips)
        yield click(".email-reply")
        yield from fill("#reply-text", rest[0])
        yield click("#send-reply")
    else:
        icons = f"#main .{action.split()[-1]}"
        yield from click_first(icons, [name == sender for name in page.texts(_SENDERS)], slips)


@solves("email-inbox-forward-nl", slip="someone else's email")
def forward_in_free_words(page: Reader, slips: bool) -> Steps:
    def says(pattern: str, name: str) -> bool:
        return bool(re.search(pattern.format(rf"\b{re.escape(name)}(?![\w-])"), page.instruction))

    named = [name for name in page.texts(_SENDERS) if says("{0}", name)]
    sender = next(name for name in named if says("(from|by) {0}|{0} (sent|email|wants his)", name))
    yield from _forward(page, sender, next((name for name in named if name != sender), sender), slips)
