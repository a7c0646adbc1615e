import random

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlx_rep import Sampler, Settings
from tests import tiny
from tests.tiny import Recorder, Script, picture, say


def test_text_keeps_markup_and_whole_characters_but_not_the_end_token(vlm):
    text = " 桌子 😀 नमस्ते<row_1_col_1> <b>"
    result = say(vlm, text)
    assert (result.text, result.finish_reason) == (text, "stop")
    assert vlm.processor.tokenizer.decode(result.tokens) == text
    assert result.generation_tokens == len(result.tokens)


@pytest.mark.parametrize(("limit", "text"), [(0, ""), (1, "a"), (2, "a")])
def test_the_token_limit_leaves_no_half_character(vlm, limit, text):
    result = say(vlm, "a😀b", max_tokens=limit)
    assert (result.text, result.finish_reason, len(result.tokens)) == (text, "length", limit)


def test_a_stop_string_may_span_tokens_and_is_left_out(vlm):
    result = say(vlm, "one two three four", stop=["our", "o thr"])
    assert (result.text, result.finish_reason) == ("one tw", "stop")


def test_until_it_fires_the_guard_changes_nothing(vlm):
    runs = [
        vlm.generate("Hi", picture(), max_tokens=60, temperature=1, seed=3, on_loop=m)
        for m in ("off", "rewind")
    ]
    assert runs[0] == runs[1]


def test_a_rewind_takes_the_penalties_back_too(vlm):
    rewound, fresh = Recorder(), Recorder()
    fields = {"frequency_penalty": 1, "dry_multiplier": 1, "min_tokens": 3}
    result = vlm.generate(
        "Hi",
        logits_processors=[rewound, Script(vlm, "a b a cat", "a b a dog")],
        ban_strings="CAT",
        **fields,
    )
    vlm.generate("Hi", logits_processors=[fresh, Script(vlm, "a b a dog")], **fields)
    assert (result.text, result.rewinds) == ("a b a dog", 1)
    assert rewound.calls[-2][0] == fresh.calls[-2][0]
    np.testing.assert_allclose(rewound.calls[-2][1], fresh.calls[-2][1], atol=1e-4)


PIECES = ["a", "B", " ab", "中", "😀", "é", "\n", "7"]
phrases = st.lists(
    st.lists(st.sampled_from(PIECES), min_size=2, max_size=4).map("".join), max_size=3
)


@pytest.mark.slow
@settings(max_examples=40)
@given(st.integers(0, 999), phrases, phrases, st.sampled_from(["rewind", "stop", "off"]))
def test_streams_keep_their_promises_through_rewinds_stops_and_bans(
    vlm, seed, stops, bans, on_loop
):
    rng, scripts, text = random.Random(seed), [], ""
    for _ in range(4):
        text = text[: rng.randrange(12)] + "".join(rng.choices(PIECES, k=14))
        scripts.append(text + rng.choice(["", " ......" * 90, " 中ab" * rng.choice([40, 200])]))
    fields = {"stop": stops, "ban_strings": bans, "on_loop": on_loop, "max_tokens": 250}
    fields |= {} if on_loop == "off" else {"loop_horizon": rng.choice([0, 200, 300])}
    result = say(vlm, *scripts, **fields)
    assert not any(stop in result.text for stop in stops)
    assert not any(ban.casefold() in result.text.casefold() for ban in bans)
    assert vlm.processor.tokenizer.decode(result.tokens).startswith(result.text)
    assert len(result.tokens) <= 250
    assert all(0 <= doubt.start <= doubt.end <= len(result.text) for doubt in result.doubts)


def test_ctrl_c_gives_the_text_so_far(vlm):
    def interrupt(tokens, logits):
        if len(calls.calls) == 6:
            raise KeyboardInterrupt
        return logits

    calls, chunks = Recorder(), []
    with pytest.raises(KeyboardInterrupt):
        chunks.extend(
            vlm.stream("Hi", logits_processors=[Script(vlm, "go" + " go" * 9), calls, interrupt])
        )
    assert "".join(chunk.text for chunk in chunks) == chunks[-1].result.text == "go go go go"
    assert chunks[-1].result.finish_reason is None


def penalised(vlm, prompt="Say 2200 cats.", **fields):
    """The tokens whose first logits these settings lower."""
    plain, changed = Recorder(), Recorder()
    vlm.generate(prompt, picture(), max_tokens=1, logits_processors=[plain])
    vlm.generate(prompt, picture(), max_tokens=1, logits_processors=[changed], **fields)
    lowered = np.flatnonzero(changed.calls[0][1][0] < plain.calls[0][1][0])
    return {vlm.processor.tokenizer.decode([token]) for token in lowered}


@pytest.mark.parametrize(
    ("fields", "hit", "spared"),
    [
        ({}, {" cats", "User"}, {"2", ".", "<image>", "<end_of_utterance>"}),
        ({"exempt": "none"}, {" cats", "2", "<image>", "<end_of_utterance>"}, set()),
        ({"exempt": "media"}, {"2", "<end_of_utterance>"}, {"<image>", "<row_1_col_1>"}),
        ({"exempt_tokens": [" cats"]}, {"Say"}, {" cats"}),
        ({"penalize_prompt": False}, set(), {" cats", "Say"}),
        ({"repetition_context_size": 0}, set(), {" cats"}),
        ({"repetition_context_size": -1}, {"User"}, {"2"}),
    ],
)
def test_exemptions_decide_what_is_penalised(vlm, fields, hit, spared):
    lowered = penalised(vlm, repetition_penalty=2, **fields)
    assert hit <= lowered and not spared & lowered


def test_sequence_processors_never_exempt_structure(vlm):
    lowered = penalised(vlm, no_repeat_ngram_size=1)
    assert {"2", " cats"} <= lowered and "<image>" not in lowered
    assert not penalised(vlm, no_repeat_ngram_size=1, penalize_prompt=False)


def test_bans_and_biases(vlm):
    assert penalised(vlm, ban_tokens=[" dog", 33], logit_bias={"34": -1}) == {" dog", "1", "2"}
    with pytest.raises(ValueError, match=r"is 2 tokens.*ban_strings"):
        vlm.generate("Hi", ban_tokens="two words")


def test_min_tokens_holds_off_the_end(vlm):
    eager = {vlm.processor.tokenizer.eos_token_id: 99}
    assert len(vlm.generate("Hi", logit_bias=eager, min_tokens=5).tokens) == 5


def test_xtc_protects_newlines_and_special_tokens(vlm):
    from mlx_rep.engine.assembly import build_sampler

    sampler = build_sampler(Settings(temperature=1, xtc_probability=1), tiny.classes(vlm))
    ids = mx.array(tiny.classes(vlm).encode("\n<end_of_utterance>cat dog"))
    chances = sampler.probabilities(mx.full(49280, -99.0).at[ids].add(mx.array([99, 99, 99, 98.5])))
    assert (chances[ids] > 0).tolist() == [True, True, False, True]


@pytest.mark.parametrize(
    "fields",
    [
        {"top_p": 0.5},
        {"dry_base": 2},
        {"xtc_threshold": 0.2},
        {"no_repeat_ngram_window": 9},
        {"max_image_size": 16},
    ],
)
def test_a_setting_that_cannot_matter_gets_a_warning(vlm, fields):
    with pytest.warns(UserWarning, match=next(iter(fields))):
        vlm.generate("Hi", picture(), max_tokens=1, **fields)


def test_a_sampler_and_sampling_fields_clash(vlm):
    with pytest.raises(ValueError, match="temperature"):
        vlm.generate("Hi", sampler=Sampler(), temperature=1)
