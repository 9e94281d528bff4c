"""Pages on which time matters. Half a second passes after every call but `wait`."""

from orchard_gym.envs.gui.miniwob.solutions.clicking import click_exposed
from orchard_gym.envs.gui.miniwob.solutions.reader import Reader
from orchard_gym.envs.gui.miniwob.solutions.solver import Steps, solves, wait
from orchard_gym.envs.gui.steps import Target, click, hover


@solves("button-delay", slip="half as long again")
def delay(page: Reader, slips: bool) -> Steps:
    yield from click_exposed(page, "ONE")
    yield wait(page.numbers[0] * (1.5 if slips else 1) - 0.5)
    yield from click_exposed(page, "TWO")


@solves("simon-says", slip="the last button wrong")
def blinks(page: Reader, slips: bool) -> Steps:
    order = []
    yield wait(0.2)
    while any(lit := page.each("#area button", "it.matches('.push')")):
        order.append(lit.index(True))
        yield wait(0.6)
    order[-1] = (order[-1] + slips) % 4
    for nth in order:
        yield click(Target("#area button", nth=nth))


@solves("stock-market", slip="too high a price")
def stock(page: Reader, slips: bool) -> Steps:
    limit = float(page.asked(r"\$(\d+\.\d+)")[0])
    # The price moves ten times a second, and is sure to be low enough only at its 76th.
    yield wait((1 - page.count("#area circle")) % 5 / 10)
    while page.count("#area circle") < 100:
        if (float(page.text("#stock-price")[1:]) <= limit) != slips:
            yield click("#buy")
        yield wait(0.5)


@solves("moving-items", slip="one circle let go")
def moving_circles(page: Reader, slips: bool) -> Steps:
    area = page.box("#area svg")
    while page.count("#area circle") > slips:
        centres = [box.at() for box in page.boxes("#area circle")]
        near = [(x, y) for x, y in centres if area.left - 17 < x < area.left + area.width + 17]
        if near:
            x, y = near[0]
            yield click(
                (max(area.left + 2, min(x, area.left + area.width - 3)), min(y, area.top + area.height - 3))
            )
        else:
            yield wait(0.3)
    yield wait(10)


@solves("chase-circle", slip="the mouse left where the circle began")
def chase(page: Reader, slips: bool) -> Steps:
    """The circle speeds up and slows down over each two seconds, so the mouse leads it by a varying share."""
    before = complex(*page.box("circle").at())
    for lead in [0] if slips else ([3.5, 0.5, 0.07, 0] * 5)[:-1]:
        now = complex(*page.box("circle").at())
        aim, before = now + lead * (now - before), now
        yield hover((max(0, min(aim.real, 159)), max(50, min(aim.imag, 209))))
    yield wait(10)
