"""How far a reading is from a page's known text."""

import re
import unicodedata
from collections import Counter

_MARKUP = re.compile(r"</?[A-Za-z_][\w+#-]*>")


def words(text: str) -> Counter:
    return Counter(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).lower()))


def error(reading: str, truth: str) -> float:
    """1 - F1 over the two multisets of words: invented, doubled and missing ones all count."""
    read, true = words(_MARKUP.sub(" ", reading)), words(truth)
    return 1 - 2 * (read & true).total() / (read.total() + true.total() or 1)
