"""Small applications that take several steps."""

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.miniwob.solutions.choosing import pick_date
from orchard_gym.envs.gui.miniwob.solutions.reader import Reader
from orchard_gym.envs.gui.miniwob.solutions.reasoning import minutes_of
from orchard_gym.envs.gui.miniwob.solutions.solver import (
    SUBMIT,
    Steps,
    click_first,
    solves,
)
from orchard_gym.envs.gui.steps import Target, click, drag, fill, press

_NEXT_PAGE = click(Target("#pagination a", ">"))
_STYLES = ("bold", "italics", "underlined")
_HUES = ("red", "orange", "yellow", "green", "blue", "purple")  # the palette's first row, after black


@solves("book-flight", "book-flight-nodelay", slip="another flight")
def flight(page: Reader, slips: bool) -> Steps:
    best, origin, destination, _ = page.texts("#query .bold")
    for field, place in (("#flight-from", origin), ("#flight-to", destination)):
        yield from fill(field, place)
        # By keys, as under the mouse the list may grow a scroll bar and shift.
        nth = [place in text for text in page.texts(".ui-menu-item")].index(True)
        yield press(*["ArrowDown"] * (nth + 1), "Enter")
    yield from pick_date(page, slips=False)
    yield click("#search")
    if best == "cheapest":
        values = [int(text.partition("$")[2]) for text in page.texts(".flight-price")]
    else:
        values = [minutes_of(text) for text in page.texts(".time-duration")]
    yield from click_first(".flight-price", [value == min(values) for value in values], slips)


@solves("order-food", slip="one item too many")
def food(page: Reader, slips: bool) -> Steps:
    if page.numbers:
        diet = page.instruction.split()[-1]
        diets = page.each(".food-item", "[...it.querySelectorAll('img')].map(icon => icon.title)")
        order = [next(nth for nth, each in enumerate(diets) if diet in each)] * page.numbers[0]
    else:
        order = [nth for nth, name in enumerate(page.texts(".item-name")) if name in page.instruction]
    for nth in order + order[-1:] * slips:
        yield click(Target(".add", nth=nth))
    yield click("#submit-order button")


@solves("phone-book", slip="another detail")
def contact(page: Reader, slips: bool) -> Steps:
    name, detail = page.asked(r"Find (.*) in the contact book and click on their (\w+)")
    while page.text("#contact .name") != name:
        yield _NEXT_PAGE
    yield from click_first(
        "#contact a", [detail in text.lower() for text in page.texts(".property-name")], slips
    )


@solves("search-engine", slip="the result beside it")
def search(page: Reader, slips: bool) -> Steps:
    yield from fill("#search-text", page.quoted[0])
    yield click("#search")
    pages, nth = divmod(page.numbers[0] - 1, 3)
    yield from [_NEXT_PAGE] * pages
    yield click(Target(".search-title", nth=(nth + slips) % 3))


@solves("social-media", slip="someone else's post")
def one_post(page: Reader, slips: bool) -> Steps:
    user, action = page.texts("#query .bold")
    fits = [name == user for name in page.texts(".username")]
    if action in ("Reply", "Retweet", "Like"):
        yield from click_first(f".{action.lower()}", fits, slips)
    else:
        yield from click_first(".more", fits, slips)
        yield from click_first(
            "#area li", [text.startswith(action) for text in page.texts("#area li")], False
        )


@solves("social-media-all", "social-media-some", slip="one post left out")
def several_posts(page: Reader, slips: bool) -> Steps:
    action, *count, user = page.texts("#query .bold")
    posts = [nth for nth, name in enumerate(page.texts(".username")) if name == user]
    for nth in posts[slips : int(count[0]) if count else None]:
        yield click(Target(f".{action.lower()}", nth=nth))
    yield SUBMIT


@solves("terminal", slip="another file")
def terminal(page: Reader, slips: bool) -> Steps:
    extension = page.text("#query .bold").partition(".")[2]
    yield click("#terminal")
    yield press(*"ls", "Enter")
    for file in page.texts(".output")[-1].split():
        if (file.partition(".")[2] == extension) != slips:
            yield press(*f"rm {file}", "Enter")
            return


@solves("text-editor", slip="another style or colour")
def editor(page: Reader, slips: bool) -> Steps:
    part, style = page.texts("#query .bold")
    text = page.text(".ql-editor p")
    start = 0 if part == "everything" else f" {text} ".index(f" {part} ")
    yield drag(*page.span_of(".ql-editor p", start, len(text) if part == "everything" else start + len(part)))
    if style in _STYLES:
        yield click(Target(".ql-toolbar button", nth=(_STYLES.index(style) + slips) % len(_STYLES)))
    else:
        yield click(".ql-picker-label")
        yield click(Target(".ql-picker-item", nth=1 + (_HUES.index(style) + slips) % len(_HUES)))
    yield SUBMIT


@solves("daily-calendar", slip="half an hour too long")
def calendar(page: Reader, slips: bool) -> Steps:
    amount, unit, hour, half = page.asked(r"a ([\d.]+) (\w+) event .* between (\d+)([AP])M")
    length = round(float(amount) / 30 if unit == "mins" else float(amount) * 2) + slips
    opens = 2 * (int(hour) % 12 + 12 * (half == "P"))
    slots, events = page.boxes(".half-hour"), page.boxes(".event")
    is_free = [not any(0 < slot.at()[1] - event.top < event.height for event in events) for slot in slots]
    start = max(range(opens, opens + 9 - length), key=lambda first: sum(is_free[first : first + length]))
    distance = slots[start].top - page.box("#area").top - 20
    yield Call(
        "scroll", {"amount": round(distance / page.evaluate("innerHeight"), 3), "point_2d": Target("#area")}
    )
    slots = page.boxes(".half-hour")
    yield drag(slots[start].at(0.5, 0.3), slots[start + length - 1].at(0.5, 0.7))
    yield from fill("#event-name", page.quoted[0])
    yield click("#controls .create")
