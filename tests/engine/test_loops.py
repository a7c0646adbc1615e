"""Suspect, prove, act: the guard on the real engine."""

import numpy as np
import pytest

from mlx_rep.guards.policy import MAX_REWINDS
from tests.tiny import Recorder, Script, say, scripted

LINE = "The gate is shut.\n"
BILL = "".join(f"| 2024-03-{day:02} | Room charge | 129.00 |\n" for day in range(1, 32)) * 2


def read(vlm, text, **fields):
    return scripted(vlm, text).generate("Hi", preset="ocr", **fields)


def kinds(result):
    return [doubt.kind for doubt in result.doubts]


@pytest.mark.slow
def test_an_honest_table_is_kept_where_acting_without_proof_cuts_it(vlm):
    proven, hasty = (read(vlm, BILL + "Paid.", loop_horizon=horizon) for horizon in (4096, 0))
    assert (proven.text, proven.finish_reason, proven.doubts) == (BILL + "Paid.", "stop", [])
    assert len(hasty.text) < len(BILL) and kinds(hasty) == ["loop"]


@pytest.mark.slow
def test_a_cycle_is_proven_past_the_limit_in_few_passes(vlm):
    result = read(vlm, "Note\n" + LINE * 900)
    assert (result.text, result.finish_reason, result.rewinds) == ("Note\n" + LINE, "stop", 1)
    assert result.discarded_tokens >= 4096 - 8 and result.passes <= 300
    (doubt,) = result.doubts
    assert (doubt.kind, doubt.end) == ("loop", len(result.text))
    assert "--loop-horizon" in doubt.message


def test_a_repeat_that_ends_past_the_limit_is_only_cut_at_the_limit(vlm):
    result = read(vlm, LINE * 150, max_tokens=600)
    assert (len(result.tokens), result.finish_reason, kinds(result)) == (600, "length", ["length"])
    assert result.text == LINE * 100


@pytest.mark.slow
def test_a_proof_takes_no_more_passes_than_the_limit(vlm):
    result = read(vlm, LINE * 900, max_tokens=600, draft="off")
    assert (len(result.tokens), kinds(result)) == (600, ["repeat", "length"])
    assert result.passes <= 600


def test_the_end_of_the_context_proves_a_loop(vlm):
    model = scripted(vlm, LINE * 900)
    model.model.config.text_config.max_position_embeddings = 700
    result = model.generate("Hi", on_loop="stop", repetition_penalty=1)
    assert (result.text, result.finish_reason) == (LINE, "loop")
    assert result.prompt_tokens + result.generation_tokens + result.discarded_tokens == 700


def test_stop_strings_work_inside_a_proof(vlm):
    result = read(vlm, LINE * 120 + "END" + LINE * 900, stop="END")
    assert (result.text, result.finish_reason) == (LINE * 120, "stop")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Qty | 12" + " ." * 400, "Qty | 12"),
        ("Qty | 12" + "0" * 900, "Qty | 120"),
        ("Qty" + " | 12" * 200, "Qty | 12"),
        ("Look out" + "!" * 9000, "Look out!"),
    ],
)
def test_going_back_keeps_content(vlm, text, kept):
    result = read(vlm, text, loop_horizon=0)
    assert result.text.startswith(kept) and len(result.text) < len(kept) + 9


def test_after_a_loop_of_words_comes_a_plain_penalty(vlm):
    seen, plain = Recorder(), Recorder()
    script = Script(vlm, "7 " + LINE * 99, "7 " + LINE + "Go round.")
    result = vlm.generate("Hi", logits_processors=[seen, script], loop_horizon=0)
    assert (result.text, result.rewinds) == ("7 " + LINE + "Go round.", 1)
    vlm.generate("Hi", logits_processors=[plain, Script(vlm, result.text)])
    lowered = np.flatnonzero(seen.calls[-2][1][0] < plain.calls[-2][1][0] - 1e-3)
    assert {"7", " gate"} <= {vlm.processor.tokenizer.decode([token]) for token in lowered}


def test_a_loop_like_a_proven_one_needs_no_second_proof_and_ends_the_answer(vlm):
    result = say(vlm, LINE * 200, LINE + "And\n" + LINE * 100, loop_horizon=900)
    assert (result.finish_reason, kinds(result)) == ("loop", ["loop", "loop"])


def test_a_filler_that_has_looped_gets_three_copies_at_most_from_then_on(vlm):
    scripts = "Index" + " ." * 400, "Index 1 . . . Notes" + " ." * 9, "Index 1 . . . Notes 14"
    result = say(vlm, *scripts, loop_horizon=0)
    assert (result.text, result.rewinds, kinds(result)) == (scripts[2], 1, ["loop"])


def test_bans_add_up_and_rewinds_are_bounded(vlm):
    marks, limit = ".-*+=~#&%/", MAX_REWINDS["filler"]
    result = say(vlm, *("Index" + f" {mark}" * 400 for mark in marks), loop_horizon=0)
    assert (result.finish_reason, result.rewinds) == ("loop", limit)
    assert result.text == "Index " + marks[limit]


def test_off_lets_a_loop_run(vlm):
    assert read(vlm, LINE * 99, on_loop="off").text == LINE * 99
    with pytest.warns(UserWarning, match="loop_horizon"):
        read(vlm, LINE, on_loop="off", loop_horizon=9)
