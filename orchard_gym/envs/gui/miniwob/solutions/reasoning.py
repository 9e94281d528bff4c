"""Reading, counting and searching by hints."""

import operator
import re

import numpy as np

from orchard_gym.envs.gui.miniwob.solutions.figures import figures_on
from orchard_gym.envs.gui.miniwob.solutions.reader import Reader
from orchard_gym.envs.gui.miniwob.solutions.solver import (
    SUBMIT,
    Steps,
    click_first,
    click_text,
    solves,
    typed,
)
from orchard_gym.envs.gui.miniwob.solutions.writing import answer
from orchard_gym.envs.gui.steps import Target, click, fill, hover

_HINTS = ("HOT", "WARM", "COLD", "ICE COLD")
_HINT_RADII = (5, 10, 40)


def minutes_of(duration: str) -> int:
    hours, minutes = map(int, re.findall(r"\d+", duration))
    return 60 * hours + minutes


def _table(page: Reader) -> dict[str, str]:
    return dict(zip(page.texts("td:first-child"), page.texts("td:last-child"), strict=True))


@solves("simple-arithmetic", slip="off by one")
def arithmetic(page: Reader, slips: bool) -> Steps:
    left, sign, right, _ = page.text("#math-problem").split()
    operation = {"+": operator.add, "-": operator.sub, "x": operator.mul}[sign]
    yield from answer(str(operation(int(left), int(right)) + slips))


@solves("simple-algebra", slip="off by one")
def algebra(page: Reader, slips: bool) -> Steps:
    left, sign, right, _, total = page.text("#math-problem").split()
    factor = 1 if sign == "+" else -1
    x = int(total) - factor * int(right) if left == "x" else factor * (int(total) - int(left))
    yield from answer(str(x + slips))


@solves("visual-addition", slip="off by one")
def blocks(page: Reader, slips: bool) -> Steps:
    yield from answer(str(page.count(".addition-block") + slips))


@solves("odd-or-even", slip="the last one wrong")
def parity(page: Reader, slips: bool) -> Steps:
    for nth, number in enumerate(page.texts(".display-number")):
        yield click(Target(".odd" if int(number) % 2 != (slips and nth == 2) else ".even", nth=nth))
    yield SUBMIT


@solves("find-word", slip="a typo")
def nth_word(page: Reader, slips: bool) -> Steps:
    yield from answer(typed(page.text("#area p").split()[page.numbers[0] - 1].strip(".,"), slips))


@solves("read-table", slip="the label for the value")
def table_value(page: Reader, slips: bool) -> Steps:
    label = page.text("#query .bold")
    yield from answer(label if slips else _table(page)[label])


@solves("read-table-2", slip="a typo in the second")
def table_values(page: Reader, slips: bool) -> Steps:
    for nth, label in enumerate(page.texts("#form label")):
        yield from fill(Target("#form input", nth=nth), typed(_table(page)[label[:-1]], slips and nth == 1))
    yield SUBMIT


@solves("count-shape", slip="another count")
def count_figures(page: Reader, slips: bool) -> Steps:
    [description] = page.asked("How many (.*)s are there")
    count = sum(figure.fits(description) for figure in figures_on(page))
    yield from click_text(page, "#area button", str(count), slips)


@solves("identify-shape", slip="another kind")
def kind_of_figure(page: Reader, slips: bool) -> Steps:
    [figure] = figures_on(page)
    kind = {"shape": figure.name, "letter": "letter", "digit": "number"}[figure.kind]
    yield from click_text(page, "#area button", kind.title(), slips)


@solves("count-sides", slip="another count")
def count_sides(page: Reader, slips: bool) -> Steps:
    alphas = "[...it.getContext('2d').getImageData(0, 0, 150, 100).data].filter((_, n) => n % 4 === 3)"
    rows, columns = np.nonzero(np.reshape(page.each("#area canvas", alphas), (100, 150)) > 127)
    ink = (columns - 74.5) + 1j * (rows - 49.5)
    bulge = abs(ink) - abs(ink).mean()  # it rises and falls once for each corner
    sides = max(range(3, 8), key=lambda count: abs(bulge @ np.exp(1j * count * np.angle(ink))))
    yield from click_text(page, "#area button", str(sides), slips)


@solves("buy-ticket", slip="another ticket")
def ticket(page: Reader, slips: bool) -> Steps:
    if "cost" in page.instruction:
        values = [int(text.partition("$")[2]) for text in page.texts(".buy-ticket")]
    else:
        values = [minutes_of(text) for text in page.texts(".time-duration")]
    best = (min if re.search("cheapest|shortest", page.instruction) else max)(values)
    yield from click_first(".buy-ticket", [value == best for value in values], slips)


@solves("find-greatest", slip="a lesser card")
def greatest_card(page: Reader, slips: bool) -> Steps:
    values = []
    for nth in range(page.count(".card")):
        yield click(Target(".card", nth=nth))
        values.append(int(page.text(".card:not(.hidden)")))
    yield from click_first(".card", [value == max(values) for value in values], slips)
    yield SUBMIT


@solves("generate-number", slip="a number that does not fit")
def generate(page: Reader, slips: bool) -> Steps:
    def fits(number: int) -> bool:
        if page.numbers:
            return number < page.numbers[0] if "less" in page.instruction else number > page.numbers[0]
        return number % 2 == ("odd" in page.instruction)

    yield click("#generate")
    while fits(int(page.text("#display-number"))) == slips:
        yield click("#generate")
    yield SUBMIT


@solves("guess-number", slip=None)
def guess(page: Reader, slips: bool) -> Steps:
    low, high = 0, 9
    while low <= high:
        middle = (low + high) // 2
        yield from answer(str(middle))
        low, high = (middle + 1, high) if page.count("#higher") else (low, middle - 1)


@solves("hot-cold", slip="a warm spot")
def hot_spot(page: Reader, slips: bool) -> Steps:
    area = page.box("#touch-area")
    spots = np.add.outer(np.arange(5, 155), 1j * np.arange(55, 175)).ravel()
    probes = [
        complex(x, y)
        for x in range(int(area.left) + 2, int(area.left + area.width) - 2, 3)
        for y in range(int(area.top) + 2, int(area.top + area.height) - 2, 3)
    ]
    goal = _HINTS.index("WARM" if slips else "HOT")

    def hints(probe: complex, among: np.ndarray) -> np.ndarray:
        return np.asarray(np.digitize(abs(among - probe), _HINT_RADII))

    def spots_left(probe: complex) -> int:
        """At worst, by a sample of them."""
        counts = np.bincount(hints(probe, spots[:: len(spots) // 200 + 1]), minlength=len(_HINTS))
        return int(np.delete(counts, goal).max())

    while True:
        probe = min(probes, key=spots_left)
        yield hover((probe.real, probe.imag))
        hint = _HINTS.index(page.text("#signal"))
        if hint == goal:
            yield click((probe.real, probe.imag))
            return
        spots = spots[hints(probe, spots) == hint]
