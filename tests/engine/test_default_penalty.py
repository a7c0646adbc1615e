"""The default penalty changes no token until the answer repeats itself."""

import mlx.core as mx
import pytest

from mlx_rep import Settings, compat
from mlx_rep.engine.assembly import penalties_after_a_loop
from mlx_rep.guards.restating import Restating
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


SAID = "The small red boat lies at anchor near the old stone pier"
AGAIN = f"A harbour is shown on a grey morning in winter. {SAID}. Gulls fly. {SAID} again. "


@pytest.mark.parametrize(
    ("text", "prompt", "is_evidence"),
    [
        (AGAIN, "", True),
        (AGAIN, f"Copy this: {SAID}", False),
        (AGAIN.replace("at anchor", "at 12"), "", False),
        (f"```\n{AGAIN}\n", "", False),
        (f"| {AGAIN} |", "", False),
        (f"{SAID},\n" * 3, "", False),
        (
            f"- {SAID}, by the wall where the nets are dried, at the end of the lane.\n" * 2,
            "",
            True,
        ),
        ("".join(f"- {SAID}, on {day}.\n" for day in ("Monday", "Friday")), "", False),
    ],
)
def test_only_prose_that_says_a_phrase_again_is_evidence(text, prompt, is_evidence):
    restating = Restating(lambda: prompt)
    verdicts = [restating.needs_a_penalty(text[:end]) for end in range(len(text) + 1)]
    assert any(verdicts) == is_evidence and not any(verdicts[: len(SAID) * 2])


@pytest.mark.parametrize(("start", "ending"), [(AGAIN, "Dusk"), ("Gulls fly. ", "Gulls")])
def test_after_evidence_a_close_choice_goes_to_a_new_word(vlm, start, ending):
    class Torn(tiny.Scripted):
        def __call__(self, *arguments, **options):
            output = super().__call__(*arguments, **options)
            output.logits = mx.where(output.logits == 40, 49, output.logits)
            return output

    model = Torn(vlm, start + "Gulls", start + "Dusk").vlm
    assert model.generate("Hi", max_tokens=99).text == start + ending
