import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from orchard_gym.core import png


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


@pytest.mark.parametrize(
    "image",
    [noise(1, 1, 3), noise(700, 301, 3), noise(9, 8, 3)[::2, ::-1, ::-1], noise(4, 5), noise(4, 5, 4)],
    ids=["one pixel", "large", "a view", "grey", "with alpha"],
)
def test_pillow_reads_what_we_write(image):
    encoded = png.encode(image)
    Image.open(io.BytesIO(encoded)).verify()  # the checksums
    assert np.array_equal(Image.open(io.BytesIO(encoded)), image)
    assert np.array_equal(png.decode(encoded), Image.fromarray(image).convert("RGB"))


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("last_filter", [2, 1], ids=["as Chromium writes it", "one other row"])
def test_we_read_what_pillow_reads(channels, last_filter):
    rows = noise(700, 1 + 301 * channels)
    rows[:, 0], rows[-1, 0] = 2, last_filter
    data = zlib.compress(rows, 1)
    header = b"IHDR" + struct.pack(">IIBBxxx", 301, 700, 8, {3: 2, 4: 6}[channels])
    encoded = png.SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (header, b"IDAT" + data[:9999], b"IDAT" + data[9999:], b"IEND")
    )
    assert np.array_equal(png.decode(encoded), Image.open(io.BytesIO(encoded)).convert("RGB"))


@pytest.mark.parametrize("keep", [lambda image: image, lambda image: image[5:, ::2].T, memoryview])
def test_what_is_kept_of_an_image_outlasts_later_ones(keep):
    first = noise(700, 301, 3)
    kept = keep(png.decode(png.encode(first)))
    for _ in range(6):
        png.decode(png.encode(~first))
    assert np.array_equal(kept, keep(first))
