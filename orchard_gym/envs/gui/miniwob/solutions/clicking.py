"""Pages that take a click or a few."""

from PIL import ImageColor

from orchard_gym.envs.gui.miniwob.solutions.figures import FIGURES, figures_on
from orchard_gym.envs.gui.miniwob.solutions.reader import Reader
from orchard_gym.envs.gui.miniwob.solutions.solver import SUBMIT, Steps, click_first, click_text, solves
from orchard_gym.envs.gui.steps import Target, click


def click_exposed(page: Reader, label: str) -> Steps:
    """One button may hide all but a sliver of the other."""
    points = """[...Array(40 * 40).keys()]
        .map(n => [it.offsetLeft + n % 40, it.offsetTop + Math.floor(n / 40)])
        .filter(point => document.elementFromPoint(...point) === it)"""
    exposed = page.each("#area button", points)[page.texts("#area button").index(label)]
    yield click(tuple(exposed[len(exposed) // 2]))


@solves("click-test", slip=None)
def only_button(page: Reader, slips: bool) -> Steps:
    yield click("#area button")


@solves("click-test-2", "click-test-transfer", slip="the other button")
def one_of_two(page: Reader, slips: bool) -> Steps:
    yield from click_exposed(page, "ONE" if ("ONE" in page.instruction) != slips else "TWO")


@solves("click-button-sequence", slip="the other order")
def two_in_order(page: Reader, slips: bool) -> Steps:
    for label in ("TWO", "ONE") if slips else ("ONE", "TWO"):
        yield from click_exposed(page, label)


@solves("click-button", "unicode-test", slip="another button")
def named_button(page: Reader, slips: bool) -> Steps:
    yield from click_text(page, "#area button", page.quoted[0], slips)


@solves("click-link", slip="another link")
def named_link(page: Reader, slips: bool) -> Steps:
    yield from click_text(page, ".alink", page.quoted[0], slips)


@solves("click-dialog", slip=None)
@solves("click-dialog-2", slip="another button")
def dialog_button(page: Reader, slips: bool) -> Steps:
    yield from click_text(page, ".ui-dialog button", page.quoted[0].replace("x", "Close"), slips)


@solves("click-widget", slip="another kind")
def widget(page: Reader, slips: bool) -> Steps:
    controls = "#area :is(input, textarea, button)"
    kinds = page.each(controls, "it.localName === 'input' ? it.type : it.localName")
    yield from click_first(controls, [kind == page.quoted[0] for kind in kinds], slips)


@solves("focus-text", slip=None)
@solves("focus-text-2", slip="the next field")
def focus(page: Reader, slips: bool) -> Steps:
    position = next(iter(page.numbers), 1)
    yield click(Target("#area input", nth=(position - 1 + slips) % 3))


@solves("click-color", slip="another colour")
def coloured_box(page: Reader, slips: bool) -> Steps:
    [wanted] = page.colours("#query div") or [ImageColor.getrgb(page.text("#query .bold"))]
    yield from click_first("#area .color", [each == wanted for each in page.colours("#area .color")], slips)


@solves("click-shades", slip="one shade left out")
def shades(page: Reader, slips: bool) -> Steps:
    channel = ("red", "green", "blue").index(page.asked(r"shades of (\w+)")[0])
    wanted = [nth for nth, colour in enumerate(page.colours("#area span")) if colour[channel] == max(colour)]
    for nth in wanted[slips:]:
        yield click(Target("#area span", nth=nth))
    yield SUBMIT


@solves("click-shape", slip="another figure")
def described_figure(page: Reader, slips: bool) -> Steps:
    [description] = page.asked("Click on a (.*)")
    yield from click_first(FIGURES, [figure.fits(description) for figure in figures_on(page)], slips)


@solves("grid-coordinate", slip="the next point along")
def grid_point(page: Reader, slips: bool) -> Steps:
    x, y = page.numbers
    points = sorted(box.at() for box in page.boxes("#area circle"))
    yield click(points[(x + 2 + slips) % 5 * 5 + 2 - y])


@solves("ascending-numbers", slip="the last two swapped")
def ascending(page: Reader, slips: bool) -> Steps:
    points = dict(zip(page.texts("svg text"), page.boxes("svg text"), strict=True))
    for number in "12354" if slips else "12345":
        yield click(points[number].at())
