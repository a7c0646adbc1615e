"""The default penalty changes no token until a loop has been proven."""

import pytest

from mlx_rep import Settings, compat
from mlx_rep.engine.assembly import penalties_after_a_loop
from tests import tiny
from tests.tiny import picture


def test_the_default_is_no_penalty_and_one_that_is_given_acts_at_once(vlm):
    def said(**fields):
        return vlm.generate("Hi", picture(), max_tokens=40, **fields).tokens

    assert said() == said(repetition_penalty=1) != said(repetition_penalty=1.1)
    assert said(preset="caption") == said(repetition_penalty=1.1)
    theirs = compat.generate(vlm.model, vlm.processor, "Hi", max_tokens=40, verbose=False)
    plain = compat.generate(vlm.model, vlm.processor, "Hi", max_tokens=40, repetition_penalty=1)
    assert theirs.text == plain.text


@pytest.mark.parametrize("name", tiny.FAMILIES)
def test_every_family_says_what_it_would_with_no_penalty(name):
    family = tiny.family(name)
    default = list(family.iterator(max_tokens=20))
    assert default == list(family.iterator(max_tokens=20, logits_processors=[]))


@pytest.mark.parametrize(
    ("fields", "callers", "count"),
    [
        ({}, None, 2),
        ({"repetition_penalty": 1}, None, 1),
        ({"preset": "ocr"}, None, 1),
        ({}, [], 1),
    ],
)
def test_the_masked_penalty_starts_at_a_rewind_unless_it_was_replaced(vlm, fields, callers, count):
    assert len(penalties_after_a_loop(Settings(**fields), tiny.classes(vlm), callers)) == count
