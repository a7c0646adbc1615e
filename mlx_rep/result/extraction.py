"""What `extract` gives back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from mlx_rep.result import Doubt
from mlx_rep.result.display import Drawable
from mlx_rep.result.elements import Box


@dataclass(frozen=True)
class Field:
    """A value, the `quote` that it was made of, and where that stands.

    A model's own choice or wording has no quote, and nor has a field that wasn't found.
    """

    value: Any = None
    quote: str | None = None
    page: int | None = None
    box: Box | None = None


@dataclass(frozen=True)
class Extraction(Drawable):
    """One document's fields. In Jupyter it shows each value's box on its page.

    `data` follows the schema. `fields` has each value by its path, such as "items.0.price".
    """

    source: str
    data: Any = None
    fields: dict[str, Field] = field(default_factory=dict)
    doubts: list[Doubt] = field(default_factory=list)
    error: str | None = None
    _picture: Callable[[int], Any] = field(default=lambda page: None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """As values that `json` can write."""
        is_pydantic = hasattr(self.data, "model_dump")
        return {
            "source": self.source,
            "data": self.data.model_dump(mode="json", by_alias=True) if is_pydantic else self.data,
            "fields": {path: asdict(own) for path, own in self.fields.items()},
            "doubts": [asdict(doubt) for doubt in self.doubts],
            "error": self.error,
        }


class Extractions(list[Extraction], Drawable):
    """Those of several documents."""
