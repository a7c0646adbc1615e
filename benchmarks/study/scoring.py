"""How far a reading is from a page's known text."""

import re
from collections import Counter

from rapidfuzz.distance import Levenshtein

_MARKUP = re.compile(r"</?[A-Za-z_][\w+#-]*>|<[\w/]*$")
_LEADERS = re.compile(r"(?:[._…] ?){3,}")


def plain(text: str) -> str:
    return " ".join(_LEADERS.sub(" ", _MARKUP.sub(" ", text)).split())


def error(reading: str, truth: str) -> float:
    """Edit distance over the longer length: 0 is perfect and 1 has nothing right."""
    return Levenshtein.normalized_distance(plain(reading), plain(truth))


def numbers(text: str) -> list[str]:
    return re.findall(r"(?<![\w-])\d+(?![\w-])", plain(text))


def numbers_read(reading: str, truth: str) -> int:
    return (Counter(numbers(reading)) & Counter(numbers(truth))).total()
