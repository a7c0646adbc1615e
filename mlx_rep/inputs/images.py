"""Any picture, as upright 8-bit RGB."""

from __future__ import annotations

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageSequence, UnidentifiedImageError

from mlx_rep.inputs import jpegs
from mlx_rep.inputs.sources import Source, describe, open_source
from mlx_rep.inputs.transparency import flattened

MAX_PIXELS = 178_000_000  # Just under the size at which Pillow refuses a file.
# Models need a thin strip widened, so its memory grows with the square of its length.
_LONGEST_STRIP = 20_000
_ASPECT_OF_A_STRIP = 200
# Named, so that no file can make Pillow start an outside program, as EPS would.
FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "HEIF", "AVIF", "JPEG2000", "PPM")
_TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()


def load_image(source: Source) -> Image.Image:
    """Read a path, URL, `data:` URI, bytes or PIL image, as upright 8-bit RGB.

    The content decides the format. Pixels are made square. Transparency is flattened on white, or
    on a dark ground if the ink is light. A source that can't be read raises a `ValueError`, or a
    `FileNotFoundError`, that names it.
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


def is_pdf(file: IO[bytes]) -> bool:
    """A PDF's mark may come after some junk, but a picture's metadata may hold it too."""
    head = file.read(1024)
    try:
        return b"%PDF-" in head and not _identify(file)
    finally:
        file.seek(0)


def open_image(file: IO[bytes], most_pixels: int = MAX_PIXELS) -> Image.Image:
    if not (head := file.read(5)):
        raise ValueError("it is empty")
    if head == b"%PDF-":
        raise ValueError(
            "it is a PDF; use `mlx-rep read` or --each, or in Python read or generate_each"
        )
    if not (image := _identify(file)):
        raise ValueError("it is not a picture in a known format, or it is damaged")
    if image.format == "TIFF" and _is_no_page(image):
        image.seek(page_frames(image)[0])
    check_size(*image.size, most_pixels)
    if image.format in ("JPEG", "MPO"):
        try:
            image.load()
        except OSError:
            file.seek(0)
            shape = len(image.getbands()), bool(image.info.get("progressive"))
            if not (image := jpegs.completed(file.read(), *shape)):
                raise
    return image


def page_frames(image: Image.Image) -> list[int]:
    """The frames of a file that are its pages. An animation's are not, nor a TIFF's thumbnails."""
    frames = list(range(getattr(image, "n_frames", 1) if image.format in ("TIFF", "HEIF") else 1))
    if image.format != "TIFF":
        return frames
    current = image.tell()
    pages = [n for n, frame in enumerate(ImageSequence.Iterator(image)) if not _is_no_page(frame)]
    image.seek(current)
    return pages or frames


def _is_no_page(frame: Any) -> bool:
    """Whether a TIFF's frame says that it is a smaller copy of another, or its mask."""
    tags = frame.tag_v2
    is_a_copy_or_mask = tags.get(ExifTags.Base.NewSubfileType, 0) & 0b101
    return bool(is_a_copy_or_mask) or tags.get(ExifTags.Base.SubfileType) == 2


def _identify(file: IO[bytes]) -> Image.Image | None:
    Image.init()
    try:
        return Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])
    except UnidentifiedImageError:
        return None


def check_size(width: float, height: float, most_pixels: int = MAX_PIXELS) -> None:
    if not 0 < width * height <= most_pixels:
        raise ValueError(
            f"it is {width:.0f} x {height:.0f}, and must have from 1 to {most_pixels:,} pixels"
        )
    if max(width, height) > max(_ASPECT_OF_A_STRIP * min(width, height), _LONGEST_STRIP):
        raise ValueError(
            f"it is {width:.0f} x {height:.0f}, "
            f"and so thin a strip may be at most {_LONGEST_STRIP:,} pixels long"
        )


def finish(image: Image.Image) -> Image.Image:
    check_size(*image.size)
    stretch = _stretch(image)
    image = _upright(image)
    if image.mode.startswith(("I", "F")):
        image = _to_8_bits(image)
    if image.has_transparency_data:
        rgba = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        image = flattened(rgba)
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError):  # With a broken profile, the plain formula will do.
            srgb = ImageCms.createProfile("sRGB")
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
                or image
            )
    image = image.convert("RGB")
    image.info.clear()
    if stretch != 1:
        size = round(image.width * max(stretch, 1)), round(image.height / min(stretch, 1))
        check_size(*size)
        image = image.resize(size, Image.Resampling.BICUBIC)
    return image


def _orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, TypeError, struct.error):  # Broken EXIF harms no pixel.
        return None


def _upright(image: Image.Image) -> Image.Image:
    image.load()  # Which turns a TIFF, and takes its tag away.
    turn = _TURNS.get(_orientation(image))
    return image if turn is None else image.transpose(turn)


def _stretch(image: Image.Image) -> float:
    """A pixel's width over its height, once upright, if it comes straight from a file."""
    stated = (image.info.get(key) for key in ("dpi", "resolution", "aspect", "jfif_density"))
    across, down = map(float, next(filter(None, stated), (1, 1)) if image.format else (1, 1))
    if not (across > 0 and down > 0 and 1.05 < max(across, down) / min(across, down) < 4.5):
        return 1  # A fax goes up to 4 to 1. More is a writer's mistake.
    return across / down if _orientation(image) in (5, 6, 7, 8) else down / across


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
