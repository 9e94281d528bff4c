"""Screenshots as PNG.

Chromium's fast encoder stores each row as its difference from the one above. NumPy does that for a whole
image at once, in a third of Pillow's time and about as few bytes. Pillow takes every other kind.
"""

import base64
import io
import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orchard_gym.core import buffers

SIGNATURE = b"\x89PNG\r\n\x1a\n"
URL_START = "data:image/png;base64,"
_PLAIN_RGB = bytes([8, 2, 0, 0, 0])
_CHANNELS = {_PLAIN_RGB: 3, bytes([8, 6, 0, 0, 0]): 4}  # some of Chromium's frames have alpha
_FILTER_UP = 2
_STRIP = 400_000  # bytes that are unpacked at a time


def encode(image: NDArray[Any]) -> bytes:
    if image.dtype != np.uint8 or image.shape[2:] != (3,):
        from PIL import Image

        Image.fromarray(image).save(buffer := io.BytesIO(), "PNG", compress_level=3)
        return buffer.getvalue()
    height, width, _ = image.shape
    pixels = image.reshape(height, -1)
    rows = buffers.empty(height * (1 + 3 * width)).reshape(height, -1)
    rows[:, 0], rows[0, 1:] = _FILTER_UP, pixels[0]
    np.subtract(pixels[1:], pixels[:-1], out=rows[1:, 1:])
    header = struct.pack(">II", width, height) + _PLAIN_RGB
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows.data, 1), b"IEND"
    return SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def decode(png: bytes) -> NDArray[np.uint8]:
    width, height, kind = struct.unpack_from(">II5s", png, 16)
    channels = _CHANNELS.get(kind)
    if channels and (pixels := _added_up(_image_data(png), height, width, channels)) is not None:
        return pixels
    from PIL import Image

    return np.array(Image.open(io.BytesIO(png), formats=["PNG"]).convert("RGB"))


def to_url(png: bytes) -> str:
    return URL_START + base64.b64encode(png).decode()


def _added_up(data: bytes, height: int, width: int, channels: int) -> NDArray[np.uint8] | None:
    """`None` if some row is stored in another way."""
    # Without zlib's header and checksum, which would take as long again.
    unpacker, data = zlib.decompressobj(-zlib.MAX_WBITS), data[2:]
    pixels = buffers.empty(height * width * 3).reshape(height, width, 3)
    length = width * channels
    above, count = np.zeros(length, np.uint8), _STRIP // length + 1
    for top in range(0, height, count):
        strip = pixels[top : top + count]
        unpacked = unpacker.decompress(data, len(strip) * (1 + length))
        data, rows = unpacker.unconsumed_tail, np.frombuffer(unpacked, np.uint8).reshape(len(strip), -1)
        if (rows[:, 0] != _FILTER_UP).any():
            return None
        sums = strip if channels == 3 else np.empty((len(strip), width, channels), np.uint8)
        for row, differences in zip(sums.reshape(-1, length), rows[:, 1:], strict=True):
            above = np.add(above, differences, out=row)
        if channels == 4:
            for channel in range(3):
                strip[..., channel] = sums[..., channel]
    return pixels


def _image_data(png: bytes) -> bytes:
    parts, position = [], len(SIGNATURE)
    while position < len(png):
        size, name = struct.unpack_from(">I4s", png, position)
        parts += [png[position + 8 : position + 8 + size]] if name == b"IDAT" else []
        position += 12 + size
    return b"".join(parts)
