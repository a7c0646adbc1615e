from unittest.mock import patch

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

import mlx_rep
from mlx_rep import Sampler, TopK
from mlx_rep.sampling import device
from mlx_rep.sampling.candidates import Candidates
from tests import reference


def noise(seed, *shape, scale=3):
    return np.random.default_rng(seed).normal(0, scale, shape).astype(np.float32)


@pytest.fixture(scope="module", autouse=True, params=["as for a CPU", "as for a GPU"])
def either_graph(request):
    with patch.object(device, "is_cpu", lambda: request.param.endswith("CPU")):
        yield


def named(name, *values):
    return st.tuples(st.just(name), *map(st.sampled_from, values))


steps = st.one_of(
    named("Temperature", [0.3, 0.7, 1, 2.5]),
    named("TopK", [0, 1, 3, 40, 3000, 10**6]),
    named("TopP", [0.01, 0.53, 0.9, 0.97, 1]),
    named("MinP", [0, 0.001, 0.1, 1]),
    named("Typical", [0.21, 0.9, 1]),
    named("TopNSigma", [0, 0.5, 2.1]),
    named("XTC", [0.3, 1], [0.001, 0.1, 0.7], [(), (0, 2, 5)]),
)


@pytest.mark.slow
@settings(max_examples=200)
@given(
    st.lists(steps, max_size=5),
    st.sampled_from([1, 2, 7, 129, 2049, 8192, 32_001]),
    st.integers(0, 99),
)
def test_probabilities_equal_a_float64_reference_for_any_chain(chain, width, seed):
    logits = noise(seed, 2, width)
    logits[1, 1::3] = -np.inf
    sampler = Sampler.from_steps([getattr(mlx_rep, name)(*values) for name, *values in chain])
    for ours, row in zip(np.array(sampler.probabilities(mx.array(logits))), logits):
        assert np.abs(ours - reference.distribution(row, chain)).sum() < 2e-4


@given(
    st.integers(0, 99),
    st.sampled_from([1e-3, 0.5, 1, 3]),
    st.sampled_from([0.25, 1]),
    st.sampled_from([0, 0.05]),
)
def test_xtc_equals_the_weighted_sum_of_its_two_coin_outcomes(seed, heat, q, threshold):
    logits = noise(seed, 30, scale=1.5)
    filters = [("TopNSigma", 3), ("TopK", 20), ("Typical", 0.95), ("TopP", 0.97), ("MinP", 0.01)]
    tails = logits.astype(float)
    for name, value in filters:
        tails = reference.step(tails, name, value)
    heads = tails.copy()
    heads[reference.top_choices(tails, threshold, [3])] = -np.inf
    expected = q * reference.softmax(heads / heat) + (1 - q) * reference.softmax(tails / heat)
    sampler = Sampler(
        heat,
        top_n_sigma=3,
        top_k=20,
        typical_p=0.95,
        top_p=0.97,
        min_p=0.01,
        xtc_probability=q,
        xtc_threshold=threshold,
        xtc_protected=[3],
    )
    np.testing.assert_allclose(sampler.probabilities(mx.array(logits)), expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("width", "rows", "options"),
    [
        pytest.param(9, 1, {}, id="gumbel"),
        pytest.param(6001, 1, {"top_k": 12, "top_p": 0.95}, id="groups then gumbel"),
        pytest.param(300, 500, {"min_p": 0.01}, id="one-level inverse"),
        pytest.param(6001, 500, {"top_k": 12}, id="groups"),
        pytest.param(6001, 500, {}, id="two-level inverse"),
        pytest.param(4099, 500, {"top_p": 0.9}, id="quickselect"),
        pytest.param(4099, 500, {"typical_p": 0.8}, id="weighted quickselect"),
        pytest.param(4099, 500, {"xtc_probability": 0.5, "xtc_threshold": 0.03}, id="xtc"),
    ],
)
def test_draws_follow_probabilities(width, rows, options):
    logits, sampler = mx.array(noise(1, width, scale=2)), Sampler(0.8, seed=0, **options)
    batch = mx.broadcast_to(logits, (rows, width))
    draws = np.concatenate([sampler(batch) for _ in range(4000 // rows)])
    expected = np.array(sampler.probabilities(logits), float)
    expected *= len(draws) / expected.sum()
    counts, common = np.bincount(draws, minlength=width), expected >= 5
    assert not counts[expected == 0].any()
    observed, wanted = (
        [*counts[common], counts[~common].sum()],
        [*expected[common], expected[~common].sum()],
    )
    bins = len(wanted) - (wanted[-1] == 0)
    assert chisquare(observed[:bins], wanted[:bins]).pvalue > 1e-3


@pytest.mark.parametrize("places", [range(40), range(31_961, 32_001), range(0, 20_000, 500)])
def test_top_k_narrows_exactly_wherever_the_best_lie(places):
    logits = noise(0, 1, 32_001)
    logits[0, list(places)] += 100
    narrowed = TopK(40).apply(Candidates(mx.array(logits)))
    assert sorted(narrowed.ids[0].tolist()) == list(places)


def test_top_p_has_no_cap_on_candidates():
    logits = noise(0, 151_936, scale=0.5)
    kept = (Sampler(top_p=0.9).probabilities(mx.array(logits)) > 0).sum().item()
    assert kept == pytest.approx((reference.distribution(logits, [("TopP", 0.9)]) > 0).sum(), abs=2)
