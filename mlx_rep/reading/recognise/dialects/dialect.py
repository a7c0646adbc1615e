"""What is known of one markup, and of the models that write it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from PIL import Image

from mlx_rep.result.elements import Box, Element

Size: TypeAlias = tuple[int, int]

# Some models wrap their whole answer in a fence.
FENCE = r"\A\s*(?:```[a-z]*\s*)?"


class Traits(NamedTuple):
    """What a model is recognised by: its architectures, and its tokenizer's added tokens."""

    model_type: str
    text_model_type: str
    added_tokens: frozenset[str]


class Opened(NamedTuple):
    """An element whose box has just been written. `begun` is any text that came with the box."""

    kind: str
    box: Box
    begun: str


class Pointer(NamedTuple):
    """To point a model at a box: keep `keep` characters of its answer, and add `opening`."""

    keep: int
    opening: str
    closing: str


@dataclass(frozen=True)
class Steering:
    """For a markup that gives each box before its text, so that the model can be led as it writes.

    The first four look at the end of an unfinished answer. `ahead` gives the markup that is sure to
    follow. `empty_table` gives the box of a table that was closed with no cell, and where its
    closing tag begins. `write` makes markup of elements, and gives them back with their spans.
    """

    ahead: Callable[[str], str]
    opened: Callable[[str], Opened | None]
    empty_table: Callable[[str], tuple[Box, int] | None]
    ends_an_element: Callable[[str], bool]
    pointer: Callable[[str, Box], Pointer]
    write: Callable[[Sequence[Element]], tuple[str, list[Element]]]


@dataclass(frozen=True)
class Dialect:
    """`parse` loses no text, however broken or cut off an answer is.

    `signature` finds an answer in this markup, and `markup` each piece of the markup itself.
    `markup_sample` has the ordinary words that the markup repeats, which penalties must spare.
    `recognise` gives the dialect as a model with those traits needs it, or None if they don't show
    it. `turns_asked` reads from an answer how many quarter turns to the left its page needs.
    `crop_prompts` has, by kind of element, the prompts of a model that reads only crops.
    `resize` sizes a picture as the model's makers do. With a `dpi`, it alone sizes a photo, too.
    """

    name: str
    prompt: str
    parse: Callable[[str, Size | None], list[Element]]
    signature: re.Pattern[str]
    markup: re.Pattern[str]
    markup_sample: str = ""
    recognise: Callable[[Traits], Dialect | None] = lambda _: None
    has_boxes: bool = True
    dpi: int | None = None
    resize: Callable[[Image.Image], Image.Image] = lambda picture: picture
    is_text_first: bool = False
    max_tokens: int | None = None
    steering: Steering | None = None
    turns_asked: Callable[[str], int] = lambda _: 0
    crop_prompts: Mapping[str, str] = field(default_factory=dict)
