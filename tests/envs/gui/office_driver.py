"""Plays the office's scripts on its HTML, with no browser, so that tests can afford hundreds of tasks."""

import json
import re
from datetime import datetime
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import urlencode, urljoin, urlsplit

from orchard_gym.envs.claw.clock import stamp
from orchard_gym.envs.gui.browser.web import Request
from orchard_gym.envs.gui.office.taskset import Office

OFFICE = Office()
EVERY_APP = "trail-of-a-loan/315"
AWKWARD = "\n one\r\ntwo\n\n"  # a browser submits it otherwise
_SELECTOR = re.compile(r'(\w*)\[([\w-]+)(\^?)="(.*)"\]')


class Element(NamedTuple):
    tag: str
    attributes: dict
    form: "Element | None"


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.elements, self.text = html, [], ""
        self._form = None
        self.feed(re.sub(r"<style>.*?</style>", "", html, count=1, flags=re.DOTALL))

    def handle_starttag(self, tag, attributes):
        self.elements.append(element := Element(tag, dict(attributes), self._form))
        if tag == "form":
            self._form = element
        elif tag == "option" and self._form:
            select = next(each for each in reversed(self.elements) if each.tag == "select").attributes
            if "selected" in element.attributes or "value" not in select:
                select["value"] = element.attributes["value"]
        elif tag == "input" and "\n" in element.attributes.get("value", ""):
            element.attributes["value"] = re.sub("[\r\n]", "", element.attributes["value"])

    def handle_endtag(self, tag):
        self._form = None if tag == "form" else self._form

    def handle_data(self, data):
        last = self.elements[-1] if self.elements else Element("", {}, None)
        if last.tag == "textarea" and "value" not in last.attributes:
            last.attributes["value"] = re.sub("\r\n?|\n", "\r\n", data.removeprefix("\n"))
        if last.tag != "script":
            self.text += data

    def find(self, css):
        tag, name, is_prefix, value = (
            ("", "id", "", css[1:]) if css[0] == "#" else _SELECTOR.match(css).groups()
        )
        for each in self.elements:
            held = each.attributes.get(name) or ""
            if tag in ("", each.tag) and (held.startswith(value) if is_prefix else held == value):
                return each
        return None


class Driver:
    """It is the `Page` too. `seen` is the text of every page so far."""

    def __init__(self, task_id, scene=None):
        self.task = OFFICE.get(task_id)
        self.scene = scene or OFFICE.scene(self.task)
        self.seen, self.steps, self.replies = [], 0, []
        self.go(self.scene.url)

    def go(self, url, body=None):
        self.url = urljoin(getattr(self, "url", ""), url)
        request = Request("GET" if body is None else "POST", self.url, body=urlencode(body or {}).encode())
        self.response = self.scene.respond(request)
        if self.response.status == 303:
            return self.go(dict(self.response.headers)["Location"])
        self.page = Document(self.response.body.decode())
        self.seen.append(self.page.text)
        return self.page

    def evaluate(self, expression):
        found = self.page.find(json.loads(re.search(r"querySelector\((.*)\)", expression)[1]))
        return found is not None if expression.startswith("!!") else found.attributes["value"]

    def submit(self, form, pressed=None, **typed):
        fields = {
            each.attributes["name"]: each.attributes.get("value", "on")
            for each in self.page.elements
            if each.form is form and "name" in each.attributes and (each.tag != "button" or each is pressed)
            if each.attributes.get("type") not in ("radio", "checkbox") or "checked" in each.attributes
        } | typed
        if form.attributes.get("method") == "post":
            return self.go(form.attributes["action"], fields)
        return self.go(f"{form.attributes['action']}?{urlencode(fields)}")

    def save(self, url, **typed):
        """Open a form, change these fields and save it."""
        return self.submit(self.go(url).find("#save").form, **typed)

    def play(self, script):
        for call in script(self) if callable(script) else script:
            self.steps += 1
            assert self.steps < 1000
            if call.name != "done":
                getattr(self, f"_{call.name}")(**call.arguments)
            elif (reply := self.scene.reply(self, call.arguments["response"])) is None:
                return self.verdict(call.arguments["response"])
            else:
                self.replies.append(reply)
        return self.verdict("Done.")

    def verdict(self, response=""):
        return self.scene.verify(self, response)

    @property
    def writes(self):
        world = self.scene._session.world
        return [
            e for e in world.log if e.actor == "agent" and world.scenario.tools[e.tool].writes and not e.error
        ]

    def rows(self, app, table):
        return self.scene._desk.rows(app, table)

    def plant(self, app, table, record, **fields):
        key = next(value for name, value in record.items() if name.endswith("_id"))
        self.scene._session.world.app(app)._put(table, key, value=record | fields)
        return record | fields

    def _click(self, point_2d):
        element = self.page.find(point_2d.css)
        assert element and "disabled" not in element.attributes, f"{self.url} has no {point_2d.css}"
        if point_2d.css == "#confirmed":
            self.submit(self._asking)
        elif element.tag == "a":
            self.go(element.attributes["href"])
        elif element.tag == "button" and "data-confirm" in element.form.attributes:
            self._asking = element.form
        elif element.tag == "button":
            self.submit(element.form, element)
        else:
            self._focus, element.attributes["checked"] = element, ""

    def _write(self, message):
        """As the page's script does, this moves an event's end along with its start."""
        name = self._focus.attributes["name"]
        length = name.startswith("start_") and self._time("end") - self._time("start")
        self._focus.attributes["value"] = message
        if length:
            end = (self._time("start") + length).isoformat()
            self._field("end_date")["value"], self._field("end_time")["value"] = end[:10], end[11:16]

    def _field(self, name):
        return self.page.find(f'[name="{name}"]').attributes

    def _time(self, name):
        return datetime.fromisoformat(
            " ".join(self._field(f"{name}_{part}")["value"] for part in ("date", "time"))
        )

    def _press_keys(self, keys):
        assert keys == ["Enter"]
        self.submit(self._focus.form)

    def _drag(self, start_point_2d, end_point_2d):
        form = self.page.find("#moving")
        form.attributes["action"] = urlsplit(self.page.find(start_point_2d.css).attributes["href"]).path
        self.submit(form, status=end_point_2d.css.removeprefix("#lane-"))

    def _goto_url(self, url):
        self.go(url)


HOSTILE = (
    '<script>x=1</script>{{ 6*7 }}</textarea></title>"\'><img src=x onerror="x=1">" onfocus="x=1" '
    f"{{% raw %}}\u202eשלום مرحبا {'W' * 300}"
)


def hostile_driver(scene=None):
    """A site with hostile text typed into every field, and the pages that show it."""
    driver = Driver(EVERY_APP, scene)
    desk, urls = driver.scene._desk, ["/"]
    today = stamp(desk.now)[:10]

    def save(form, *names, **typed):
        before = len(driver.writes)
        driver.save(form, **dict.fromkeys(names, HOSTILE), **typed)
        assert len(driver.writes) == before + 1, form
        return driver.writes[-1].result

    texts = ("first_name", "last_name", "phone", "address", "city_living", "country", "job", "nationality")
    key = save("/contacts/new", *texts, "description", email=f"{HOSTILE}@x")
    urls += ["/contacts", f"/contacts/{key}", f"/contacts/{key}/edit"]
    save(
        f"/contacts/{desk.contacts[0]['contact_id']}/edit", "first_name"
    )  # the user's, at the top of each page
    key = save("/mail/new", "subject", "content", to=f"{HOSTILE}@x", cc=f"x@{HOSTILE}")
    driver.go("/mail/move", {f"pick-{key}": "on", "folder": "INBOX"})
    urls += ["/mail", "/mail/new", f"/mail/{key}", f"/mail/{key}?mode=forward"]
    key = save("/calendar/new", "title", "location", "tag", "attendees", "description", end_time="23:00")
    urls += [f"/calendar?view={view}&date={today}" for view in ("day", "week", "month")]
    urls += [f"/calendar?{urlencode({'tag': HOSTILE})}", f"/calendar/{key}", f"/calendar/{key}/edit"]
    for slug in ("messages", "chats"):
        key = save(f"/{slug}/group", "title", to=", ".join(list(desk.state("Chats")["name_to_id"])[1:3]))
        save(f"/{slug}/{key}", "content")
        urls += [f"/{slug}", f"/{slug}/new", f"/{slug}/{key}", f"/{slug}/{key}/members"]
    key = save("/board/new", "title", "assignee", "description", due_date=today)
    urls += ["/board", f"/board/{key}"]
    key = save("/notes/new", "title", "folder", "content")
    urls += ["/notes", f"/notes?{urlencode({'folder': HOSTILE})}", f"/notes/{key}", f"/notes/{key}/edit"]
    save("/reminders", "title", "description", due_date=today, due_time="23:00")
    product = desk.rows("Shopping", "products")[0]
    item = next(key for key, each in product["variants"].items() if each["available"])
    save(f"/shop/product/{product['product_id']}", item=item)
    return driver, [*urls, "/reminders", "/shop", "/shop/cart"]
