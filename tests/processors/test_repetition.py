import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlx_rep import MaskedRepetitionContext, RepetitionContext
from mlx_rep.processors.ring import EVERYTHING
from tests import reference


def parse(text):
    return [int(word.rstrip("*")) for word in text.split()], [w.endswith("*") for w in text.split()]


@pytest.mark.parametrize(
    ("context", "prompt", "generated", "penalised", "value"),
    [
        (RepetitionContext(1.2, 5), "1 2 3 4", "", [1, 2, 3, 4], 0.8333),
        (RepetitionContext(1.2, 5), "1 2*", "3*", [1, 2, 3], 0.8333),
        (MaskedRepetitionContext(1.2, 5), "1 2* 3 4", "", [1, 3, 4], 0.8333),
        (MaskedRepetitionContext(1.2, 5), "1* 2* 3* 4*", "", [], 1),
        (MaskedRepetitionContext(1.1, 4), "10 20*", "30 20*", [10, 30], 0.9091),
        (MaskedRepetitionContext(1.2, 3), "1 2*", "3 4* 5", [3, 5], 0.8333),
        (MaskedRepetitionContext(1.2, 3, skip_masked=True), "1 2*", "3 4* 5", [1, 3, 5], 0.8333),
        (MaskedRepetitionContext(1.2, 5), "7* 7", "", [7], 0.8333),
    ],
)
def test_worked_cases(context, prompt, generated, penalised, value):
    context.prompt(*parse(prompt))
    for token, masked in zip(*parse(generated)):
        context.did_sample(token, masked)
    expected = np.ones(32)
    expected[penalised] = value
    np.testing.assert_allclose(context.process(mx.ones(32)), expected, atol=1e-4)


def test_with_no_mask_it_equals_the_plain_class():
    masked, plain = MaskedRepetitionContext(1.2, 5), RepetitionContext(1.2, 5)
    masked.prompt([1, 2, 3])
    plain.prompt(mx.array([[1, 2, 3]]))
    assert masked.process(mx.ones(5)).tolist() == plain.process(mx.ones(5)).tolist() != [1] * 5


@pytest.mark.parametrize("kind", [MaskedRepetitionContext, RepetitionContext])
def test_a_mask_of_the_wrong_length_is_refused(kind):
    with pytest.raises(ValueError, match="3 tokens, not 2"):
        kind(1.2, 5).prompt([1, 2, 3], [True, False])


ids = st.sampled_from([-200, -1, *range(10), 10**7])
slots = st.lists(st.tuples(ids, st.booleans()), max_size=16)
amounts = st.sampled_from([0, 0.5, -0.25])


@given(
    slots,
    slots,
    st.integers(1, 8),
    st.sampled_from([0.8, 1, 1.3]),
    amounts,
    amounts,
    st.sets(ids),
    st.booleans(),
)
def test_ring_equals_a_plain_list_across_the_seam_and_round_the_wrap(
    prompt, generated, size, penalty, presence, frequency, masked_ids, skip
):
    logits = np.linspace(-2, 5, 8, dtype=np.float32)
    context = MaskedRepetitionContext(
        penalty,
        size,
        presence_penalty=presence,
        frequency_penalty=frequency,
        masked_token_ids=masked_ids,
        skip_masked=skip,
    )
    context.prompt([t for t, _ in prompt], [m for _, m in prompt])
    history = list(prompt)
    for token, masked in [*generated, (0, False)]:
        tokens, mask = [t for t, _ in history], [m or t in masked_ids for t, m in history]
        expected = reference.penalise(
            logits, tokens, mask, size, penalty, presence, frequency, skip
        )
        np.testing.assert_allclose(context.process(mx.array(logits)), expected, atol=1e-5)
        context.did_sample(mx.array([token]), mx.array(masked))
        history.append((token, masked))


def test_a_window_over_everything_forgets_nothing():
    context = MaskedRepetitionContext(2, EVERYTHING, skip_masked=True)
    context.prompt(range(200))
    for token in range(200, 1100):
        context.did_sample(token)
    assert context.process(mx.ones(1101)).tolist() == [0.5] * 1100 + [1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 5), "repetition_penalty must be a number above 0, not 0"),
        ((float("nan"), 5), "repetition_penalty"),
        ((1.1, 0), "repetition_context_size must be an integer of at least 1, not 0"),
    ],
)
def test_bad_values_name_the_setting_the_value_and_the_range(arguments, message):
    with pytest.raises(ValueError, match=message):
        RepetitionContext(*arguments)
