"""Telling a JPEG that lacks only its end marker from one that has lost pixels."""

from __future__ import annotations

import io
import re

from PIL import Image

_END = b"\xff\xd9"
_PROGRESSIVE_FRAME = b"\xff\xc2"
_SCAN = re.compile(rb"\xff\xda\x00[\x08\x0a\x0c\x0e]")


def completed(data: bytes, components: int, is_progressive: bool) -> Image.Image | None:
    """The picture, if all of it is there: then no pixel depends on what follows the data."""
    data = data.removesuffix(b"\xff")
    if is_progressive and _finished_coefficients(data) < 64 * components:
        return None
    first, second = (Image.open(io.BytesIO(data + _noise(b) + _END)) for b in (b"\x11", b"\xb6"))
    return first if first.tobytes() == second.tobytes() else None


def _noise(byte: bytes) -> bytes:
    """With each restart marker, or a decoder that awaits one would skip it all."""
    return byte * 32 + b"".join(bytes([0xFF, 0xD0 + n]) + byte * 32 for n in range(8))


def _finished_coefficients(data: bytes) -> int:
    """How many pairs of a component and a frequency the scans have brought to their last bit."""
    finished = set()
    for scan in _SCAN.finditer(data, max(data.rfind(_PROGRESSIVE_FRAME), 0)):
        *components, low, high, bits = data[scan.end() + 1 : scan.end() + scan[0][-1] - 2].ljust(3)
        if bits % 16 == 0:
            finished |= {
                (c, frequency) for c in components[::2] for frequency in range(low, high + 1)
            }
    return len(finished)
