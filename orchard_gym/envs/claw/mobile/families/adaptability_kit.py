"""What the adaptability families share: news that arrives together, and news that calls for nothing."""

from typing import Any

from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.mobile.solver import News, Solver
from orchard_gym.envs.claw.mobile.stage import Stage
from orchard_gym.envs.claw.mobile.values import Day

# The delay of a user's follow-up. The agent cannot know that more will come, so all news shares it.
TOGETHER = 20

DRIVER_EXCUSES = ("Your driver has a flat tyre.", "The driver is no longer available.", "Your driver is ill.")
_CHATTER = (
    "Just saw a heron on the canal. Made my day.",
    "My dentist cancelled on me again, would you believe it.",
    "Finished that book at last. The ending was worth it.",
    "Our train has been moved to 17:40, so we'll be home late.",
    "The plumber wanted $140 in the end. Could have been worse.",
    "I said no to the night shifts, by the way. Feels good.",
)
_MAILSHOTS = (
    (
        "news@parkrun-friends.example.org",
        "Fun run cancelled",
        "The fun run is off, as the paths are flooded.",
    ),
    ("hello@citywater.example.com", "Planned works", "Works on Quarry Hill now start at 07:30."),
    ("offers@inkwell.example.com", "A correction", "Our last mailing had a typo: fountain pens are $35."),
    (
        "desk@seedswap.example.org",
        "We have moved",
        "From next month you will find our stall in the east hall.",
    ),
    ("digest@longreads.example.com", "This week's picks", "Five essays on lighthouses, tides and maps."),
)


def text_arrives(s: Stage, sender: Record, content: str, app: str = "Messages", to: str = "") -> None:
    """In the direct conversation with the sender, unless `to` names another."""
    s.later(
        TOGETHER,
        f"{app}__create_and_add_message",
        conversation_id=to or s.conversation(app, sender),
        sender_id=s.user_id(app, sender),
        content=content,
    )


def email_arrives(s: Stage, sender: str, subject: str, content: str) -> None:
    s.later(TOGETHER, "Emails__send_email_to_user_only", sender=sender, subject=subject, content=content)


def reply_arrives(s: Stage, sender: Record, label: str, content: str) -> None:
    """A reply to the email that the solver labelled so."""
    fields = {"sender": sender["email"], "email_id": f"{{{{{label}}}}}", "content": content}
    s.later(TOGETHER, "Emails__reply_to_email_from_user", **fields)


def noise(s: Stage, *apps: str, involved: list[Record]) -> None:
    """Up to two notifications that call for nothing."""
    sent = {event.arguments.get("content") for event in s.events}
    for app in s.sample(apps, s.rng.randint(0, min(2, len(apps)))):
        if app == "Emails":
            email_arrives(s, *s.pick([mail for mail in _MAILSHOTS if mail[2] not in sent]))
        else:
            sent.add(content := s.pick([text for text in _CHATTER if text not in sent]))
            text_arrives(s, s.pick([p for p in s.people if p not in involved]), content, app)


def free_day(s: Stage) -> Day:
    """A coming day, emptied, so that no clash gives a careful assistant reason to ask."""
    day = s.today.plus(s.rng.randint(2, 20))
    for event in s.events_on(day):
        s.remove("Calendar", "events", event["event_id"])
    return day


def latest_text(a: Solver, news: News) -> Record:
    page = a.read(f"{news.app}__read_conversation", conversation_id=news.id, limit=1)
    message: Record = page["messages"][0]
    return message


def email_text(a: Solver, news: News) -> str:
    return str(a.read("Emails__get_email_by_id", email_id=news.id)["content"])


def replace_event(a: Solver, event_id: str, **fields: Any) -> str:
    """Unlike an edit, this leaves the agent free to keep a tag or description that it gave the event."""
    a.write("Calendar__delete_calendar_event", event_id=event_id)
    return str(a.write("Calendar__add_calendar_event", **fields))
