"""Which of a layer's words are what the page shows. Junk comes by the font, so fonts are judged."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.checks.words.alignment import Step, align, key, keys_of
from mlx_rep.reading.checks.words.claims import Claim

_AGREEMENT = 0.6  # The share of a font's words that the model must have read alike.
_PROOF = 8  # Words of letters, read exactly. No scrambled font gives so many by chance.
_OFTEN = 4  # Times that a character must have been seen, to be judged.
_NEARLY_ALWAYS = 0.75
_A_FEW_WORDS = 8  # In a font that the model hasn't read, these are taken on the page's credit.
_DIGIT = "0"  # Digits are judged together, since each is rare.


class Trust:
    """Counts, for each font, the words and characters that the model confirms and contradicts.

    A model misreads now and then. A junk encoding is wrong about a glyph every time.
    """

    def __init__(self, claims: Sequence[Claim]) -> None:
        self._agreed = Counter[int]()
        self._contradicted = Counter[int]()
        self._exact = Counter[int]()
        self._seen = Counter[tuple[int, str]]()
        self._replaced = Counter[tuple[int, str]]()
        written = {piece for claim in claims for piece in keys_of(claim.element.text)}
        for claim in claims:
            for word in claim.matched:
                self._agreed.update(word.fonts)
                own = key(word.text)
                if len(own) > 2 and own.isalpha() and own in written:
                    self._exact.update(word.fonts)
            if claim.element.kind != "formula" and "\\" not in claim.element.text:
                for step in align(claim.element.text, claim.words):
                    self._note(step, claim, written)

    @property
    def has_evidence(self) -> bool:
        return bool(self._agreed or self._contradicted)

    def trusts(self, word: Word) -> bool:
        if not word.is_named or not all(map(self._is_sound, word.fonts)):
            return False
        return not any(
            self._seen[pair] >= _OFTEN and self._replaced[pair] >= _NEARLY_ALWAYS * self._seen[pair]
            for pair in _glyphs(word)
        )

    def vouched(self, words: Iterable[Word]) -> list[Word]:
        """The trusted words, less those of a much used font that the model hasn't read."""
        trusted = [word for word in words if self.trusts(word)] if self.has_evidence else []
        uses = Counter(font for word in trusted for font in word.fonts)
        unread = {font for font in uses if not self._agreed[font] and uses[font] > _A_FEW_WORDS}
        return [word for word in trusted if not word.fonts & unread]

    def _is_sound(self, font: int) -> bool:
        agreed = self._agreed[font]
        contradicted = self._contradicted[font]
        if self._exact[font] >= _PROOF:
            return True  # Where the model disagrees, it has lost its way.
        if not agreed and not contradicted:
            agreed = self._agreed.total()
            contradicted = self._contradicted.total()
        return agreed >= _AGREEMENT * (agreed + contradicted)

    def _note(self, step: Step, claim: Claim, written: set[str]) -> None:
        if not step.pieces or step.has_maths:
            return
        # A model that skipped most of a stretch has said nothing about it.
        is_a_reading = len(step.words) <= 2 * len(step.pieces) + 1
        for word in step.words if is_a_reading else ():
            if word not in claim.matched and key(word.text) not in written:
                self._contradicted.update(word.fonts)
        if len(step.pieces) != len(step.words):
            return
        for piece, word in zip(step.pieces, step.words):
            ours = key(piece[0])
            theirs = key(word.text)
            if len(ours) == len(theirs) and (step.is_equal or theirs not in written):
                differing = "".join(b for a, b in zip(ours, theirs) if a != b and a.isascii())
                self._seen.update(_glyphs(word))
                self._replaced.update(_glyphs(word, differing))


def _glyphs(word: Word, characters: str | None = None) -> set[tuple[int, str]]:
    """A word's plain letters and digits, or some of them, each with its font."""
    text = key(word.text) if characters is None else characters
    plain = {_DIGIT if c.isdigit() else c for c in text if c.isascii() and c.isalnum()}
    return {(font, character) for font in word.fonts for character in plain}
