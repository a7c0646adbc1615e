"""Any picture, as upright 8-bit RGB."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from mlx_rep.inputs.sources import Source, describe, open_source

MAX_PIXELS = 178_000_000  # Just under the size at which Pillow refuses a file.
# Named, so that no file can make Pillow start an outside program, as EPS would.
FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "HEIF", "AVIF", "JPEG2000", "PPM")

pillow_heif.register_heif_opener()


def load_image(source: Source) -> Image.Image:
    """Read a path, URL, `data:` URI, bytes or PIL image, as upright 8-bit RGB.

    The content decides the format. Transparency is flattened on white. A source that can't be read
    raises a `ValueError`, or a `FileNotFoundError`, that names it.
    """
    with reading(describe(source)):
        if isinstance(source, Image.Image):
            return finish(source)
        with open_source(source) as file:
            return finish(open_image(file))


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn whatever a decoder raises into one error that names the file."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            yield
    except FileNotFoundError:
        raise FileNotFoundError(f"cannot read {name}: there is no such file") from None
    except Image.DecompressionBombError:
        raise ValueError(f"cannot read {name}: it has over {MAX_PIXELS:,} pixels") from None
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        raise ValueError(f"cannot read {name}: {cause}") from error


def open_image(file: IO[bytes]) -> Image.Image:
    if not file.seekable():
        file = io.BytesIO(file.read())
    if not (head := file.read(5)):
        raise ValueError("it is empty")
    if head == b"%PDF-":
        raise ValueError("it is a PDF; read its pages with --each or generate_each")
    Image.init()
    try:
        return Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])
    except UnidentifiedImageError:
        raise ValueError("it is not a picture in a known format, or it is damaged") from None


def check_size(width: float, height: float) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError(
            f"it is {width:.0f} x {height:.0f}, and must have from 1 to {MAX_PIXELS:,} pixels"
        )


def finish(image: Image.Image) -> Image.Image:
    check_size(*image.size)
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        image = _to_8_bits(image)
    if image.has_transparency_data:
        rgba = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), rgba)
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError):  # With a broken profile, the plain formula will do.
            srgb = ImageCms.createProfile("sRGB")
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
                or image
            )
    image = image.convert("RGB")
    image.info.clear()
    return image


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey. 32-bit modes state no range, so theirs is the least usual one that fits."""
    values = np.nan_to_num(np.asarray(image, np.float32), posinf=0)
    peak = float(values.max())
    usual = {"F": (1, 255, 65535), "I": (255, 65535)}.get(image.mode, (65535,))
    white = next((limit for limit in usual if peak <= limit), peak)
    grey = (values * (255 / white)).round().clip(0, 255).astype(np.uint8)
    if (clear := image.info.get("transparency")) is not None:
        grey[values == clear] = 255
    return Image.fromarray(grey)


def shrink(image: Image.Image, longest: int) -> Image.Image:
    if (scale := longest / max(image.size)) >= 1:
        return image
    width, height = (max(round(side * scale), 1) for side in image.size)
    return image.resize((width, height), Image.Resampling.LANCZOS)
