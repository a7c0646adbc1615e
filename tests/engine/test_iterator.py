import mlx.core as mx
import mlx_vlm
import numpy as np
import pytest

import mlx_rep
from mlx_rep import BanTokens, RepetitionContext, Settings, TokenIterator
from mlx_rep.engine.loop import run_alone
from mlx_rep.models.encoding import encode
from mlx_rep.models.preparing import from_arrays
from mlx_rep.models.runner import Runner
from mlx_rep.settings import PRESETS
from tests import tiny
from tests.tiny import SIGN, Recorder, Script, picture


def test_greedy_tokens_equal_mlx_vlms(family):
    iterator = family.iterator(max_tokens=24)
    assert list(iterator) == family.theirs(max_tokens=24)
    assert iterator.finish_reason == "length"


@pytest.mark.slow
def test_a_plain_penalty_gives_mlx_vlms_tokens(family):
    ours = list(family.iterator(max_tokens=40, logits_processors=[RepetitionContext(3, 20)]))
    assert (
        ours == family.theirs(max_tokens=40, repetition_penalty=3.0) != family.theirs(max_tokens=40)
    )


def test_media_positions_are_found_and_the_callers_mask_is_added(family):
    iterator = family.iterator(mask=[True] + [False] * (len(family.ids) - 1))
    assert family.media in iterator.media_token_ids
    assert iterator.prompt_tokens == family.ids
    assert iterator.prompt_mask == [True] + [
        token in iterator.media_token_ids for token in family.ids[1:]
    ]
    assert not iterator.media_token_ids & {7, 11, 12, 13}


@pytest.mark.parametrize("name", [n for n in tiny.FAMILIES if n not in tiny.FIXED_TOWERS])
def test_the_image_matters_to_each_tiny_model(name):
    family = tiny.family(name)
    seen = Recorder()
    for scale in (1, -1):
        inputs = family.inputs | {"pixel_values": family.inputs["pixel_values"] * scale}
        list(
            TokenIterator.from_inputs(
                family.model, family.ids, logits_processors=[seen], max_tokens=1, **inputs
            )
        )
    assert np.abs(seen.calls[0][1] - seen.calls[1][1]).max() > 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("memory", [{}, {"prefill_step_size": 7}])
@pytest.mark.filterwarnings("ignore:prefill_step_size")
def test_after_a_rewind_the_logits_equal_a_fresh_runs(family, memory):
    seen = Recorder()
    answer = family.answer([seen], max_tokens=41, **memory)
    sequence, steps = answer.sequence, run_alone(answer)
    for length, keep in [(3, 1), (30, 20), (26, 22), (24, 5), (40, 39), (40, 0)]:
        while len(sequence.tokens) < length:
            next(steps)
        kept, banned, calls = sequence.tokens[:keep], sequence.tokens[keep], len(seen.calls)
        sequence.go_back(keep, [banned])
        next(steps)
        history, logits = seen.calls[calls]

        fresh, forced = Recorder(), iter([*kept, 0])
        options = {"logits_processors": [fresh], "sampler": lambda _, f=forced: next(f), **memory}
        list(family.iterator(max_tokens=keep + 1, **options))
        assert history == family.ids + kept
        np.testing.assert_allclose(logits, fresh.calls[-1][1], atol=2e-4)
        assert sequence.tokens[keep] != banned


def test_a_rewind_is_exact_in_a_cache_that_evicts():
    runner = tiny.family("idefics3").answer(max_kv_size=12).runner
    logits = [runner.seek(list(range(count))) for count in range(20)]
    np.testing.assert_allclose(runner.seek(list(range(15))), logits[15], atol=1e-5)


@pytest.mark.slow
def test_another_answer_in_between_changes_no_open_one(family):
    def beside_another():
        for token in family.iterator(max_tokens=12):
            list(TokenIterator.from_inputs(family.model, list(range(3, 30)), max_tokens=2))
            yield token

    assert list(beside_another()) == family.theirs(max_tokens=12)


def test_an_encoding_serves_several_answers(family):
    encoded = encode(family.model, from_arrays(family.model, family.ids, family.inputs))
    runners = [Runner(family.model, Settings(), lambda: encoded) for _ in "ab"]
    first, second = (runner.seek(list(range(30))) for runner in runners)
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_fillers_with_an_ordinary_id_are_masked_by_position():
    family = tiny.family("idefics3")
    bounded = TokenIterator.from_inputs(family.model, [3] * 5, image_bound=[np.array([[1, 3]])])
    assert bounded.prompt_mask == [False, True, True, False, False]
    filled = TokenIterator.from_inputs(family.model, [1, *[0] * 729, 4, 0], **family.inputs)
    assert filled.prompt_mask == [False, *[True] * 729, False, False]


def test_did_sample_is_called_once_a_token_with_its_mask(vlm):
    class Noting(Script):
        def did_sample(self, token, is_masked=None):
            super().did_sample(token)
            flags.append(bool(is_masked))

    flags, script = [], Noting(vlm, "one<image>two.three")
    tokens = list(TokenIterator(vlm, "Hi", logits_processors=[script], max_tokens=4))
    assert (script.said, flags) == (tokens, [False, True, False, True])


def test_a_foreign_sampler_gets_log_probabilities():
    def sampler(logprobs):
        assert mx.exp(logprobs).sum().item() == pytest.approx(1, abs=1e-4)
        return logprobs.argmin(-1)

    family = tiny.family("idefics3")
    assert list(family.iterator(sampler=sampler, max_tokens=3)) != family.theirs(max_tokens=3)


@pytest.mark.parametrize(
    ("processors", "message"),
    [
        ([lambda _, x: x.at[0, 50].add(mx.nan)], "NaN"),
        ([lambda _, x: x.at[0, 50].add(mx.nan), BanTokens([1]), mlx_rep.DRY()], "NaN"),
        ([lambda _, x: x + mx.inf], "infinity"),
        ([BanTokens(range(50)), BanTokens(range(50, 96))], "every token is banned"),
    ],
)
def test_broken_logits_are_an_error(processors, message):
    with pytest.raises(ValueError, match=message):
        next(tiny.family("idefics3").iterator(logits_processors=processors))


@pytest.mark.parametrize("preset", PRESETS)
def test_it_yields_generates_tokens_for_each_preset(vlm, preset):
    fields = {"preset": preset, "max_tokens": 12, "seed": 1}
    iterator = TokenIterator(vlm, "Hi", picture(), **fields)
    assert iterator.result is None
    assert list(iterator) == vlm.generate("Hi", picture(), **fields).tokens
    assert iterator.result.generation_tokens == 12


LOOP = "The quay is long. " + "The boat is red and the sea is calm. " * 200


@pytest.mark.parametrize(
    ("texts", "fields", "reason"),
    [
        ([LOOP, "The quay is long. The boat is red and the sea is calm. Done."], {}, "stop"),
        ([LOOP], {"on_loop": "stop"}, "loop"),
        (["One, two and three."], {"stop": " and th"}, "stop"),
        (["It is a fine day.", "It is a calm day."], {"ban_strings": "fine day"}, "stop"),
    ],
)
def test_it_yields_no_token_that_a_guard_takes_back(vlm, texts, fields, reason):
    model = tiny.scripted(vlm, *texts)
    fields = fields | {"max_tokens": 900, "loop_horizon": 99}
    iterator = TokenIterator(model, "Hi", **fields)
    result = model.generate("Hi", **fields)
    assert list(iterator) == result.tokens and len(result.text) < min(len(texts[0]) + 1, 100)
    assert (iterator.result.text, iterator.finish_reason) == (result.text, reason)


def test_settings_that_cannot_be_honoured_are_errors():
    with pytest.raises(ValueError, match="not temperature"):
        tiny.family("idefics3").iterator(temperature=1)
    with pytest.raises(ValueError, match="max_kv_size"):
        tiny.family("lfm2_vl").iterator(max_kv_size=8)
    with pytest.raises(ValueError, match="kv_bits"):
        next(tiny.family("florence2").iterator(kv_bits=8))


def test_it_loads_a_model_by_name(folder, vlm):
    assert (
        list(TokenIterator(folder, "Hi", picture(), max_tokens=3))
        == vlm.generate("Hi", picture(), max_tokens=3).tokens
    )


@pytest.mark.slow
def test_smolvlm_reads_a_sign(smol):
    result = smol.generate("What does the sign say?", SIGN, max_image_size=512)
    assert "fresh bread" in result.text.lower()
    assert (result.finish_reason, result.prompt_tokens) == ("stop", 81)


@pytest.mark.slow
def test_smolvlm_gives_mlx_vlms_tokens_with_and_without_a_plain_penalty(smol, monkeypatch):
    question, plain = (
        "Describe this image in detail.",
        {"exempt": "none", "repetition_context_size": 20},
    )
    choices = {
        p: mlx_rep.Settings(
            max_tokens=12, max_image_size=512, repetition_penalty=p, **(plain if p > 1 else {})
        )
        for p in (1.0, 1.5)
    }
    ours = smol.compare(question, SIGN, choices)
    monkeypatch.setattr(
        smol.processor.image_processor,
        "size",
        type(smol.processor.image_processor.size)(longest_edge=512),
    )
    prompt = mlx_vlm.apply_chat_template(smol.processor, smol.model.config, question, num_images=1)
    for penalty, result in ours.items():
        stream = mlx_vlm.stream_generate(
            smol.model, smol.processor, prompt, str(SIGN), max_tokens=12, repetition_penalty=penalty
        )
        assert result.tokens == [
            t for t in list(stream)[-1].token_ids if t not in tiny.classes(smol).end
        ]
    assert ours[1.0].tokens != ours[1.5].tokens
