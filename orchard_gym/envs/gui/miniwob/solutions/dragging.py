"""Moving, sorting, resizing and selecting with the mouse."""

import re

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.miniwob.solutions.figures import FIGURES, figures_on
from orchard_gym.envs.gui.miniwob.solutions.reader import Box, Reader
from orchard_gym.envs.gui.miniwob.solutions.solver import SUBMIT, Steps, solves, wait
from orchard_gym.envs.gui.steps import drag, hover

_DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
_ITEMS = "#sortable li"
# How the cube is tilted and turned, in degrees, when each face is in front. The top and bottom take any turn.
_FACES = {1: (265, None), 2: (180, 180), 3: (180, 90), 4: (180, 0), 5: (180, 270), 6: (90, None)}
_DEGREES_PER_PIXEL = 1.6


def _drag_by(start: tuple[float, float], right: float, down: float) -> Steps:
    yield drag(start, (start[0] + right, start[1] + down))


def _move_item(page: Reader, origin: int, place: int) -> Steps:
    """A little past the middle, or the item there does not give way."""
    share = 0.7 if place > origin else 0.3
    boxes = page.boxes(_ITEMS)
    yield drag(boxes[origin].at(), boxes[place].at(share, share))


def _move_cell(page: Reader, origin: int, place: int) -> Steps:
    """In one move, as cells on the way would shift. Going right, it lands after the cell under it."""
    right, down = place % 3 - origin % 3, place // 3 - origin // 3
    boxes = page.boxes(_ITEMS)
    under = boxes[place - (right > 0 and down < 0)]
    end = under.at(*(0.5 + 0.3 * ((way > 0) - (way < 0)) for way in (right, down)))
    yield Call("drag", {**drag(boxes[origin].at(), end).arguments, "steps": 1})


def _put_figure(page: Reader, nth: int, box: Box) -> Steps:
    """Each to a spot of its own, so that none covers another. The button may cover a figure's foot."""
    yield drag(page.boxes(FIGURES)[nth].at(0.5, 0.3), box.at(0.25 + nth % 3 / 4, 0.35 + nth // 3 / 3))


@solves("drag-box", slip="over the edge")
def box_in_box(page: Reader, slips: bool) -> Steps:
    yield drag(page.box("#draggableSmall").at(), page.box("#draggableLarge").at(0.9 if slips else 0.5))
    yield SUBMIT


@solves("drag-circle", "drag-single-shape", slip="the opposite way")
def in_direction(page: Reader, slips: bool) -> Steps:
    right, down = _DIRECTIONS[page.asked(r"(\w+) then")[0]]
    distance = -20 if slips else 20
    yield from _drag_by(page.box("#area svg > *").at(), right * distance, down * distance)
    yield SUBMIT


@solves("drag-items", "drag-items-grid", slip="another position")
def item_to_position(page: Reader, slips: bool) -> Steps:
    name, where = page.asked(r"Drag (.*?) ((?:to the|\w+ by one).*)")
    names = page.texts(_ITEMS)
    origin, columns = names.index(name), 3 if len(names) == 9 else 1
    if "by one" in where:
        right, down = _DIRECTIONS[where.split()[0]]
        place = origin + right + down * columns
    elif page.numbers:
        place = page.numbers[0] - 1
    else:
        row = 0 if "top" in where else len(names) // columns - 1 if "bottom" in where else 1
        place = row * columns + (0 if "left" in where else 2 if "right" in where else columns // 2)
    if slips:
        place = min(set(range(len(names))) - {origin, place}, key=lambda other: abs(other - place))
    yield from (_move_item if columns == 1 else _move_cell)(page, origin, place)


@solves("drag-sort-numbers", slip="the highest first")
def sort(page: Reader, slips: bool) -> Steps:
    for place, text in enumerate(sorted(page.texts(_ITEMS), key=int, reverse=slips)):
        if (origin := page.texts(_ITEMS).index(text, place)) != place:
            yield from _move_item(page, origin, place)
    yield SUBMIT


@solves("drag-shapes", slip="one shape wrong")
def shapes_into_box(page: Reader, slips: bool) -> Steps:
    [name] = page.asked(r"all (\w+)s into")
    for nth, figure in enumerate(figures_on(page)):
        if figure.fits(name) != (slips and nth == 0):
            yield from _put_figure(page, nth, page.box("#shape-container"))
    yield SUBMIT


@solves("drag-shapes-2", slip="one shape in the other box")
def shapes_into_boxes(page: Reader, slips: bool) -> Steps:
    [description] = page.asked(r"all (.*)s into the left")
    left, right = page.boxes("#shape-container")
    for nth, figure in enumerate(figures_on(page)):
        yield from _put_figure(page, nth, left if figure.fits(description) != (slips and nth == 0) else right)
    yield SUBMIT


@solves("drag-cube", slip="the next face")
def cube(page: Reader, slips: bool) -> Steps:
    face = (page.numbers[0] - 1 + slips) % 6 + 1
    while page.text(".cube .active") != str(face):
        tilt, turn = map(float, re.findall(r"\((.*?)deg", page.each(".cube", "it.style.transform")[0]))
        to_tilt, to_turn = _FACES[face]
        down = (tilt - to_tilt) / _DEGREES_PER_PIXEL
        right = 0 if to_turn is None else ((turn - to_turn + 180) % 360 - 180) / _DEGREES_PER_PIXEL
        yield hover((80, 120))  # or the way there would count as part of the drag
        yield from _drag_by((80, 120), max(-75, min(75, right)), max(-65, min(65, down)))
        yield wait(1)  # it spins on for a while
    yield SUBMIT


@solves("resize-textarea", slip="the opposite way")
def resize(page: Reader, slips: bool) -> Steps:
    side, size = page.texts("#query .bold")
    distance = 15 if (size == "larger") != slips else -15
    corner = page.box(".ui-resizable-se").at()
    yield from _drag_by(corner, distance * (side == "width"), distance * (side == "height"))
    yield SUBMIT


@solves("highlight-text", "highlight-text-2", slip="the first letters left out")
def highlight(page: Reader, slips: bool) -> Steps:
    paragraph = f"#randomText p:nth-child({page.numbers[0]})" if page.numbers else "#randomText"
    yield drag(*page.span_of(paragraph, 2 * slips, len(page.text(paragraph))))
    yield SUBMIT
