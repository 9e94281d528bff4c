import math

import pytest

from orchard_gym.core.errors import InputError, ToolError
from orchard_gym.envs.gui.formats import Screen


@pytest.mark.parametrize(
    ("viewport", "size"),
    [
        ((1280, 720), (1288, 728)),
        ((1920, 1080), (1932, 1092)),
        ((160, 210), (168, 224)),  # 7.5 patches round to the even 8
        ((1050, 630), (1064, 616)),  # and 22.5 to 22
        ((30, 20), (84, 56)),
        ((7680, 4320), (4760, 2688)),
    ],
)
def test_resized_is_the_image_that_qwen_2_5_sees(viewport, size):
    assert Screen(*viewport, "resized").size == size


@pytest.mark.parametrize(
    ("coordinates", "point", "pixels"),
    [
        ("pixels", [3, 700], (3, 700)),
        ("pixels", [1280, 720], (1279, 719)),
        ("normalized", [0, 0], (0, 0)),
        ("normalized", [250, 250], (320, 180)),
        ("normalized", [1000, 1000], (1279, 719)),
        ("resized", [322, 546], (320, 540)),
        ("resized", [1288, 728], (1279, 719)),
    ],
)
def test_points_are_scaled_by_axis(coordinates, point, pixels):
    assert Screen(1280, 720, coordinates).to_pixels(point) == pixels


@pytest.mark.parametrize("point", [[-1, 5], [5, -0.1], [1001, 5], [5, 1000.5], [math.nan, 5], [10**400, 5]])
def test_a_point_off_the_screen_is_told_the_range(point):
    with pytest.raises(ToolError, match="x goes from 0 to 1000 and y from 0 to 1000"):
        Screen(1280, 720, "normalized").to_pixels(point)


@pytest.mark.parametrize("coordinates", ["pixels", "normalized", "resized"])
@pytest.mark.parametrize("viewport", [(1280, 720), (160, 210), (3840, 2160), (1001, 999)])
def test_every_pixel_can_be_hit(coordinates, viewport):
    screen = Screen(*viewport, coordinates)
    for step in range(max(viewport)):
        pixel = [step % side for side in viewport]
        point = screen.from_pixels([side + 0.5 for side in pixel])
        assert [math.floor(side) for side in screen.to_pixels(point)] == pixel
        for value, units, pixels in zip(point, screen.size, viewport, strict=True):
            assert type(value) is int or (units < pixels and value == round(value, 1))


def test_unknown_coordinates_are_refused():
    with pytest.raises(InputError, match="pixels, normalized or resized, not 'relative'"):
        Screen(1280, 720, "relative")
