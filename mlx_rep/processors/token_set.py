"""A set of token ids that answers membership on the device."""

from collections.abc import Iterable
from functools import cached_property

import mlx.core as mx

_TABLE_LIMIT = 1 << 21


class TokenSet:
    def __init__(self, ids: Iterable[int] = ()) -> None:
        self.ids = frozenset(ids)
        self._masks: dict[int, mx.array] = {}

    def __bool__(self) -> bool:
        return bool(self.ids)

    def mask(self, width: int) -> mx.array:
        """Membership of each id below `width`, built once."""
        if width not in self._masks:
            flags = bytearray(width)
            for token in self.ids:
                if 0 <= token < width:
                    flags[token] = True
            self._masks[width] = mx.array(memoryview(flags).cast("?"))  # type: ignore[arg-type]
        return self._masks[width]

    def contains(self, tokens: mx.array) -> mx.array:
        """Membership of each element of an integer array, lazily."""
        size, outliers = self._layout
        # Unsigned, a negative id is huge, so one clamp sends all strays to the last, false, entry.
        index = mx.minimum(tokens.astype(mx.uint32), size)
        found = mx.take_along_axis(self.mask(size + 1), index.flatten(), 0).reshape(tokens.shape)
        for token in outliers:
            found = found | (tokens.astype(mx.int32) == token)
        return found

    def extend_mask(self, mask: mx.array | None, tokens: mx.array) -> mx.array | None:
        """`mask`, with the members among `tokens` added. None stands for nothing masked."""
        if not self:
            return mask
        return self.contains(tokens) if mask is None else mask | self.contains(tokens)

    @cached_property
    def _layout(self) -> tuple[int, list[int]]:
        """The table's size, and the few ids outside it, such as LLaVA's -200."""
        size = max((token + 1 for token in self.ids if 0 <= token < _TABLE_LIMIT), default=0)
        return size, [t for t in self.ids if not 0 <= t < size and abs(t) < 2**31]
