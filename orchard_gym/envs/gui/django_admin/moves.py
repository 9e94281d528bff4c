"""Steps through the admin's own pages and widgets."""

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.django_admin.shop import Record
from orchard_gym.envs.gui.steps import Target, click, fill, press, select, write

SAVE = click("input[name=_save]")
DELETE = click("a.deletelink")
CONFIRM = click("#content form input[type=submit]")


def listing(model: str) -> Call:
    return click(f"tr.model-{model} th a")


def adding(model: str) -> Call:
    return click(f"tr.model-{model} a.addlink")


def search(model: str, words: str) -> list[Call]:
    return [listing(model), *fill("#searchbar", words), press("Enter")]


def row(record: Record) -> str:
    return f'#result_list tr:has(input.action-select[value="{record["id"]}"])'


def follow(record: Record) -> Call:
    return click(f"{row(record)} th a")


def open_record(model: str, record: Record, field: str) -> list[Call]:
    """Found by a search for one of its fields."""
    return [*search(model, record[field]), follow(record)]


def filter_by(choice: str) -> Call:
    return click(Target("#changelist-filter li a", choice.capitalize()))


def run_action(name: str) -> list[Call]:
    return [select("select[name=action]", name), click("button[name=index]")]


def enter(**values: object) -> list[Call]:
    return [step for field, value in values.items() for step in fill(f"#id_{field}", str(value))]


def autocomplete(field: str, words: str, option: str) -> list[Call]:
    return [click(f"#id_{field} + .select2"), write(words), click(Target(".select2-results__option", option))]


def choose(field: str, option: str, words: str = "") -> list[Call]:
    """In a two-list selector. `words` first narrow the list."""
    narrowing = fill(f"#id_{field}_input", words) if words else []
    return [*narrowing, click(Target(f"#id_{field}_from option", option)), click(f"#id_{field}_add")]


def unchoose(field: str, option: str) -> list[Call]:
    return [click(Target(f"#id_{field}_to option", option)), click(f"#id_{field}_remove")]


def pick_customer(customer: Record) -> list[Call]:
    return autocomplete("customer", customer["name"], f"{customer['name']} ({customer['city']})")


def add_line(position: int, book: Record, quantity: int) -> list[Call]:
    line = f"orderline_set-{position}"
    return [
        click(".add-row a"),
        *autocomplete(f"{line}-book", book["title"], f"{book['title']} ({book['format']})"),
        *fill(f"#id_{line}-quantity", str(quantity)),
    ]
