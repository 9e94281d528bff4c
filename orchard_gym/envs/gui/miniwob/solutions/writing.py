"""Fields to fill in."""

from orchard_gym.envs.gui.miniwob.solutions.reader import Reader
from orchard_gym.envs.gui.miniwob.solutions.solver import SUBMIT, Steps, click_first, solves, typed
from orchard_gym.envs.gui.steps import Target, click, fill, press, write


def answer(text: str) -> Steps:
    """For a page with one field."""
    yield from fill("#area input", text)
    yield SUBMIT


@solves("enter-text", "enter-text-dynamic", slip="a typo")
def given_text(page: Reader, slips: bool) -> Steps:
    yield from answer(typed(page.quoted[0], slips))


@solves("enter-text-2", slip="the case left as it is")
def other_case(page: Reader, slips: bool) -> Steps:
    yield from answer(page.quoted[0] if slips else page.quoted[0].swapcase())


@solves("text-transform", slip="a typo")
def distorted_text(page: Reader, slips: bool) -> Steps:
    yield from answer(typed(page.text("#captcha"), slips))


@solves("enter-date", slip="a year off")
def date(page: Reader, slips: bool) -> Steps:
    month, day, year = page.numbers
    yield from answer(f"{year + slips}-{month:02}-{min(day, 28) if slips else day:02}")


@solves("enter-time", slip="AM and PM swapped")
def time(page: Reader, slips: bool) -> Steps:
    hour, minute = page.numbers
    yield from answer(f"{hour % 12 + 12 * (('PM' in page.instruction) != slips):02}:{minute:02}")


@solves("enter-password", slip="a typo the second time")
def password(page: Reader, slips: bool) -> Steps:
    yield from fill("#password", page.quoted[0])
    yield from fill("#verify", typed(page.quoted[0], slips))
    yield SUBMIT


@solves("login-user", "login-user-popup", slip="a typo in the password")
def log_in(page: Reader, slips: bool) -> Steps:
    user, secret = page.quoted
    for field, text in (("#username", user), ("#password", typed(secret, slips))):
        yield click(field)
        if page.count("#popup"):
            yield click(Target("#popup button", "Cancel"))
            yield click(field)
        yield write(text)
    yield click("#subbtn")


@solves("copy-paste", "copy-paste-2", slip="the last character lost")
def copy_and_paste(page: Reader, slips: bool) -> Steps:
    yield click(Target("textarea", nth=next(iter(page.numbers), 1) - 1))
    yield press("Control+a", "Control+c")
    yield click("#answer-input")
    yield press("Control+v", *["Backspace"] * slips)
    yield SUBMIT


@solves("multi-layouts", "multi-orderings", slip="a year off")
def film_search(page: Reader, slips: bool) -> Steps:
    genre, director, year = page.texts("#query b")
    for nth, label in enumerate(
        page.each("#area input", "it.closest('p, tr, .row, .field, .ui-entry').innerText")
    ):
        text = genre if "Genre" in label else director if "Director" in label else str(int(year) + slips)
        yield from fill(Target("#area input", nth=nth), text)
    yield click("#area :is(button, .final, .ui-submit)")


@solves("use-autocomplete", "use-autocomplete-nodelay", slip="the first letter lost")
def suggestion(page: Reader, slips: bool) -> Steps:
    start, end, *_ = *page.each("#query .bold", "it.textContent"), ""
    yield from fill("#tags", start)
    fits = [item.startswith(start) and item.endswith(end) for item in page.texts(".ui-menu-item")]
    yield from click_first(".ui-menu-item", fits, slips=False)
    if slips:
        yield press("Home", "Delete", "Tab")
    yield SUBMIT
