"""Decode a screenshot. The one kind of PNG that Chromium's fast encoder writes needs no Pillow."""

import io
import struct
import zlib

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_PLAIN_RGB = bytes([8, 2, 0, 0, 0])
_FILTER_UP = 2  # each row holds its difference from the one above


def decode(png: bytes) -> NDArray[np.uint8]:
    width, height, kind = struct.unpack_from(">II5s", png, 16)
    if kind == _PLAIN_RGB:
        data = zlib.decompress(_image_data(png), bufsize=height * (1 + 3 * width))
        rows = np.frombuffer(data, np.uint8).reshape(height, -1)
        if (rows[:, 0] == _FILTER_UP).all():
            pixels = np.empty((height, 3 * width), np.uint8)
            above = np.zeros(3 * width, np.uint8)
            for row, differences in zip(pixels, rows[:, 1:], strict=True):
                above = np.add(above, differences, out=row)
            return pixels.reshape(height, width, 3)
    return np.array(Image.open(io.BytesIO(png), formats=["PNG"]).convert("RGB"))


def _image_data(png: bytes) -> bytes:
    parts, position = [], 8
    while position < len(png):
        size, name = struct.unpack_from(">I4s", png, position)
        parts += [png[position + 8 : position + 8 + size]] if name == b"IDAT" else []
        position += 12 + size
    return b"".join(parts)
