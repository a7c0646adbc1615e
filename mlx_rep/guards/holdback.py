"""What a stream may show."""

from mlx_rep.guards.transcript import Transcript


class HoldBack:
    """Gives out the text that nothing can remove any more, and none past `limit` tokens."""

    def __init__(self, transcript: Transcript, limit: int) -> None:
        self._transcript = transcript
        self._limit = limit
        self.released = 0
        self._safe = 0

    def allow(self, length: int) -> None:
        """Mark the first `length` characters as safe from any cut."""
        offsets = self._transcript.offsets
        self._safe = min(length, offsets[min(self._limit, len(offsets) - 1)])

    def release(self, everything: bool = False, keep_back: int = 0) -> str:
        """Return the safe text that hasn't been given out yet, or at the end `everything`."""
        text = self._transcript.text
        fresh = text[self.released : len(text) if everything else max(self._safe - keep_back, 0)]
        self.released += len(fresh)
        return fresh

    @property
    def tokens_held(self) -> int:
        return len(self._transcript) - self.tokens_released

    @property
    def tokens_released(self) -> int:
        """The count of tokens whose text has been given out in full."""
        count = self._transcript.tokens_for(self.released)
        return count - (self._transcript.offsets[count] > self.released)
