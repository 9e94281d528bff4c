"""The first page: a glance at each app on offer."""

from orchard_gym.envs.gui.office.pages.mail import address_book
from orchard_gym.envs.gui.office.visit import Section, View, Visit

HOME = Section("", "", "Home", "")


@HOME.get("")
def overview(visit: Visit) -> View:
    desk = visit.desk
    inbox = desk.state("Emails")["folders"]["INBOX"]["emails"] if desk.has("Emails") else []
    events = [event for event in desk.rows("Calendar", "events") if event["end_datetime"] > desk.now]
    cards = [card for card in desk.rows("Todo", "cards") if card["status"] != "done"]
    counts = {
        "mail": (sum(not email["is_read"] for email in inbox), "unread email"),
        "calendar": (len(events), "upcoming event"),
        "contacts": (len(desk.contacts), "contact"),
        "messages": (len(desk.rows("Messages", "conversations")), "conversation"),
        "chats": (len(desk.rows("Chats", "conversations")), "conversation"),
        "board": (len(cards), "open card"),
        "notes": (len(desk.rows("Notes", "notes")), "note"),
        "reminders": (len(desk.rows("Reminders", "reminders")), "reminder"),
        "shop": (len(desk.rows("Shopping", "products")), "product"),
    }
    values = {
        "counts": counts,
        "emails": inbox[:5],
        "names": address_book(desk),
        "events": sorted(events, key=lambda event: event["start_datetime"])[:5],
        "cards": sorted(cards, key=lambda card: card["due_date"] or "later")[:5],
    }
    return View("home", "Home", values)
