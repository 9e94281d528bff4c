"""Plays the office's scripts on its HTML, with no browser, so that tests can afford hundreds of tasks."""

import json
import re
from datetime import datetime
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import urlencode, urljoin, urlsplit

from orchard_gym.envs.gui.browser.web import Request
from orchard_gym.envs.gui.office.taskset import Office

OFFICE = Office()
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

    def __init__(self, task_id):
        self.task = OFFICE.get(task_id)
        self.scene = OFFICE.scene(self.task)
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
