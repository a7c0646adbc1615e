import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlx_rep import DRY, NoRepeatNGram
from tests import reference

ids = st.sampled_from([0, 0, 1, 1, 2, 3, -1, 9])
histories = st.builds(
    lambda a, b, n: a + b * n,
    st.lists(ids, max_size=9),
    st.lists(ids, max_size=5),
    st.integers(1, 4),
)
LOGITS = np.array([0.5, -1, 2, 0], np.float32)


def after(processor, history, seam):
    processor.prompt(history[:seam])
    for token in history[seam:]:
        processor.did_sample(token)
    return processor.process(mx.array(LOGITS))


@settings(max_examples=400)
@given(
    histories,
    st.integers(0, 9),
    st.integers(1, 24),
    st.sampled_from([1, 1.75]),
    st.integers(1, 3),
    st.lists(st.lists(ids, min_size=1, max_size=3), max_size=2),
    st.sets(ids, max_size=1),
)
def test_dry_equals_its_definition(history, seam, size, base, allowed, breakers, masked):
    dry = DRY(0.8, base, allowed, size, breakers=breakers, masked_token_ids=masked)
    expected = reference.dry(LOGITS, history[-size:], 0.8, base, allowed, breakers, masked)
    np.testing.assert_allclose(after(dry, history, seam), expected, rtol=1e-5, atol=1e-6)


@settings(max_examples=300)
@given(
    histories, st.integers(0, 9), st.integers(1, 5), st.integers(1, 16), st.sets(ids, max_size=1)
)
def test_ngram_blocking_equals_its_definition(history, seam, n, size, masked):
    blocked = after(NoRepeatNGram(n, size, masked_token_ids=masked), history, seam)
    assert blocked.tolist() == reference.no_repeat(LOGITS, history[-size:], n, masked)


def test_dry_tells_long_repeats_apart_when_its_base_is_small():
    history = [0, 1] * 200
    expected = reference.dry(LOGITS, history, 0.8, 1.01, 2, [], [])
    np.testing.assert_allclose(after(DRY(0.8, 1.01), history, 400), expected, rtol=1e-4)


@pytest.mark.parametrize("dtype", [mx.float32, mx.float16, mx.bfloat16])
@pytest.mark.parametrize("multiplier", [0.8, 1e30])
def test_dry_stays_finite_and_leaves_a_ban_in_place(dtype, multiplier):
    dry = DRY(multiplier)
    dry.prompt([0] * 1000)
    assert -np.inf < dry.process(mx.zeros(2, dtype))[0].item() < -6e4
    assert dry.process(mx.array([-np.inf, 0], dtype)).tolist() == [-np.inf, 0]
