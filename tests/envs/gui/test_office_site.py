import random
import re
from urllib.parse import quote, urlencode, urlsplit

import pytest

from orchard_gym.envs.claw.clock import parse_time
from orchard_gym.envs.gui.browser.web import Request
from orchard_gym.envs.gui.office.pages import SECTIONS, calendar_grid
from orchard_gym.envs.gui.office.site import ORIGIN
from tests.envs.gui.office_driver import AWKWARD, EVERY_APP, HOSTILE, Driver, hostile_driver


@pytest.fixture
def driver():
    return Driver(EVERY_APP)


def mailbox(driver, folder="INBOX"):
    return driver.scene._desk.state("Emails")["folders"][folder]["emails"]


def crawl(driver, each_kind):
    """Follows links, to a few of each kind of address."""
    waiting, kinds = ["/"], {}
    while waiting:
        yield (page := driver.go(waiting.pop(0)))
        for link in (each.attributes["href"] for each in page.elements if each.tag == "a"):
            kind = re.sub(r"[0-9a-f]{12}|(?<=[eqgoh]=)[^&]*", "", link)
            if link not in (seen := kinds.setdefault(kind, [])) and len(seen) < each_kind:
                seen.append(link)
                waiting.append(link)


def test_looking_writes_nothing_and_every_link_leads_somewhere(driver):
    now, actions = driver.scene._desk.now, set()
    for page in crawl(driver, 1):
        assert driver.response.status == 200, driver.url
        actions |= {each.attributes.get("action") for each in page.elements if each.tag == "form"}
    assert len(driver.seen) > 50 and len(actions) > 30
    for action in filter(None, actions):
        driver.go(f"{action}?title=x&content=x&to=a@b.c&status=done&change=more&folder=TRASH")
    assert (driver.writes, driver.scene._desk.now) == ([], now)
    driver.go("/")
    assert driver.play(driver.scene.solution()).success


def test_only_the_scenarios_apps_are_there():
    driver = Driver("hand-over-open-cards/315")
    assert [each.slug for each in SECTIONS if driver.page.find(f"#app-{each.slug}")] == ["board"]
    driver.go("/mail")
    assert driver.response.status == 404
    driver.go("/mail/new", {"to": "a@example.com"})
    assert driver.writes == []


EDITS = {
    "contact": (
        "Contacts",
        "contacts",
        "/contacts/{contact_id}/edit",
        {"job": AWKWARD, "description": AWKWARD, "age": None, "address": "", "country": None},
        {"phone": "+1 555 0100"},
    ),
    "event": (
        "Calendar",
        "events",
        "/calendar/{event_id}/edit",
        {
            "start_datetime": 1e9 + 7,
            "end_datetime": 1e9 + 99,
            "description": AWKWARD,
            "tag": None,
            "attendees": ["Z, Jr.", "A"],
        },
        {"location": "Here"},
    ),
    "card": (
        "Todo",
        "cards",
        "/board/{card_id}",
        {"title": " Padded ", "description": AWKWARD, "due_date": None, "status": "doing"},
        {"assignee": "Ann Lee"},
    ),
    "note": (
        "Notes",
        "notes",
        "/notes/{note_id}/edit",
        {"content": AWKWARD, "folder": None},
        {"title": "Renamed"},
    ),
}


@pytest.mark.parametrize(("app", "table", "form", "awkward", "typed"), EDITS.values(), ids=EDITS)
def test_a_form_changes_only_the_field_that_was_changed(driver, app, table, form, awkward, typed):
    for record in driver.rows(app, table)[:12]:
        driver.save(form.format_map(record))
    record = driver.plant(app, table, driver.rows(app, table)[1], **awkward)
    driver.save(form.format_map(record))
    assert driver.writes == []
    driver.save(form.format_map(record), **typed)
    assert driver.rows(app, table)[1] == record | typed


def test_moving_one_end_of_an_event_keeps_the_other_to_the_second(driver):
    times = {
        "start_datetime": parse_time("2026-03-02 10:00:07"),
        "end_datetime": parse_time("2026-03-02 11:00:09"),
    }
    event = driver.plant("Calendar", "events", driver.rows("Calendar", "events")[0], **times)
    driver.save(f"/calendar/{event['event_id']}/edit", start_time="09:30")
    assert driver.rows("Calendar", "events")[0] == event | {"start_datetime": parse_time("2026-03-02 09:30")}


def test_a_change_that_is_taken_back_costs_nothing(driver):
    contact, email = driver.rows("Contacts", "contacts")[1], mailbox(driver)[0]
    for job in ("Lion tamer", contact["job"]):
        driver.save(f"/contacts/{contact['contact_id']}/edit", job=job)
    for folder in ("TRASH", "INBOX"):
        driver.go("/mail/move", {f"pick-{email['email_id']}": "on", "folder": folder})
    assert len(driver.writes) == 4
    assert driver.play(driver.scene.solution()).success


@pytest.mark.parametrize(
    ("form", "typed", "problem"),
    [
        ("/mail/new", {"to": "nobody", "content": "A long\r\nletter"}, "'nobody' is not an email address."),
        ("/mail/new", {"subject": "Hello"}, "needs at least one recipient"),
        ("/calendar/new", {"title": "Tea", "end_time": "08:00"}, "cannot end before it starts"),
        ("/calendar/new", {"title": "Tea", "start_date": "0002-01-01"}, "Enter a valid start date"),
        ("/calendar/new", {"location": "Here"}, "Enter a title."),
        ("/contacts/new", {"first_name": "Ann", "age": "200", "gender": "Other"}, "from 1 to 100"),
        ("/chats/new", {"to": "No One", "content": "Hi"}, "Nobody in Chats is called “No One”"),
        ("/messages/new", {"to": "+15550100, +15550101", "content": "Hi"}, "Enter one person"),
        ("/messages/group", {"to": "+15550100", "title": "Pair"}, "at least two other people"),
        ("/board/new", {"assignee": "Ann", "status": "done"}, "Enter a title."),
        ("/reminders", {"title": "Tea", "due_date": "2001-01-01", "due_time": "10:00"}, "has passed"),
    ],
)
def test_a_refused_form_says_why_and_keeps_what_was_typed(driver, form, typed, problem):
    page = driver.save(form, **typed)
    assert problem in page.text and "__" not in page.text
    assert {name: page.find(f'[name="{name}"]').attributes["value"] for name in typed} == typed
    assert driver.writes == []
    assert problem not in driver.go(form).text


def test_mail_is_answered_forwarded_and_moved_in_bulk(driver):
    first, second, third = mailbox(driver)[:3]
    contact = driver.rows("Contacts", "contacts")[1]
    driver.save(f"/mail/{first['email_id']}?mode=reply", content="Yes.\r\nGladly.")
    driver.save(
        f"/mail/{first['email_id']}?mode=forward",
        to=f"Ann <a@example.com>; {contact['first_name']} {contact['last_name']},",
    )
    assert [(each["recipients"], each["content"]) for each in mailbox(driver, "SENT")[:2]] == [
        (["a@example.com", contact["email"]], f"> {first['content']}"),
        ([first["sender"]], "Yes.\nGladly."),
    ]
    trash, ticked = (
        len(mailbox(driver, "TRASH")),
        {f"pick-{each['email_id']}": "on" for each in (first, second)},
    )
    driver.go("/mail/move", ticked | {"delete": third["email_id"]})
    assert len(mailbox(driver, "TRASH")) == trash + 1
    assert "2 emails moved to Trash" in driver.go("/mail/move", ticked | {"folder": "TRASH"}).text
    assert len(mailbox(driver, "TRASH")) == trash + 3


def test_a_group_is_renamed_joined_and_left(driver):
    state = driver.scene._desk.state("Chats")
    ids = {name: key for name, key in state["name_to_id"].items() if key != state["current_user_id"]}
    first, second, third, *_ = ids
    driver.save("/chats/group", title="Trip", to=f"{first.upper()}, {second}, ")
    path = urlsplit(driver.url).path
    for action, typed in (
        ("rename", {"title": "Hike"}),
        ("add", {"to": third}),
        ("remove", {"person": ids[first]}),
    ):
        driver.go(f"{path}/{action}", typed)
    group = driver.rows("Chats", "conversations")[-1]
    assert (group["title"], group["participant_ids"][1:]) == ("Hike", [ids[second], ids[third]])


def test_the_cart_shows_the_total_that_is_charged_and_refuses_a_code_that_misses_an_item(driver):
    codes = driver.scene._desk.state("Shopping")["discount_codes"]
    items = [
        (p, item)
        for p in driver.rows("Shopping", "products")
        for item in p["variants"].values()
        if item["available"]
    ]
    covered, plain = (
        next(pair for pair in items if (pair[1]["item_id"] in codes) == has) for has in (True, False)
    )
    code, percent = next(iter(codes[covered[1]["item_id"]].items()))
    for product, item in (covered, plain):
        driver.save(f"/shop/product/{product['product_id']}", item=item["item_id"], quantity="2")
    assert f"{code} is not valid for {plain[0]['name']}" in driver.go("/shop/checkout", {"code": code}).text
    driver.go(f"/shop/cart/{plain[1]['item_id']}", {"change": "remove"})
    driver.go(f"/shop/cart/{covered[1]['item_id']}", {"change": "more"})
    total, page = (
        round(3 * covered[1]["price"] * (1 - percent / 100), 2),
        driver.go(f"/shop/cart?code={code.lower()}"),
    )
    assert f"Total${total:.2f}" in page.text
    driver.submit(page.find("#checkout").form)
    assert driver.rows("Shopping", "orders")[-1]["order_total"] == total


@pytest.mark.parametrize(
    ("path", "app", "table"),
    [
        ("/contacts", "Contacts", "contacts"),
        ("/chats", "Chats", "conversations"),
        ("/shop", "Shopping", "products"),
    ],
)
def test_paging_reaches_every_record_once(path, app, table):
    drivers = (Driver(f"trail-of-a-loan/{number}") for number in range(315, 329))
    driver = next(each for each in drivers if len(each.rows("Contacts", "contacts")) > 100)
    pages = [driver.go(path)]
    while link := pages[-1].find("#next-page"):
        pages.append(driver.go(link.attributes["href"]))
    links = [key for page in pages for key in re.findall(r'href="[/\w]+/([0-9a-f]{12})', page.html)]
    assert len(pages) > 2 and sorted(links) == sorted(driver.scene._desk.state(app)[table])


def test_search_ignores_case_and_accents_and_takes_phrases(driver):
    driver.save("/board/new", title="Émile's blue café")
    for query, found in (("CAFE emile", True), ('"blue cafe"', True), ('"cafe blue"', False)):
        assert ("1 card found" in driver.go(f"/board?{urlencode({'q': query})}").text) == found


def test_overlapping_events_stand_side_by_side():
    day = calendar_grid.date(2026, 3, 2)
    events = [
        {"start_datetime": parse_time(start), "end_datetime": parse_time(end)}
        for start, end in (
            ("2026-03-01 20:00", "2026-03-02 06:00"),
            ("2026-03-02 03:00", "2026-03-02 09:00"),
            ("2026-03-02 12:00", "2026-03-03 01:00"),
        )
    ]
    assert (hours := calendar_grid.hours_for({day: events})) == range(24)
    assert [box[1:] for box in calendar_grid.boxes(events, day, hours)] == [
        (0, 25, 0, 50),
        (12.5, 25, 50, 50),
        (50, 50, 0, 100),
    ]


def test_users_text_stays_text_on_every_page():
    driver, urls = hostile_driver()
    urls += [
        f"{url}{'&' if '?' in url else '?'}{urlencode(dict.fromkeys(('q', 'to', 'code'), HOSTILE))}"
        for url in urls
    ]
    for url in urls:
        page = driver.go(url)
        assert driver.response.status == 200, url
        assert [each.tag for each in page.elements if each.tag in ("script", "img")] == ["script"], url
        assert not any(
            "onerror" in each.attributes or "onfocus" in each.attributes for each in page.elements
        ), url
        assert (
            "&lt;script&gt;" in page.html and "{{ 6*7 }}" in page.html and "&amp;lt;script" not in page.html
        ), url


@pytest.mark.slow
def test_no_request_raises_or_leaves_the_site(driver):
    rng, desk = random.Random(4), driver.scene._desk
    junk = [
        "",
        " ",
        "0",
        "-1",
        "9" * 5000,
        "²",
        "*",
        "..",
        "\0",
        "\\",
        "(",
        '"',
        "%",
        "//elsewhere.test",
        "/\r\nX: y",
        HOSTILE,
    ]
    days = ["1700-01-01", "5000-12-31", "0001-01-01", "9999-12-31", "2026-02-30", "2026-W10-1", "2030-05-05"]
    people = list(desk.state("Chats")["name_to_id"])[:4]
    sensible = {
        **dict.fromkeys(("date", "month", "start_date", "end_date", "due_date"), days),
        **dict.fromkeys(("start_time", "end_time", "due_time"), ("00:00", "23:59", "10:00:30", "24:00")),
        **dict.fromkeys(("to", "cc", "attendees", "assignee"), (*people, ", ".join(people), "a@b.c", "+1")),
        **dict.fromkeys(("page", "hour", "quantity", "age"), ("1", "2", "23")),
        **dict.fromkeys(
            ("here", "back", "q", "title", "content", "first_name", "last_name", "tag", "code"), junk
        ),
        **{
            "view": ["day", "month"],
            "mode": ["reply", "forward"],
            "folder": ["TRASH", "sent"],
            "sort": ["price"],
        },
        **{"status": ["done", "Unknown"], "change": ["more", "fewer", "remove"], "gender": ["Other"]},
    }
    tables = {
        "calendar": ["events"],
        "contacts": ["contacts"],
        "board": ["cards"],
        "notes": ["notes"],
        "reminders": ["reminders"],
        "shop": ["products", "cart", "orders"],
        "mail": [],
    }
    routes, statuses = [(section, *route) for section in SECTIONS for route in section.routes], set()
    for _ in range(2500):
        section, method, route = rng.choice(routes)
        keys = [e["email_id"] for e in mailbox(driver)[:2]] if section.slug == "mail" else []
        for table in tables.get(section.slug, ["conversations"]):
            keys += list(desk.state(section.app)[table])[-2:]
        key = rng.choice(keys if keys and rng.random() < 0.9 else junk)
        variants = desk.state("Shopping")["products"].get(key, {}).get("variants", junk)
        choices = sensible | {
            "item": list(variants),
            "delete": keys or junk,
            "person": list(desk.state("Chats")["id_to_name"])[:4],
        }
        fields = {
            name: rng.choice(options if rng.random() < 0.85 else junk)
            for name, options in choices.items()
            if rng.random() < 0.8
        }
        path = (
            f"/{section.slug}/{route.replace('*', quote(key))}"
            if rng.random() < 0.95
            else "/" + "/".join(map(quote, rng.sample(junk, 2)))
        )
        query = urlencode({name: value for name, value in fields.items() if rng.random() < 0.3})
        body = urlencode(fields).encode() if rng.random() < 0.97 else rng.randbytes(40)
        written = len(driver.writes)
        response = driver.scene.respond(Request(method, f"{ORIGIN}{path}?{query}", body=body))
        statuses.add(response.status)
        if method == "GET":
            assert len(driver.writes) == written
        else:
            assert re.fullmatch(r"/(?![/\\])[!-~]*", dict(response.headers)["Location"])
    assert statuses == {200, 303, 404}
    assert len({entry.tool for entry in driver.writes}) >= 30
    assert not driver.verdict("Done.").success
