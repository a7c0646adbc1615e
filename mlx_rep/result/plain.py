"""Values that `json` can write as they are."""

from typing import Any


class Plain(dict[str, Any]):
    """The base of a frozen dataclass that is also a dict of its own fields."""

    def __post_init__(self) -> None:
        self.update(vars(self))
