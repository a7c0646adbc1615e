"""What is known of a model's markup. It is recognised by the tokenizer."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from mlx_rep.models.token_classes import TokenClasses
from mlx_rep.reading import doctags
from mlx_rep.reading.markdown import to_markdown

_FENCED = re.compile(r"\s*```(?:markdown|md)\n(.*?)(?:```\s*)?", re.DOTALL)


class Dialect(NamedTuple):
    prompt: str
    to_markdown: Callable[[str], str]
    tag: re.Pattern[str]
    has_boxes: bool


def _unfenced(text: str) -> str:
    found = _FENCED.fullmatch(text)
    return (found[1] if found else text).strip()


DOCTAGS = Dialect("Convert this page to docling.", to_markdown, doctags.TAG, has_boxes=True)
MARKDOWN = Dialect(
    "Convert this page to Markdown. Write out all of its text, and add nothing.",
    _unfenced,
    re.compile(r"</?[a-z][^<>\n]{0,80}>|\\[a-zA-Z]+"),
    has_boxes=False,
)


def dialect_of(classes: TokenClasses) -> Dialect:
    return DOCTAGS if doctags.START in classes.spellings.added.values() else MARKDOWN
