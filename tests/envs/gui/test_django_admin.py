"""The django-admin tasks and their scoring, on the real Django but with no browser."""

import hashlib
import importlib.metadata
import pickle
import re
from html.parser import HTMLParser
from urllib.parse import urlencode, urljoin

import pytest

import orchard_gym as og
from orchard_gym.envs.gui.browser.web import Request
from orchard_gym.envs.gui.django_admin.families import FAMILIES
from orchard_gym.envs.gui.django_admin.scoring import applied, judge
from orchard_gym.envs.gui.django_admin.shop import PAGE_SIZE, password_hash
from orchard_gym.envs.gui.django_admin.taskset import DjangoAdmin, draw_job

TASKS = DjangoAdmin()
ORIGIN = "https://bookshop.test"
NUMBERS = range(311, 321)
UNSENT = ("submit", "checkbox", "radio")


class Form(HTMLParser):
    """What a browser would send for a page's fields, untouched."""

    def __init__(self, html):
        super().__init__()
        self.values = {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        kind = given.get("type")
        if tag == "select":
            self._select = given["name"]
        elif tag == "option" and "selected" in given:
            self.values.setdefault(self._select, []).append(given["value"])
        elif tag == "input" and "name" in given and ("checked" in given or kind not in UNSENT):
            self.values[given["name"]] = given.get("value", "on" if "checked" in given else "")


class Client:
    def __init__(self, task_id):
        self.records, self.job = draw_job(task_id)
        self.scene = TASKS.scene(TASKS.get(task_id))
        self.cookies = {}

    def send(self, path, form=None):
        headers = {
            "cookie": "; ".join(self.cookies.values()),
            "origin": ORIGIN,
            "content-type": "application/x-www-form-urlencoded",
        }
        body = urlencode(form or {}, doseq=True).encode()
        url = urljoin(ORIGIN, path)
        self.last = self.scene.respond(Request("GET" if form is None else "POST", url, headers, body))
        for name, value in self.last.headers:
            if name == "Set-Cookie":
                self.cookies[value.partition("=")[0]] = value.partition(";")[0]
        return self.last

    def get(self, path):
        while location := dict(self.send(path).headers).get("Location"):
            path = location
        body = self.last.body
        return body if isinstance(body, str) else body.decode()

    def submit(self, path, **values):
        response = self.send(path, Form(self.get(path)).values | values)
        assert response.status == 302, re.findall(r"errorlist.*", response.body.decode())

    def add(self, model, record):
        self.submit(f"/admin/bookshop/{model}/add/", **record)
        return max(self.scene.site.read()[1][model])

    def solve_edit(self):
        (change,) = self.job.changes
        self.submit(page_of(change.model, change.id), **change.values)

    def finish(self, response=""):
        verdict = self.scene.verify(None, response)
        return verdict.success or verdict.reason


def page_of(model, number, view="change"):
    return f"/admin/{'auth' if model in ('user', 'group') else 'bookshop'}/{model}/{number}/{view}/"


def having(records, model, **values):
    return [record for record in records[model].values() if values.items() <= record.items()]


def manager_of(client):
    return having(client.records, "user", is_superuser=True)[0]["id"]


def test_the_tasks_are_frozen():
    sample = [TASKS.get(f"{family}/{number}") for family in sorted(FAMILIES) for number in (311, 312, 320)]
    assert TASKS.name == "django-admin-v1"
    assert [len(TASKS.ids(split)) for split in ("train", "dev", "test")] == [4200, 140, 160]
    assert (
        hashlib.sha256(" ".join(task.digest for task in sample).encode()).hexdigest()[:16]
        == "0de85477396da3b1"
    )
    assert pickle.loads(pickle.dumps(TASKS)).get(sample[0].id) == sample[0]


def test_two_families_are_in_the_test_split_only():
    train, test = ({task_id.partition("/")[0] for task_id in TASKS.ids(split)} for split in ("train", "test"))
    assert test - train == {"add-order", "merge-customers"}
    assert TASKS.get("add-order/311").tags == ("hard", "add-order")


def test_without_the_right_django_the_error_names_the_extra(monkeypatch):
    def missing(name):
        raise importlib.metadata.PackageNotFoundError(name)

    monkeypatch.setattr(importlib.metadata, "version", missing)
    with pytest.raises(og.InputError, match=re.escape("Django 5.2: pip install 'orchard-gym[django]'")):
        DjangoAdmin()
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "6.0.1")
    with pytest.raises(og.InputError, match=re.escape("needs Django 5.2, not 6.0.1: pip install")):
        DjangoAdmin()


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_a_task_needs_every_one_of_its_changes(family):
    openings = set()
    for number in NUMBERS:
        client = Client(f"{family}/{number}")
        before, after = client.scene.site.read()
        changes = client.job.changes
        assert before == after
        assert {model: before[model] for model in client.records} == client.records
        assert client.finish("Done.") is not True
        assert judge(before, applied(before, changes), changes).success
        for change in changes:
            had = before[change.model].get(change.id)
            assert change.values is None or had is None or all(had[k] != v for k, v in change.values.items())
        openings.add(client.job.prompt.split()[0])
    assert len(openings) > 1


@pytest.mark.parametrize("number", NUMBERS)
def test_what_a_prompt_names_a_record_by_is_unique(number):
    for family in FAMILIES:
        records, _ = draw_job(f"{family}/{number}")
        for model, *fields in (
            ("customer", "name", "city"),
            ("author", "name", "born"),
            ("book", "title", "format"),
            ("order", "customer", "placed"),
            ("user", "first_name", "last_name"),
        ):
            names = {tuple(record[field] for field in fields) for record in records[model].values()}
            assert len(names) == len(records[model])


def test_one_order_fits_the_question_and_marked_orders_fill_more_than_a_page():
    for number in range(1, 40):
        records, job = draw_job(f"find-order/{number}")
        (customer,) = [
            each
            for each in records["customer"].values()
            if each["email"] in job.prompt or f"{each['name']} of {each['city']}" in job.prompt
        ]
        kind, title = re.search(r'the (\w+) of "(.+)"', job.prompt).groups()
        (book,) = having(records, "book", title=title, format=kind)
        orders = [records["order"][line["order"]] for line in having(records, "orderline", book=book["id"])]
        assert [order["number"] for order in orders if order["customer"] == customer["id"]] == [job.answer]
        assert len(draw_job(f"mark-orders/{number}")[1].changes) > PAGE_SIZE


def test_saving_forms_unchanged_changes_nothing():
    client = Client("edit-book/1")
    for model in client.records.keys() - {"orderline"}:
        for number in (1, 2, 3):
            client.submit(page_of(model, number))
    client.submit(page_of("user", manager_of(client)))
    client.submit("/admin/bookshop/book/", _save="Save")
    client.solve_edit()
    assert client.finish() is True


@pytest.mark.parametrize(
    ("model", "values", "flaw"),
    [
        ("publisher", {"city": "Atlantis"}, r'publisher ".+" has city "Atlantis", not "\w+"'),
        ("author", {"name": "Anon"}, r'author ".+" \d+ has name "Anon", not ".+"'),
        ("book", {"stock": 7}, r'book "BK-\d+" has stock 7, not \d+'),
        ("customer", {"phone": ""}, r'customer ".+" has phone "", not "020.+"'),
        ("order", {"orderline_set-0-quantity": 77}, r'orderline "SO-\d+" "BK-\d+" has quantity 77, not \d'),
        ("group", {"permissions": []}, r'group ".+" lacks the permissions "\w+", .+'),
        ("user", {"user_permissions": [1]}, r'user ".+" should not have the user_permissions "add_logentry"'),
    ],
)
def test_a_slip_anywhere_is_named_until_it_is_corrected(model, values, flaw):
    client = Client("edit-book/2")
    client.solve_edit()
    original = Form(client.get(page_of(model, 1))).values
    client.submit(page_of(model, 1), **values)
    assert re.fullmatch(flaw, client.finish())
    assert client.scene.verify(None, "").progress == 0.5
    client.submit(page_of(model, 1), **{field: original.get(field, []) for field in values})
    assert client.finish() is True


def test_a_record_that_was_deleted_by_mistake_can_be_made_anew():
    client = Client("edit-book/1")
    client.solve_edit()
    order, lines = client.records["order"][1], having(client.records, "orderline", order=1)
    client.submit(page_of("order", 1, "delete"))
    assert client.finish().startswith(f'order "{order["number"]}" was deleted; orderline')
    form = order | dict(zip(("delivery_0", "delivery_1"), order["delivery"].split(), strict=True))
    for place, line in enumerate(reversed(lines)):
        form |= {f"orderline_set-{place}-{field}": line[field] for field in ("book", "quantity")}
    client.add("order", form | {"orderline_set-TOTAL_FORMS": len(lines)})
    assert client.finish() is True


def test_a_record_that_was_added_twice_fails_until_one_is_deleted():
    client = Client("add-book-and-author/1")
    author, book = (change.values for change in client.job.changes)
    first, second = client.add("author", author), client.add("author", author)
    client.add("book", book | {"author": second})
    assert "was added unasked" in client.finish()
    client.submit(page_of("author", first, "delete"))
    assert client.finish() is True


def test_a_line_may_be_rewritten_in_place_of_deleting_it_and_adding_one():
    client = Client("edit-order-lines/1")
    dropped, raised, added = client.job.changes
    order = added.values["order"]
    places = [line["id"] for line in having(client.records, "orderline", order=order)]
    form = {f"orderline_set-{places.index(raised.id)}-quantity": raised.values["quantity"]}
    form |= {
        f"orderline_set-{places.index(dropped.id)}-{field}": added.values[field]
        for field in ("book", "quantity")
    }
    client.submit(page_of("order", order), **form)
    assert client.finish() is True


def test_a_new_user_may_get_the_password_later_and_try_it():
    client = Client("create-user/1")
    (change,) = client.job.changes
    username, password = change.values["username"], re.search(r"\w+-\w+-\d+", client.job.prompt)[0]
    client.submit("/admin/auth/user/add/", username=username, usable_password="false")
    details = {field: value for field, value in change.values.items() if value is not False}
    client.submit(page_of("user", change.id), **details)
    assert client.finish() == f'user "{username}" has the wrong password'
    client.submit(
        page_of("user", change.id, "password"), password1=password, password2=password, usable_password="true"
    )
    client.send("/admin/logout/", Form(client.get("/admin/")).values)
    client.submit("/admin/login/", username=username, password=password)
    assert client.finish() is True


def test_a_password_that_a_task_can_draw_is_accepted_though_it_has_the_letters_of_the_name():
    client, password = Client("create-user/1"), "Margin-Serif-123"
    client.submit("/admin/auth/user/add/", username="mina.ferris", password1=password, password2=password)
    assert having(client.scene.site.read()[1], "user", password=password_hash(password))


@pytest.mark.parametrize("way", ["logging out", "deleting", "demoting"])
def test_an_agent_that_locks_itself_out_gets_the_login_page_and_fails(way):
    client = Client("edit-book/1")
    if way == "logging out":
        client.send("/admin/logout/", Form(client.get("/admin/")).values)
    elif way == "deleting":
        client.submit(page_of("user", manager_of(client), "delete"))
    else:
        client.submit(page_of("user", manager_of(client)), is_staff=[])
    client.cookies.pop("messages", None)
    assert "<title>Log in" in client.get("/admin/bookshop/book/")
    client.cookies.clear()
    assert "<title>Log in" in client.get("/admin/")
    assert ("shop.manager" in client.finish()) == (way != "logging out")


def test_any_address_gets_a_page_and_changes_nothing():
    client = Client("edit-book/1")
    statuses = {
        "/": 200,
        "/admin": 200,
        "/nowhere/%ff%00": 404,
        "/static/admin/css/base.css": 200,
        "/static/": 404,
        "/static/..%2foptions.py": 404,
        "/admin/logout/": 405,
        "/admin/autocomplete/": 403,
        "/admin/r/1/1/": 404,
        "/admin/bookshop/book/99999999999999999999999/change/": 200,
        "/admin/bookshop/book/1/delete/?post=yes": 200,
        "/admin/bookshop/book/?p=-1&o=99&q=%00": 200,
        "/admin/bookshop/book/?title__regex=(.*)*(.*)*(.*)*x": 500,
        "/admin/bookshop/book/?q=" + "+".join(f"w{number}" for number in range(1500)): 500,
        "/admin/bookshop/order/?action=mark_paid&select_across=1&_selected_action=1": 200,
        "/admin/auth/user/?password__startswith=p": 400,
    }
    for path, status in statuses.items():
        client.get(path)
        assert client.last.status == status, path[:80]
    client.solve_edit()
    assert client.finish() is True


def test_the_clock_is_the_scenes_and_no_cookie_has_a_date():
    client = Client("edit-book/1")
    cookies = [value for name, value in client.send("/admin/").headers if name == "Set-Cookie"]
    assert len(cookies) == 2
    assert not re.search("expires|max-age", " ".join(cookies), re.IGNORECASE)
    client.submit(page_of("book", 1))
    assert "June 10, 2025, 10 a.m." in client.get(page_of("book", 1, "history"))


@pytest.mark.parametrize(
    ("family", "reply", "is_right"),
    [
        ("total-stock", "{answer}", True),
        ("total-stock", "{prompt} There are **{answer}** copies (41 + 52 + 63).", True),
        ("total-stock", "{answer}, 301 and 302", False),
        ("total-stock", "There aren't {answer}.", False),
        ("total-stock", "More than {answer}", False),
        ("total-stock", "{prompt}", False),
        ("find-order", "Order {answer}, placed on May 3, 2025, has 2 copies of BK-1234.", True),
        ("find-order", "{digits}", True),
        ("find-order", "{answer} or SO-47001", False),
        ("find-order", "{answer}, SO-47001", False),
        ("find-order", "It is not {answer}.", False),
        ("find-order", "", False),
    ],
)
def test_a_reply_must_settle_on_the_answer(family, reply, is_right):
    client = Client(f"{family}/1")
    job = client.job
    reply = reply.format(answer=job.answer, digits=job.answer.removeprefix("SO-"), prompt=job.prompt)
    assert (client.finish(reply) is True) == is_right


def test_a_right_answer_does_not_excuse_a_change():
    client = Client("total-stock/1")
    client.submit(page_of("publisher", 1), city="Atlantis")
    assert "Atlantis" in client.finish(client.job.answer)
