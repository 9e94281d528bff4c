"""Checkboxes, lists, sliders and pickers."""

from datetime import datetime

from PIL import ImageColor

from orchard_gym.envs.gui.miniwob.solutions.reader import Reader
from orchard_gym.envs.gui.miniwob.solutions.solver import SUBMIT, Steps, click_text, solves
from orchard_gym.envs.gui.steps import Target, click, fill, press, select


def pick_date(page: Reader, slips: bool) -> Steps:
    """The instruction's date, or as a slip the day beside it."""
    date = datetime.strptime(page.asked(r"(\d\d/\d\d/\d{4})")[0], "%m/%d/%Y")
    yield click("#datepicker")
    months = datetime.strptime(page.text(".ui-datepicker-month"), "%B").month - date.month
    for _ in range(abs(months)):
        yield click(".ui-datepicker-prev" if months > 0 else ".ui-datepicker-next")
    yield click(Target(".ui-datepicker-calendar a", str(date.day - slips or 2)))


def _tick(css: str, wanted: list[bool], slips: bool) -> Steps:
    for nth, is_wanted in enumerate(wanted):
        if is_wanted != (slips and nth == 0):
            yield click(Target(css, nth=nth))
    yield SUBMIT


def _slide(page: Reader, slider: str, readout: str, value: int, slips: bool) -> Steps:
    yield click(f"{slider} .ui-slider-handle")
    if distance := value - int(page.text(readout)):
        yield press("ArrowRight" if distance > 0 else "ArrowLeft", presses=abs(distance))
    for key in ("ArrowRight", "ArrowLeft"):  # one of them may be at the slider's end
        if slips and int(page.text(readout)) == value:
            yield press(key)


@solves("click-checkboxes", "click-checkboxes-large", "click-checkboxes-transfer", slip="one box wrong")
def checkboxes(page: Reader, slips: bool) -> Steps:
    names = page.asked("Select (.*) and click")[0].split(", ")
    yield from _tick("#area input", [label in names for label in page.texts("#area label")], slips)


@solves("click-checkboxes-soft", slip="one box wrong")
def synonyms(page: Reader, slips: bool) -> Steps:
    words = set(page.asked("similar to (.*) and click")[0].split(", "))
    # The page's thesaurus stands in for knowing English. It is the same for every problem.
    similar = {word for group in page.evaluate("SYNONYMS") if words & set(group) for word in group}
    yield from _tick("#area input", [label in similar for label in page.texts("#area label")], slips)


@solves("number-checkboxes", slip="one box wrong")
def digit_picture(page: Reader, slips: bool) -> Steps:
    is_light = """{
        const canvas = new OffscreenCanvas(40, 70).getContext("2d");
        canvas.drawImage(it, 0, 0, 40, 70);
        return [7, 16, 26, 35, 44, 54, 63].flatMap(y => [7, 16, 24, 33].map(
            x => canvas.getImageData(x, y, 1, 1).data[0] > 180));
    }"""
    yield from _tick("#checkboxes input", page.each("aside img", is_light)[0], slips)


@solves("click-option", slip="another option")
def radio_button(page: Reader, slips: bool) -> Steps:
    yield from click_text(page, "#area label", page.asked("Select (.*) and click")[0], slips)
    yield SUBMIT


@solves("choose-list", slip="another option")
def drop_down(page: Reader, slips: bool) -> Steps:
    [name] = page.asked("Select (.*) from the list")
    options = page.each("select", "[...it.options].map(option => option.text)")[0]
    yield select("select", next(option for option in options if (option == name) != slips))
    yield SUBMIT


@solves("click-scroll-list", slip="one item left out")
def scrolling_list(page: Reader, slips: bool) -> Steps:
    [names] = page.asked("Select (.*) from the scroll list")
    options = page.texts("option")  # some have a comma of their own
    pairs = ([one, other] for one in options for other in options if f"{one}, {other}" == names)
    for name in next(pairs, [names])[slips:]:
        yield select("select", name)
    yield SUBMIT


@solves("choose-date", "choose-date-easy", "choose-date-medium", "choose-date-nodelay", slip="a day off")
def date(page: Reader, slips: bool) -> Steps:
    yield from pick_date(page, slips)
    yield SUBMIT


@solves("use-slider", slip="off by one")
def slider(page: Reader, slips: bool) -> Steps:
    yield from _slide(page, "#slider", "#val", page.numbers[0], slips)
    yield SUBMIT


@solves("use-slider-2", slip="the last off by one")
def three_sliders(page: Reader, slips: bool) -> Steps:
    for number, value in enumerate(page.numbers, 1):
        yield from _slide(page, f"#slider-{number}", f"#val-{number}", value, slips and number == 3)
    yield SUBMIT


@solves("use-spinner", slip="off by one")
def spinner(page: Reader, slips: bool) -> Steps:
    value = page.numbers[0] + slips
    for _ in range(abs(value)):
        yield click(".ui-spinner-up" if value > 0 else ".ui-spinner-down")
    yield SUBMIT


@solves("use-colorwheel", "use-colorwheel-2", slip="one channel a quarter off")
def colour(page: Reader, slips: bool) -> Steps:
    [(red, green, blue)] = page.colours("#query .cc") or [ImageColor.getrgb(*page.asked(r"Select (\w+)"))]
    yield from fill("#col", f"{red ^ 64 * slips:02X}{green:02X}{blue:02X}")
    yield click("#query")  # the picker covers the button
    yield SUBMIT


@solves("form-sequence", slip="the next box")
def slider_and_box(page: Reader, slips: bool) -> Steps:
    value, position = page.numbers
    yield from _slide(page, "#slider", "#val", value, slips=False)
    yield click(Target("#area input", nth=(position - 1 + slips) % 3))
    yield SUBMIT


@solves("form-sequence-2", slip="the next field")
def radio_and_field(page: Reader, slips: bool) -> Steps:
    radio, value, field = page.numbers
    yield click(Target("[type=radio]", nth=radio - 1))
    yield from fill(Target("[type=text]", nth=(field - 1 + slips) % 3), str(value))
    yield SUBMIT


@solves("form-sequence-3", slip="another button")
def list_and_button(page: Reader, slips: bool) -> Steps:
    yield click(".selectric")
    yield click(Target(".selectric-items li", page.asked("Choose (.*) from")[0]))
    yield from click_text(page, "#buttons button", page.quoted[0], slips)
