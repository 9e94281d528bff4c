import io

import numpy as np
import pytest
from PIL import Image

from orchard_gym.core import png


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


@pytest.mark.parametrize(
    "image",
    [noise(1, 1, 3), noise(7, 301, 3), noise(9, 8, 3)[::2, ::-1, ::-1], noise(4, 5), noise(4, 5, 4)],
    ids=["one pixel", "wide", "a view", "grey", "with alpha"],
)
def test_pillow_reads_what_we_write(image):
    encoded = png.encode(image)
    Image.open(io.BytesIO(encoded)).verify()  # the checksums
    assert np.array_equal(Image.open(io.BytesIO(encoded)), image)
    assert np.array_equal(png.decode(encoded), Image.fromarray(image).convert("RGB"))
