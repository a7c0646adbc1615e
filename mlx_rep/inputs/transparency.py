"""A ground on which a transparent picture can be seen."""

import numpy as np
from PIL import Image, ImageFilter

_LIGHT = 200
_DARK = 100
_SOME = 0.1
_THIN = 0.03  # The share of a stroke's pixels that lie on its outline, at the least.


def flattened(rgba: Image.Image) -> Image.Image:
    """On white, unless light ink would vanish: then on black, or on grey beside dark ink."""
    if rgba.getchannel("A").getextrema() == (255, 255):
        return rgba
    grey = np.asarray(rgba.convert("L"))
    alpha = np.asarray(rgba.getchannel("A"))
    visible = alpha > alpha.max() // 2
    outline = visible & ~np.asarray(Image.fromarray(visible).filter(ImageFilter.MinFilter(3)))
    light = visible & (grey > _LIGHT)
    dark = visible & (grey < _DARK)
    light_edge = (outline & light).sum()
    # A white card with clear corners is light at its edge too, but it is wide, and has ink on it.
    is_ink = light_edge > _THIN * light.sum() or light.sum() == visible.sum()
    ground = "white"
    if is_ink and light_edge > _SOME * outline.sum():
        ground = "grey" if dark.sum() > _SOME * light.sum() else "black"
    return Image.alpha_composite(Image.new("RGBA", rgba.size, ground), rgba)
