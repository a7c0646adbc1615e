"""Which of a layer's glyphs are what the page shows. Junk comes by the font."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from string import digits

from rapidfuzz.distance import Levenshtein

from mlx_rep.inputs.glyphs import NO_NAME, Font
from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.verify.alignment import align, form_of, has_bare_latex, maths_in

_AGREEMENT = 0.6  # The share of a font's characters that the model must have read alike.
_NO_ACCIDENT = 3  # So many exact words prove a font, and so many like faults are its own.


class Trust:
    """Counts, for each font, the characters that the model confirms and contradicts.

    A model misreads now and then. A junk encoding is wrong about a glyph every time.
    """

    def __init__(
        self,
        readings: Iterable[tuple[str, list[Word]]],
        words: Sequence[Word],
        proven: Collection[Font] = (),
    ) -> None:
        """The `proven` fonts are known to be sound, whatever the model makes of them."""
        self._proven = proven
        self._agreed: dict[Font, Counter[str]] = defaultdict(Counter)
        self._contradicted: dict[Font, Counter[str]] = defaultdict(Counter)
        self._exact = Counter[Font]()
        # For a font, its character and the model's: the different words in which they met.
        self._swaps: dict[tuple[Font, str, str], set[str]] = defaultdict(set)
        for text, own in readings:
            is_whole = _is_as_long(text, own)
            for start, end, printed in () if has_bare_latex(text, own) else align(text, own):
                if printed and start < end and not maths_in(text[start:end]):
                    self._count(form_of(text[start:end]), printed, is_whole)
        # A font of symbols sets no two letters or digits side by side.
        doubted = words if self._contradicted else ()
        pairs = (pair for word in doubted for pair in pairwise(zip(word.text, word.fonts)))
        self._text_fonts = {f for (a, f), (b, other) in pairs if f == other and (a + b).isalnum()}
        self._junk_fonts = set(filter(self._is_junk, list(self._contradicted)))
        self._junk_glyphs = set(self._always_swapped())
        agreed = sum(counts.total() for counts in self._agreed.values())
        contradicted = sum(self._contradicted[font].total() for font in self._junk_fonts)
        self._is_mostly_junk = contradicted > agreed
        self.has_evidence = bool(agreed or contradicted)

    def is_proven(self, font: Font) -> bool:
        """Whether the model has read some of it alike."""
        return (font in self._proven or bool(self._agreed[font])) and font not in self._junk_fonts

    def is_suspect(self, word: Word) -> bool:
        """Whether its font failed the check that the others passed, and is still unproven."""
        return bool(self._proven) and not all(map(self.is_proven, word.fonts))

    def is_junk(self, word: Word) -> bool:
        """Whether none of it can be used. A font that wasn't read goes by the rest of the page."""
        is_unproven = self._is_mostly_junk and not any(map(self.is_proven, word.fonts))
        return is_unproven or self._junk_fonts.issuperset(word.fonts)

    def is_sound(self, character: str, font: Font) -> bool:
        is_junk = font in self._junk_fonts or (font, form_of(character)) in self._junk_glyphs
        return character != NO_NAME and not is_junk

    def _count(self, ours: str, words: list[Word], may_contradict: bool) -> None:
        glyphs = [(c, f) for w in words for own, f in zip(w.text, w.fonts) for c in form_of(own)]
        theirs = "".join(character for character, _ in glyphs)
        if ours == theirs and len(ours) > 3 and ours.isalpha():
            self._exact[glyphs[0][1]] += 1
        for tag, start, end, first, last in Levenshtein.opcodes(ours, theirs):
            for read, (printed, font) in zip(ours[start:end], glyphs[first:last]):
                if tag == "equal":
                    self._agreed[font][printed] += 1
                elif printed != NO_NAME and may_contradict and font not in self._proven:
                    self._contradicted[font][printed] += 1
                    if len(ours) == len(theirs):
                        self._swaps[font, printed, read].add(theirs)

    def _is_junk(self, font: Font) -> bool:
        agreed = self._agreed[font].total()
        contradicted = self._contradicted[font]
        if font not in self._text_fonts and not agreed:  # Its codes may look like Latin letters.
            return any(character < "\u0100" for character in contradicted)
        is_often = contradicted.total() >= _NO_ACCIDENT and self._exact[font] < _NO_ACCIDENT
        return is_often and agreed < _AGREEMENT * (agreed + contradicted.total())

    def _always_swapped(self) -> Iterator[tuple[Font, str]]:
        """The glyphs that stand for a character which their font never has under its own name.

        Digits are judged together, since each is rare.
        """
        for (font, printed, read), words in self._swaps.items():
            is_garbled = "\x7f" < printed < "\u0100" and read > "\u0370"  # As in "Ïðèâåò".
            is_the_fonts = len(words) >= _NO_ACCIDENT or is_garbled
            if is_the_fonts and (printed.isalnum() or is_garbled) and not self._agreed[font][read]:
                yield font, printed
        for font, contradicted in list(self._contradicted.items()):
            wrong = sum(contradicted[digit] for digit in digits)
            if wrong >= _NO_ACCIDENT * max(sum(self._agreed[font][digit] for digit in digits), 1):
                yield from ((font, digit) for digit in digits)


def _is_as_long(text: str, words: list[Word]) -> bool:
    """A junk encoding keeps the count of letters or of words. A lost model keeps neither."""
    letters = len(form_of(text)), sum(len(word.text) for word in words)
    return any(min(pair) >= 0.7 * max(pair) for pair in (letters, (len(text.split()), len(words))))
