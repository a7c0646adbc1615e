"""Every kind of cache goes back, and an earlier prompt's cache changes no token."""

import copy
import random
from dataclasses import replace

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mlx_vlm.models.cache import RotatingKVCache

import mlx_rep
from mlx_rep import Sampler, Settings
from mlx_rep.engine.loop import Engine, run_alone
from mlx_rep.models import windows
from mlx_rep.models.encoding import encode
from mlx_rep.models.prefixes import PrefixCache
from mlx_rep.models.preparing import from_arrays
from mlx_rep.models.runner import Runner
from tests import tiny
from tests.tiny import Oracle, Recorder, picture

TODAYS = ["qwen3_5", "gemma3", "gemma4", "lfm2_vl", "ministral3"]


class Seer(Oracle):
    def draft(self, most, price, after=None):
        return self.truth[self.count + 1 :][:most]


@pytest.mark.parametrize("name", TODAYS)
def test_a_right_prediction_takes_a_third_of_the_passes_at_most(name):
    family = tiny.family(name)
    truth = list(family.iterator(max_tokens=45))
    answer = family.answer(drafter=Seer(truth, 0, 0), max_tokens=45)
    list(run_alone(answer))
    assert answer.sequence.tokens == truth and answer.runner.passes <= 15


@pytest.mark.slow
@pytest.mark.parametrize("name", TODAYS)
def test_any_way_back_gives_the_logits_of_mlx_vlms_own_cache(name, monkeypatch):
    monkeypatch.setattr(windows, "_SLACK", 4)
    family, rng = tiny.family(name), random.Random(0)
    runner, tokens = family.answer().runner, []
    for back in (0, 2, 30, 0, 9, 70):
        tokens = tokens[: max(len(tokens) - back, 0)] + rng.choices(range(14, 80), k=20)
        runner.seek(tokens[:-12])
        for token in tokens[-12:]:
            logits = runner.feed(mx.array([token]), [5, 6])[0]
            runner.go_back(runner.length - 2)
        plain = family.answer().runner
        plain.cache.layers = family.model.language_model.make_cache()
        np.testing.assert_allclose(logits, plain.seek(tokens)[0], atol=1e-3)
    assert not any(isinstance(layer, RotatingKVCache) for layer in runner.cache.layers)


def test_a_window_holds_no_more_however_long_the_answer():
    window, token = windows.Window(16), mx.zeros((1, 1, 1, 1))
    for _ in range(3000):
        window.update_and_fetch(token, token)
    assert window.nbytes <= 2 * 4 * 1024 and window.can_trim(256)


def question(family, seed, prefixes):
    """An answer about one of two pictures, which goes back once."""
    rng, family = random.Random(seed), copy.copy(family)
    family.ids = family.ids + rng.choices([20, 21], k=rng.randrange(3))
    sign = rng.choice([1, 1, -1]) if family.inputs["pixel_values"] is not None else 0
    if sign < 0:
        family.inputs = family.inputs | {"pixel_values": -family.inputs["pixel_values"]}
    answer = family.answer([], Sampler(0.0), max_tokens=14)
    source = from_arrays(family.model, family.ids, family.inputs)
    source = replace(source, pictures=(str(sign).encode(),))
    earlier = prefixes.find(source)

    def encoded():
        model = family.model
        return earlier.continued(model, source, None) if earlier else encode(model, source)

    answer.runner = Runner(family.model, Settings(), encoded, earlier, prefixes.add)
    back = [rng.randrange(4, 12)]

    def inspect(_):
        if back and len(answer.sequence.tokens) == back[0]:
            answer.go_back(keep := back.pop() // 2, [answer.sequence.tokens[keep]])

    answer.inspect = inspect
    return answer


@pytest.mark.slow
@settings(max_examples=2)
@given(seed=st.integers(0, 999))
def test_drafts_batches_rewinds_and_the_cache_together_change_no_token(family, seed):
    engine, prefixes = Engine(), PrefixCache(2**28)
    pairs = []
    for own in range(4 * seed, 4 * seed + 4):
        list(run_alone(alone := question(family, own, PrefixCache(0))))
        mixed = question(family, own, prefixes)
        mixed.drafter = Oracle(alone.sequence.tokens, own % 3 / 3, own)
        engine.add(mixed)
        pairs.append((alone, mixed))
    while engine.running:
        list(engine.step())
    for alone, mixed in pairs:
        assert (mixed.error, mixed.sequence.tokens) == (None, alone.sequence.tokens)
    assert family.name not in TODAYS or any(mixed.runner.reused for _, mixed in pairs)


@pytest.mark.slow
def test_a_second_question_reuses_the_picture_and_sees_the_same(folder):
    calls = []
    for size in (0, 2**28):
        vlm = mlx_rep.load(folder, cache_size=size)
        vlm.generate("What is it?", picture(), max_tokens=2)
        seen = Recorder()
        fields = {"max_tokens": 4, "repetition_penalty": 1.5, "logits_processors": [seen]}
        result = vlm.generate("What else?", picture(), **fields)
        assert (result.cached_tokens > 20) == bool(size)
        calls.append(seen.calls)
    for (history, logits), (cached_history, cached_logits) in zip(*calls, strict=True):
        assert history == cached_history
        np.testing.assert_allclose(logits, cached_logits, atol=1e-3)


def test_no_other_picture_size_or_weight_gets_a_hit(folder):
    vlm = mlx_rep.load(folder)

    def is_a_hit(image, **fields):
        return bool(vlm.generate("Hi", image, max_tokens=1, **fields).cached_tokens)

    spotted = picture()
    spotted.putpixel((3, 3), (1, 2, 3))
    assert not any([is_a_hit(picture()), is_a_hit(spotted), is_a_hit(picture(), resize_shape=40)])
    assert is_a_hit(picture())
    vlm.model.language_model.lm_head.weight = vlm.model.language_model.lm_head.weight * 2
    assert not is_a_hit(picture())


@pytest.mark.slow
def test_a_conversation_that_is_sent_whole_goes_on_to_a_new_picture(folder):
    turns = [
        {"role": "user", "content": [picture(1), "One?"]},
        {"role": "assistant", "content": "Yes."},
        {"role": "user", "content": [picture(2), "Two?"]},
    ]
    vlm = mlx_rep.load(folder)
    first = vlm.generate(turns[:1], max_tokens=1)
    result = vlm.generate(turns, max_tokens=6)
    assert result.cached_tokens >= first.prompt_tokens - 1
    assert result == mlx_rep.load(folder, cache_size=0).generate(turns, max_tokens=6)


def test_many_pictures_leave_the_cache_within_its_size(folder):
    vlm = mlx_rep.load(folder, cache_size=10**6)
    vlm.generate("Hi", picture(), max_tokens=1)
    before = mx.get_active_memory()
    for seed in range(1, 25):
        vlm.generate("Hi", picture(seed), max_tokens=1)
    assert mx.get_active_memory() - before < 10**6
    assert vlm.generate("Hi", picture(24), max_tokens=1).cached_tokens
    assert not vlm.generate("Hi", picture(1), max_tokens=1).cached_tokens


def test_text_before_another_picture_is_not_read_again(folder):
    vlm, plain = (mlx_rep.load(folder, cache_size=size) for size in (10**7, 0))
    rules = "Answer in a few plain words. " * 20
    vlm.generate([rules, picture(1)], max_tokens=1)
    second = vlm.generate([rules, picture(2)], max_tokens=12)
    assert second.cached_tokens > 100
    assert second.tokens == plain.generate([rules, picture(2)], max_tokens=12).tokens


def test_a_picture_that_is_seen_both_ways_is_reused_too():
    family, prefixes = tiny.family("gemma4_both_ways"), PrefixCache(2**28)

    def answer_to(question, prefixes):
        ids = family.ids + question
        types = mx.array([[int(token == family.media) for token in ids]])
        source = from_arrays(family.model, ids, family.inputs | {"mm_token_type_ids": types})
        source = replace(source, pictures=(b"one",))
        earlier = prefixes.find(source)
        encoded = earlier.continued(family.model, source, None) if earlier else None
        made = encoded or encode(family.model, source)
        runner = Runner(family.model, Settings(), lambda: made, earlier, prefixes.add)
        return runner.seek([]), runner.reused

    answer_to([20, 21, 22], prefixes)
    logits, reused = answer_to([30, 31, 32], prefixes)
    np.testing.assert_allclose(logits, answer_to([30, 31, 32], PrefixCache(0))[0], atol=1e-3)
    assert reused == len(family.ids)
