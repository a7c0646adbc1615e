import copy
import random

import mlx.core as mx
import mlx.nn as nn
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_rep
from mlx_rep import RepetitionContext, Sampler
from mlx_rep.engine.answer import Proposal
from mlx_rep.engine.loop import Engine, run_alone
from mlx_rep.engine.sequence import Decision
from mlx_rep.models import families, memory
from mlx_rep.models.batch import Batch
from tests import tiny
from tests.tiny import Oracle, picture

pytestmark = pytest.mark.slow

BATCHING = ["idefics3", "qwen2_vl", "qwen3_vl", "glm_ocr", "llava_bunny"]
BATCHING += ["granite_docling", "granite4_vision"]
BATCHING += ["paddleocr_vl", "dots_ocr", "mistral3", "deepseekocr"]
BATCHING += ["gemma3", "gemma4", "ministral3"]
RECURRENT = ["qwen3_5", "qwen3_5_moe", "lfm2_vl"]


def row(family, seed):
    """An answer with its own prompt, length and seed, which goes back once and may fail."""
    rng, family = random.Random(seed), copy.copy(family)
    family.ids = family.ids + [rng.randrange(14, 80) for _ in range(rng.randrange(9))]
    if family.inputs.get("image_grid_thw") is not None and rng.random() < 0.5:
        family.ids = family.ids[:2] + family.ids[4:]
        pixels = family.inputs["pixel_values"]
        family.inputs = {
            "pixel_values": pixels[:, :8] if pixels.ndim == 5 else pixels[:8],
            "image_grid_thw": mx.array([[1, 2, 4]]),
        }
    answer = family.answer(
        [RepetitionContext(1.3, 8)], Sampler(0.8, seed=seed), max_tokens=rng.randrange(3, 20)
    )
    back, fails = [rng.randrange(2, 12)], rng.random() < 0.2

    def inspect(_):
        if back and len(answer.sequence.tokens) == back[0]:
            if fails:
                raise KeyError("a bad row")
            answer.go_back(keep := back.pop() // 2, [answer.sequence.tokens[keep]])

    answer.inspect = inspect
    return answer


@pytest.mark.parametrize("name", [*BATCHING, *RECURRENT, "qwen3_vl_moe"])
@pytest.mark.parametrize(("drafts", "seed"), [(False, 0), (True, 371)])
def test_rows_give_the_tokens_that_they_give_alone(name, drafts, seed):
    family, engine = tiny.family(name), Engine()
    assert families.can_batch(family.model)
    alone, together = ([row(family, 10 * seed + n) for n in range(6)] for _ in range(2))
    for answer in alone:
        try:
            list(run_alone(answer))
        except KeyError:
            continue
    for number, (answer, truth) in enumerate(zip(together, alone) if drafts else ()):
        answer.drafter = Oracle(truth.sequence.tokens, wrong=number % 3 / 3, seed=seed + number)
    waiting, was_shared = list(together), False
    while waiting or engine.running:
        while waiting and len(engine.running) < 4:
            engine.add(waiting.pop())
        list(engine.step())
        was_shared |= any(not answer.runner.cache.layers for answer in engine.running)
    assert was_shared
    assert [(a.sequence.tokens, type(a.error)) for a in together] == [
        (a.sequence.tokens, type(a.error)) for a in alone
    ]


@pytest.mark.parametrize("name", [name for name in BATCHING if name != "ministral3"])
@settings(max_examples=3)
@given(st.integers(0, 999))
def test_rows_that_keep_unequal_parts_of_their_drafts_get_their_own_logits(name, seed):
    rng, batch, family = random.Random(seed), Batch(), tiny.family(name)
    twins = {row(family, seed + n).runner: row(family, seed + n).runner for n in range(4)}
    for runner in (*twins, *twins.values()):
        runner.seek([])
    for _ in range(8):
        rows = rng.sample(list(twins), rng.choice([3, 4, 4]))
        batch.filter(rows)
        batch.extend([runner for runner in rows if runner not in batch.rows])
        tokens = [mx.array([rng.randrange(14, 80)]) for _ in rows]
        drafts = [rng.choices(range(14, 80), k=rng.randrange(4)) for _ in rows]
        fed = zip(batch.rows, tokens, drafts, batch.feed(tokens, drafts))
        for runner, token, draft, logits in fed:
            expected = twins[runner].feed(token, draft)
            np.testing.assert_allclose(logits[: len(expected)], expected, atol=2e-4)
            keep = runner.length - rng.randint(0, len(draft))
            runner.go_back(keep)
            twins[runner].go_back(keep)


def test_rows_draft_while_they_share_a_pass():
    family, engine = tiny.family("idefics3"), Engine()
    truth = list(family.iterator(max_tokens=24))
    for seed in range(3):
        engine.add(answer := family.answer([], Sampler(0), max_tokens=24))
        answer.drafter = Oracle(truth, wrong=0, seed=seed)
    while engine.running:
        list(engine.step())
    assert answer.sequence.tokens == truth and answer.runner.passes < 16


def narrowed(folder, precision):
    vlm = mlx_rep.load(folder, dtype="bfloat16" if precision == "bfloat16" else "float32")
    if precision == "4-bit":
        nn.quantize(vlm.model.language_model, 32, 4)
    return vlm


@pytest.mark.filterwarnings("ignore:cannot read")
@pytest.mark.parametrize("precision", ["float32", "bfloat16", "4-bit"])
def test_penalties_drafts_rewinds_and_batches_agree_in_any_precision(folder, precision):
    vlm, images = (
        narrowed(folder, precision),
        [picture(1), b"bad", picture(2, (90, 30)), picture(3)],
    )
    few = dict.fromkeys(tiny.classes(vlm).encode(" a b c"), 70)
    fields = {
        "logit_bias": few,
        "ban_strings": ["a a", "b b", "c a"],
        "presence_penalty": 0.3,
        "max_tokens": 16,
    }
    fields |= {"temperature": 3, "seed": 2}
    plain = list(vlm.generate_each("Hi", images, batch_size=1, draft="off", **fields))
    assert [bool(r.error) for r in plain] == [False, True, False, False]
    assert any(result.rewinds for result in plain)
    for size in (1, 3):
        assert list(vlm.generate_each("Hi", images, batch_size=size, **fields)) == plain


def test_a_small_penalty_does_not_round_away_in_bfloat16(folder):
    vlm, plain, lowered = narrowed(folder, "bfloat16"), tiny.Recorder(), tiny.Recorder()
    (token,) = tiny.classes(vlm).encode(" cats")
    fields = {"logit_bias": {token: 60}, "max_tokens": 1}
    vlm.generate("Say cats", logits_processors=[plain], **fields)
    vlm.generate("Say cats", logits_processors=[lowered], presence_penalty=0.05, **fields)
    change = (plain.calls[0][1] - lowered.calls[0][1])[0, token]
    np.testing.assert_allclose(change, 0.05, atol=1e-4)


def test_when_memory_runs_out_fewer_rows_give_the_same_results(vlm):
    class Greedy:
        """Asks for more than any machine has, once, when a third row is under way."""

        def __call__(self, tokens, logits):
            started.add(self)
            if len(started) == 3:
                started.add(None)
                bytearray(2**60)
            return logits

        def clone(self):
            return Greedy()

    images, started = [picture(seed) for seed in range(5)], set()
    with pytest.warns(UserWarning, match="batch_size of"):
        got = list(vlm.generate_each("Hi", images, logits_processors=[Greedy()], max_tokens=4))
    assert got == list(vlm.generate_each("Hi", images, logits_processors=[], max_tokens=4))


def test_a_batch_size_that_cannot_be_honoured_is_told_of(vlm):
    with pytest.warns(UserWarning, match="batch_size can't be honoured"):
        list(vlm.generate_each("Hi", [picture()], batch_size=4, sampler=Sampler(), max_tokens=1))
    with pytest.warns(UserWarning, match="batch_size can't matter"):
        vlm.generate("Hi", batch_size=4, max_tokens=1)


def test_a_late_device_error_has_every_row_tried_again(vlm, monkeypatch):
    """The failed pass leaves rubbish in the shared cache, and is reported to one row alone."""
    images = [picture(seed) for seed in range(4)]
    expected = list(vlm.generate_each("Hi", images, max_tokens=8, batch_size=1))
    feed, read, passes, pending = Batch.feed, Decision.read, [], []

    def failing_feed(batch, tokens, drafts):
        logits = feed(batch, tokens, drafts)
        passes.append(None)
        if len(passes) == 3:
            for layer in vars(batch)["_cache"]:
                layer.values = mx.zeros_like(layer.values)
            pending.append(RuntimeError("[METAL] Command buffer execution failed: GPU Timeout"))
        return logits

    def late_read(decision):
        if pending:
            raise pending.pop()
        return read(decision)

    monkeypatch.setattr(Batch, "feed", failing_feed)
    monkeypatch.setattr(Decision, "read", late_read)
    with pytest.warns(UserWarning, match="batch_size of 2: .METAL"):
        assert list(vlm.generate_each("Hi", images, max_tokens=8, draft="off")) == expected


@pytest.mark.parametrize(("free", "rows"), [(2 * 10**9, 4), (10**8, 1)])
def test_a_batch_grows_while_a_row_fits_in_what_is_free(vlm, monkeypatch, recwarn, free, rows):
    """However much of the memory the weights take."""
    widths, feed = [1], Batch.feed
    monkeypatch.setattr(mx, "get_active_memory", lambda: 9 * 10**9)
    monkeypatch.setattr(memory, "_limit", lambda: 9 * 10**9 + free)
    monkeypatch.setattr(Batch, "feed", lambda b, *a: widths.append(len(b.rows)) or feed(b, *a))
    list(vlm.generate_each("Hi", [picture(seed) for seed in range(4)], max_tokens=4))
    assert max(widths) == rows
    assert sum("the batch is held at 1" in str(w.message) for w in recwarn) == (rows == 1)


def test_a_row_needs_room_for_every_row_to_grow_and_be_copied():
    rows = [memory.CacheSize(now=10, expected=100), memory.CacheSize(now=30, expected=200)]
    assert memory.needed_for_a_row(rows) == 10**9 + 2 * (100 + 200 + 200) - 40


@pytest.mark.parametrize("name", ["idefics3", "qwen2_vl"])
def test_a_proposal_is_judged_inside_a_batch_as_it_is_alone(name):
    def proposing(seed):
        answer = tiny.family(name).answer([RepetitionContext(1.3, 8)], max_tokens=16)
        answer.opinions = []

        def count_accepted(opinions):
            answer.opinions += opinions
            return seed  # Of three tokens: none, some, or all.

        def inspect(_):
            if len(answer.sequence.tokens) == 3 + seed and not answer.opinions:
                answer.proposal = Proposal([20, 21, 22], count_accepted)

        answer.inspect = inspect
        return answer

    alone, together, engine = [*map(proposing, range(4))], [*map(proposing, range(4))], Engine()
    for one, other in zip(alone, together):
        list(run_alone(one))
        engine.add(other)
    while engine.running:
        list(engine.step())
    assert [a.sequence.tokens for a in together] == [a.sequence.tokens for a in alone]
    assert alone[0].sequence.tokens == list(
        tiny.family(name).iterator(logits_processors=[RepetitionContext(1.3, 8)], max_tokens=16)
    )
    assert together[3].sequence.tokens[6:9] == [20, 21, 22]
    np.testing.assert_allclose(together[2].opinions, alone[2].opinions, atol=1e-3)


def test_a_callers_own_processor_is_the_very_object_that_is_called(vlm):
    script = tiny.Script(vlm, "one two")
    list(vlm.generate_each("Hi", [picture(1), picture(2)], logits_processors=[script]))
    assert script.said[:2] == script.scripts[0]
    script = tiny.Script(vlm, "three four")
    vlm.chat(logits_processors=[script]).send("Hi")
    assert script.said[:2] == script.scripts[0]
