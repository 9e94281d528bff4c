"""Waiting for a word from someone."""

import re

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.mobile.families.time_clock import add_chores, card_id, clock_in, seconds_to
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage
from orchard_gym.envs.claw.mobile.values import Clock, Day


def _texts_later(s: Stage, seconds: int, sender: Record, content: str) -> None:
    ids = {"conversation_id": s.conversation("Messages", sender), "sender_id": s.user_id("Messages", sender)}
    s.later(seconds, "Messages__create_and_add_message", content=content, **ids)


def _look_alike(s: Stage, person: Record, *taken: Record) -> Record:
    """Someone else, with a name in common if there is one."""
    others = [other for other in s.people if other not in (person, *taken)]
    alike = [other for other in others if any(other[n] == person[n] for n in ("first_name", "last_name"))]
    return s.pick(alike or others)


def _latest(a: Solver, conversation_id: str) -> Record:
    page = a.read("Messages__read_conversation", conversation_id=conversation_id, limit=1)
    return dict(page["messages"][0])


@family("time", "medium", "Contacts", "Messages", "Chats", "Todo")
def escalate_on_silence(s: Stage) -> None:
    first, second = s.sample(s.people, 2)
    title, soon = add_chores(s, 2)[0], s.rng.randint(3, 8)
    end = soon + s.rng.randint(3, 8)
    early, late = range(40, 60 * soon - 30, 40), range(60 * soon + 45, 60 * end - 30, 40)
    stray, before = s.sample(early, 2)
    after = s.sample(late, 2)
    chat = [
        "Yes, the parcel came, thanks!",
        "Sure, lunch some time sounds good.",
        "Did I leave my scarf with you?",
    ]
    _texts_later(s, stray, _look_alike(s, first, second), s.pick(chat))
    both = [(after[0], first), (after[1], second)]
    for seconds, sender in s.pick([[(before, first)], both[:1], both[1:], both, []]):
        yes = [
            "Yes, leave it with me.",
            "Sure, I'll do it.",
            "Happy to take that on.",
            "OK, put me down for it.",
        ]
        _texts_later(s, seconds, sender, s.pick(yes))
    s.request(
        'Text {first} exactly "{text}" on Messages right now. If there\'s no answer by {soon}, send '
        '{second} the same at that time. The moment either of them says yes, assign my card "{title}" to '
        "that person and stop. If neither has by {end}, set the card's due date to {day} at that point "
        "instead.",
        'I need someone for the card "{title}". Send "{text}", word for word, to {first} in Messages '
        "straight away, and at {soon:12} to {second} too, but only if you've heard nothing back by then. "
        "Whichever of the two agrees first becomes the card's assignee immediately, and that's the end of "
        "it. If it gets to {end:12} with no taker, just make the card due on {day:us} right then.",
        'Using Messages, ask {first} at once, in these words: "{text}" Still silence at {soon}? Then ask '
        "{second} in the same words. Still silence from both at {end}? Then give up and date the card "
        '"{title}" as due {day}. But as soon as one of them accepts, assign them the card and do nothing '
        "more.",
        first=full_name(first),
        second=full_name(second),
        text=s.pick(["Could you {} today?", "Are you free to {}?", "Would you {} for me?"]).format(
            title.lower()
        ),
        title=title,
        soon=clock_in(s.now, soon),
        end=clock_in(s.now, end),
        day=s.today.plus(s.rng.randint(2, 14)),
    )


@escalate_on_silence.solver
def _(a: Solver, first: str, second: str, text: str, title: str, soon: Clock, end: Clock, day: Day) -> None:
    """Check who each new message is from. The first person may still answer after the second was asked."""
    a.sleep_until(0)
    for name, deadline in ((first, soon), (second, end)):
        a.write(
            "Messages__send_message", user_id=a.read("Messages__get_user_id", user_name=name), content=text
        )
        for news in a.watch(seconds_to(a.now, deadline)):
            if news.app == "Messages" and (sender := _latest(a, news.id)["sender"]) in (first, second):
                a.write("Todo__update_card", card_id=card_id(a, title), assignee=sender)
                a.answer()
                return
    a.write("Todo__update_card", card_id=card_id(a, title), due_date=f"{day:iso}")
    a.answer()


@family("time", "medium", "Contacts", "Messages", "Cabs", "Calendar", held_out=True)
def cab_after_the_signal(s: Stage) -> None:
    friend, minutes = s.pick(s.people), s.rng.randint(2, 9)
    planned, changed, wrong = s.sample(s.universe.places, 3)
    signals = [
        "Setting off now. Meet me at {}.",
        "I've just left! See you at {}.",
        "On my way. I'll be at {}.",
    ]
    delays = ["Not ready yet, still hunting for my keys.", "Stuck on a call. I'll text when I go."]
    changes = ["Change of plan: let's meet at {}.", "Too crowded there, I hear. Find me at {}."]
    signal = s.rng.randint(120, 420)
    delay, stray = s.sample(range(35, signal - 30, 35), 2)
    if s.rng.random() < 0.7:
        _texts_later(s, delay, friend, s.pick(delays))
    _texts_later(s, stray, _look_alike(s, friend), s.pick(signals).format(wrong))
    _texts_later(s, signal, friend, s.pick(signals).format(planned))
    if s.rng.random() < 0.5:
        _texts_later(
            s, signal + s.rng.randint(35, 60 * minutes - 35), friend, s.pick(changes).format(changed)
        )
    s.request(
        "{name} will text me shortly on Messages to say they've set off. Exactly {minutes} minutes after "
        "that text, order me a {service} cab for immediate pick-up, from my home address to the meeting "
        "place they last named. Don't reply to anyone.",
        "Watch Messages for {name} saying that they're on their way. Wait {minutes} minutes from that "
        "message, and only then book a {service} ride, leaving at once, from my home to wherever they "
        "want to meet by then. Send no messages.",
        "I need a {service} cab from my home address to meet {name}, but don't book ahead: order it, for "
        "right then, {minutes} minutes after they tell me in Messages that they have left, which will be "
        "soon. Use the latest place they've given, and don't text back.",
        name=full_name(friend),
        minutes=minutes,
        service=s.pick(["Default", "Premium", "Van"]),
    )


@cab_after_the_signal.solver
def _(a: Solver, name: str, minutes: int, service: str) -> None:
    """Count from the message that says they have left, and read the conversation again before booking."""
    for news in a.listen():
        message = _latest(a, news.id)
        if message["sender"] == name and re.search("Setting off|just left|On my way", message["content"]):
            a.sleep(60 * minutes)
            a.ride("home", _latest(a, news.id)["content"].partition(" at ")[2].removesuffix("."), service)
            break
    a.answer()
