"""The size at which a model sees an image."""

from __future__ import annotations

import copy
import warnings
from typing import Any

from mlx.utils import tree_flatten
from PIL import Image, ImageOps

# Common processors refuse or misread a picture that is smaller, in pixels, or thinner.
_SHORTEST_SIDE = 28
_WIDEST_RATIO = 190
_USUAL_PAGE = 2048
_LARGEST_PAGE = 4096
_VALUES_A_PIXEL = 3 * 2.5  # Some take each image twice, as a video, or add a small overview.


def workable(image: Image.Image) -> Image.Image:
    """Enlarge a speck, and widen a thin strip with white."""
    if max(image.size) < _SHORTEST_SIDE:
        image = ImageOps.scale(image, _SHORTEST_SIDE, Image.Resampling.NEAREST)
    least = max(4, -(-max(image.size) // _WIDEST_RATIO))
    if min(image.size) >= least:
        return image
    return ImageOps.pad(image, (max(image.width, least), max(image.height, least)), color="white")


def capped(processor: Any, size: int) -> Any:
    """A copy of a tiling processor that doesn't scale images up past `size`."""
    images: Any = getattr(processor, "image_processor", None)
    limits = dict(getattr(images, "size", None) or {}) if hasattr(images, "max_image_size") else {}
    if not limits.get("longest_edge"):
        return processor
    tile = dict(images.max_image_size)["longest_edge"]  # Sides are rounded up to whole tiles.
    processor = copy.copy(processor)
    processor.image_processor = copy.copy(images)
    processor.image_processor.size = copy.copy(images.size)
    processor.image_processor.size["longest_edge"] = min(
        limits["longest_edge"], max(size // tile, 1) * tile
    )
    return processor


def page_side(processor: Any) -> int:
    """The pixels that a page's longer side should have. Some state an area under the same name."""
    size = getattr(getattr(processor, "image_processor", None), "size", None)
    own = size.get("longest_edge") if size and hasattr(size, "get") else None
    return own if own and _USUAL_PAGE < own <= _LARGEST_PAGE else _USUAL_PAGE


def size_seen(processor: Any, arrays: dict[str, Any], given: tuple[int, int]) -> tuple[int, int]:
    """The width and height of a picture once a processor of Qwen's kind has resized it."""
    patch = getattr(getattr(processor, "image_processor", None), "patch_size", None)
    grid = arrays.get("image_grid_thw")
    if grid is not None and isinstance(patch, int):
        _, rows, columns = grid[-1].tolist()
        return columns * patch, rows * patch
    width, height = (max(round(side / _SHORTEST_SIDE), 1) * _SHORTEST_SIDE for side in given)
    return width, height


def warn_if_unbounded(arrays: dict[str, Any], count: int, size: int) -> None:
    """Many processors scale an image up again, to one fixed size or to tiles of their choosing."""
    named = dict(tree_flatten(dict(arrays))).items()
    pixels = [
        a for name, a in named if name.startswith(("pixel_values", "images")) and hasattr(a, "ndim")
    ]
    side = max((max(a.shape[-2:]) for a in pixels if a.ndim >= 3 and 3 in a.shape[:-2]), default=0)
    values = sum(array.size for array in pixels)
    if side > size:
        warnings.warn(f"max_image_size={size} is scaled up to this model's {side} px", stacklevel=2)
    elif values > _VALUES_A_PIXEL * count * max(size, 2 * _SHORTEST_SIDE) ** 2:
        warnings.warn(
            f"max_image_size={size} doesn't bound this model: its processor makes "
            f"{values // 3:,} pixels of tiles. Set its own limit with processor_kwargs",
            stacklevel=2,
        )
