"""How a value draws itself. `report/` registers the drawings."""

from functools import singledispatch
from importlib import import_module
from typing import NamedTuple


@singledispatch
def drawing(value: object) -> str:
    raise TypeError(f"a {type(value).__name__} can't be drawn")


def as_html(value: object) -> str:
    import_module("mlx_rep.report.html")  # It brings the whole reader, so it comes late.
    return drawing(value)


class Fragment(NamedTuple):
    """HTML that is drawn as a whole page."""

    html: str


class Ring(NamedTuple):
    """A penalty window: each slot's token, or None while it is empty, and its mask."""

    name: str
    slots: list[tuple[int | None, bool]]
    skip_masked: bool


class Drawable:
    def to_html(self) -> str:
        """A self-contained page, as `--report` writes."""
        return as_html(Fragment(as_html(self)))

    def _repr_html_(self) -> str:
        return as_html(self)
