"""Finding stop strings and banned strings at the end of a growing text."""

from bisect import bisect_left
from collections.abc import Iterable


class Phrases:
    """Holds some phrases, to look for at the end of a text."""

    def __init__(self, phrases: Iterable[str], *, any_case: bool) -> None:
        self._fold = str.casefold if any_case else str
        self._phrases = {self._fold(phrase) for phrase in phrases}
        self._in_order = sorted(self._phrases)
        self._longest = max(map(len, self._phrases), default=0)

    def look(self, text: str, new: int, first: int = 0) -> tuple[range | None, int]:
        """The first match that the last `new` characters complete, and where one may be forming.

        None begins before `first`.
        """
        matches = []
        forming = len(text)
        for start in range(max(len(text) - new - self._longest, first), len(text)):
            folded = ""
            for end in range(start + 1, len(text) + 1):
                # One character may fold to several, and a phrase may end on any of them.
                before = len(folded)
                folded = folded + self._fold(text[end - 1])
                if any(folded[: n + 1] in self._phrases for n in range(before, len(folded))):
                    matches.append(range(start, end))
                    break
                if not self._may_begin_with(folded):
                    break
            else:
                forming = min(forming, start)
        return (matches[0] if matches else None), forming

    def _may_begin_with(self, text: str) -> bool:
        at = bisect_left(self._in_order, text)
        return at < len(self._in_order) and self._in_order[at].startswith(text)
