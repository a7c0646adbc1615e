"""The generated text, token by token."""

from bisect import bisect_left, bisect_right
from codecs import getincrementaldecoder


class Transcript:
    """Holds the text and each token's place in it. An unfinished character waits for its rest."""

    def __init__(self) -> None:
        self.text = ""
        self.offsets = [0]  # The text's length after 0, 1, 2... tokens.
        self._decoder = getincrementaldecoder("utf-8")("replace")
        self._waiting = [b""]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def append(self, token: bytes) -> str:
        """Add a token's bytes, and return the characters that they complete."""
        piece = self._decoder.decode(token)
        # With one reference left, CPython extends the string in place instead of copying it.
        text = self.text
        self.text = ""
        text += piece
        self.text = text
        self.offsets.append(len(text))
        self._waiting.append(self._decoder.getstate()[0])
        return piece

    def truncate(self, count: int) -> None:
        """Keep the first `count` tokens."""
        del self.offsets[count + 1 :], self._waiting[count + 1 :]
        self.text = self.text[: self.offsets[-1]]
        self._decoder.setstate((self._waiting[-1], 0))

    def token_at(self, place: int) -> int:
        """The index of the token that has the first byte of the character at `place`."""
        index = bisect_right(self.offsets, place) - 1
        while self.offsets[index] == place and self._waiting[index]:
            index -= 1
        return index

    def tokens_for(self, length: int) -> int:
        """How many tokens it takes to reach this length of text."""
        return bisect_left(self.offsets, length)
