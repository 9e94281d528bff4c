"""Marking points and drawing lines. Points are complex numbers here."""

import cmath
from collections.abc import Iterable

from orchard_gym.envs.gui.miniwob.solutions.reader import Reader
from orchard_gym.envs.gui.miniwob.solutions.solver import SUBMIT, Steps, solves
from orchard_gym.envs.gui.steps import click, drag


def _centres(page: Reader, css: str) -> list[complex]:
    return [complex(*box.at()) for box in page.boxes(css)]


def _pair(point: complex) -> tuple[float, float]:
    return round(point.real), round(point.imag)


def _mark(page: Reader, point: complex) -> Steps:
    """The mark lands beside the click, so a second click makes up for that."""
    yield click(_pair(point))
    yield click(_pair(2 * point - _centres(page, "#blue-circle")[0]))
    yield SUBMIT


def _best_on_rays(page: Reader, start: complex, directions: Iterable[complex]) -> complex:
    """The pixel in the drawing that is the least angle off one of the rays."""
    left, top, width, _ = page.box("#area svg")
    pixels = [
        complex(x, y)
        for x in range(int(left) + 6, int(left + width) - 1)
        for y in range(int(top) + 4, int(page.box("#subbtn").top))
    ]
    return min(
        ((pixel, direction) for direction in directions for pixel in pixels if abs(pixel - start) > 3),
        key=lambda each: abs(cmath.phase((each[0] - start) / each[1])) + 0.5 / abs(each[0] - start),
    )[0]


@solves("circle-center", slip="ten pixels off")
def centre(page: Reader, slips: bool) -> Steps:
    yield from _mark(page, _centres(page, "circle")[0] + 10 * slips)


@solves("find-midpoint", slip="a quarter of the way")
def midpoint(page: Reader, slips: bool) -> Steps:
    one, other = _centres(page, "circle")
    yield from _mark(page, one + (other - one) * (0.25 if slips else 0.5))


@solves("bisect-angle", slip="a quarter of the angle")
def bisector(page: Reader, slips: bool) -> Steps:
    vertex, one, other = _centres(page, "circle")
    angle = cmath.phase((other - vertex) / (one - vertex)) * (0.25 if slips else 0.5)
    yield from _mark(page, _best_on_rays(page, vertex, [(one - vertex) * cmath.rect(1, angle)]))


@solves("right-angle", slip="75 degrees")
def right_angle(page: Reader, slips: bool) -> Steps:
    end, vertex = _centres(page, "circle")
    angle = cmath.pi * (75 if slips else 90) / 180
    arms = [(end - vertex) * cmath.rect(1, turn) for turn in (angle, -angle)]
    yield from _mark(page, _best_on_rays(page, vertex, arms))


@solves("draw-line", slip="the other direction")
def line(page: Reader, slips: bool) -> Steps:
    [dot] = _centres(page, "circle")
    half = 24 if ("horizontal" in page.instruction) != slips else 24j
    yield drag(_pair(dot - half), _pair(dot + half))
    yield SUBMIT
