"""Does through the pages what Claw's calls do through tools, reads included, by clicks and keys."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import parse_qs, urlsplit

from orchard_gym.core.calls import Call
from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY, parse_time, stamp
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.session import Session
from orchard_gym.envs.gui.office.desk import Desk
from orchard_gym.envs.gui.office.pages import SECTIONS
from orchard_gym.envs.gui.steps import Page, click, done, drag, fill, press

Steps = Iterator[Call]

_SLUGS = {section.app: section.slug for section in SECTIONS}


class Walk:
    """Each public method but `play` is named after a tool, and takes its arguments.

    The calls also run in a scratch session, whose results say which records to open.
    """

    def __init__(self, plan: Plan, page: Page) -> None:
        self._desk, self._page = Desk(Session(plan)), page
        self._app, self._slug = "", ""
        self._before: Record = {}  # the app's state
        self._result: Any = None

    def play(self, calls: Iterable[Call]) -> Steps:
        for call in calls:
            self._app, _, function = call.name.partition("__")
            self._slug = _SLUGS.get(self._app, "")
            self._before = self._desk.state(self._app)
            self._result = self._desk.call(call.name, **call.arguments)
            steps: Callable[..., Steps] = getattr(self, function)
            yield from steps(**call.arguments)

    def send_message_to_user(self, content: str) -> Steps:
        yield done(content)

    # Mail.

    def search_emails(self, query: str, folder_name: str = "INBOX") -> Steps:
        yield from self._search(query)
        for email in self._result:
            yield from self._open(email["email_id"], query)
            yield click("#back")

    def delete_email(self, email_id: str) -> Steps:
        if not self._shows(button := f'button[value="{email_id}"]'):
            emails = self._before["folders"]["INBOX"]["emails"]
            yield from self._find(button, next(e["sender"] for e in emails if e["email_id"] == email_id))
        yield click(button)

    def send_email(self, recipients: list[str], **texts: str) -> Steps:
        yield from self._create({"to": ", ".join(recipients), **texts})

    # The calendar.

    def search_events(self, query: str) -> Steps:
        yield from self._search(query)
        yield from self._page_through()

    def get_calendar_events_from_to(self, start_datetime: str, end_datetime: str, **paging: int) -> Steps:
        for time in range(int(parse_time(start_datetime)), int(parse_time(end_datetime)), DAY):
            yield from self._enter()
            link, today = f"#day-{stamp(time)[:10]}", stamp(self._desk.now)[:7]
            if not self._shows(link) and not self._shows(f"#day-{today}-15"):
                yield click("#app-calendar")
            while not self._shows(link):
                yield click("#month-after" if time > self._desk.now else "#month-before")
            yield click(link)

    def add_calendar_event(self, **event: Any) -> Steps:
        yield from self._create(_event_fields(event))

    def edit_calendar_event(self, event_id: str, **event: Any) -> Steps:
        yield from self._open(event_id, self._before["events"][event_id]["title"])
        yield click("#edit")
        yield from self._save(_event_fields(event))

    def delete_calendar_event(self, event_id: str) -> Steps:
        yield from self._open(event_id, self._before["events"][event_id]["title"])
        yield from (click("#delete"), click("#confirmed"))

    # Contacts.

    def search_contacts(self, query: str) -> Steps:
        yield from self._search(query)

    def get_contacts(self, offset: int = 0) -> Steps:
        if not offset:  # the site has them in another order, so the first call stands for all
            yield click("#app-contacts")
            yield from self._page_through()

    def add_new_contact(self, **texts: str) -> Steps:
        yield from self._create(texts)

    def edit_contact(self, contact_id: str, updates: Record) -> Steps:
        yield from self._open(contact_id, full_name(self._before["contacts"][contact_id]))
        yield click("#edit")
        yield from self._save(updates)

    # Messages and Chats.

    def search(self, query: str) -> Steps:
        yield from self._search(query)

    def read_conversation(self, conversation_id: str, **paging: Any) -> Steps:
        yield from self._open(conversation_id, self._result["title"])

    def get_user_id(self, user_name: str) -> Steps:
        """The site takes names."""
        yield from ()

    def send_message(self, user_id: str, content: str) -> Steps:
        yield from self._create({"to": self._name(user_id), "content": content})

    def create_group_conversation(self, user_ids: list[str], title: str) -> Steps:
        yield from self._create({"title": title, "to": ", ".join(map(self._name, user_ids))}, "#new-group")

    def send_message_to_group_conversation(self, conversation_id: str, content: str) -> Steps:
        yield from self._open(conversation_id, self._before["conversations"][conversation_id]["title"])
        yield from self._save({"content": content})

    # The board, notes and reminders.

    def search_cards(self, query: str) -> Steps:
        yield from self._search(query)

    def add_card(self, **texts: str) -> Steps:
        yield from self._create(texts)

    def update_card(self, card_id: str, status: str = "", **texts: str) -> Steps:
        yield from self._find(link := self._link(card_id), self._before["cards"][card_id]["title"])
        if status:
            yield drag(link, f"#lane-{status}")
        if texts:
            yield click(link)
            yield from self._save(texts)

    def search_notes(self, query: str) -> Steps:
        yield from self._search(query)
        for note in self._result:
            yield from self._open(note["note_id"], query)
            yield click("#back")

    def create_note(self, **texts: str) -> Steps:
        yield from self._create(texts)

    def list_reminders(self) -> Steps:
        yield click("#app-reminders")

    def add_reminder(self, title: str, due_datetime: str) -> Steps:
        yield from self._enter()
        yield from self._save(
            {"title": title, "due_date": due_datetime[:10], "due_time": due_datetime[11:16]}
        )

    # The shop.

    def search_product(self, product_name: str) -> Steps:
        for product in self._result["products"]:
            yield from self._open(f"product/{product['product_id']}", product_name)

    def add_to_cart(self, item_id: str, quantity: int = 1) -> Steps:
        product = next(each for each in self._before["products"].values() if item_id in each["variants"])
        yield from self._open(f"product/{product['product_id']}", product["name"])
        yield click(f'input[value="{item_id}"]')
        yield from self._save({"quantity": str(quantity)})

    def get_all_discount_codes(self) -> Steps:
        yield from self._go("/shop/codes")

    def get_discount_code_info(self, discount_code: str) -> Steps:
        yield from self._go("/shop/codes")

    def checkout(self, discount_code: str = "") -> Steps:
        yield from self._go("/shop/cart")
        if discount_code:
            yield from (*fill('input[name="code"]', discount_code), click("#apply"))
        yield click("#checkout")

    def list_orders(self) -> Steps:
        yield from self._go("/shop/orders")

    def cancel_order(self, order_id: str) -> Steps:
        yield from self._go("/shop/orders")
        yield from (click(f"#cancel-{order_id}"), click("#confirmed"))

    # Getting about.

    @property
    def _path(self) -> str:
        return urlsplit(self._page.url).path

    def _shows(self, css: str) -> bool:
        return bool(self._page.evaluate(f"!!document.querySelector({json.dumps(css)})"))

    def _link(self, key: str) -> str:
        return f'a[href^="/{self._slug}/{key}"]'

    def _name(self, user_id: str) -> str:
        return str(self._before["id_to_name"].get(user_id, user_id))

    def _enter(self) -> Steps:
        if self._path.split("/")[1] != self._slug:
            yield click(f"#app-{self._slug}")

    def _go(self, path: str) -> Steps:
        yield from self._enter()
        if self._path != path:
            yield click(f'a[href="{path}"]')

    def _search(self, query: str) -> Steps:
        yield from self._enter()
        phrase = f'"{query}"' if self._app == "Emails" and " " in query else query
        if (self._path, parse_qs(urlsplit(self._page.url).query)) != (f"/{self._slug}", {"q": [phrase]}):
            yield from (*fill("#search", phrase), press("Enter"))

    def _find(self, css: str, query: str) -> Steps:
        if not self._shows(css):
            yield from self._search(query)
        while not self._shows(css):
            yield click("#next-page")

    def _open(self, key: str, query: str) -> Steps:
        if self._path != f"/{self._slug}/{key}":
            yield from self._find(self._link(key), query)
            yield click(self._link(key))

    def _page_through(self) -> Steps:
        while self._shows("#next-page"):
            yield click("#next-page")

    def _create(self, texts: Record, button: str = "#new") -> Steps:
        yield from self._enter()
        if not self._shows(button):
            yield click(f"#app-{self._slug}")
        yield click(button)
        yield from self._save(texts)

    def _save(self, texts: Record) -> Steps:
        for name, text in texts.items():
            field = f'[name="{name}"]'
            if self._page.evaluate(f"document.querySelector({json.dumps(field)}).value") != text:
                yield from fill(field, text)
        yield click("#save")


def _event_fields(event: Record) -> Record:
    """The start comes before the end, since the form moves the end along with it."""
    texts = {name: value for name, value in event.items() if not name.endswith("_datetime")}
    for name in ("start", "end"):
        if time := event.get(f"{name}_datetime"):
            texts |= {f"{name}_date": time[:10], f"{name}_time": time[11:16]}
    return texts | ({"attendees": ", ".join(event["attendees"])} if "attendees" in event else {})
