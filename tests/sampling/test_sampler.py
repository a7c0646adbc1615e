import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import mlx.core as mx
import numpy as np
import pytest

from mlx_rep import XTC, Sampler, Temperature, TopK
from mlx_rep.sampling import rows

CHAINS = [
    {"temperature": 0},
    {},
    {"top_k": 5},
    {"top_k": 10**6},
    {"top_p": 1e-9},
    {"top_p": 0.5},
    {"temperature": 1e-300},
    {"min_p": 1},
    {"typical_p": 1e-9},
    {"top_n_sigma": 1},
    {"xtc_probability": 1, "xtc_threshold": 0, "temperature": 1e-6},
]


def log(*rows):
    return mx.log(mx.array(rows))


@pytest.mark.slow
@pytest.mark.parametrize("options", CHAINS)
@pytest.mark.parametrize("width", [1, 7, 129, 32_001])
@pytest.mark.parametrize("dtype", [mx.float32, mx.float16, mx.bfloat16])
def test_hard_rows_give_a_distribution_and_a_token_from_it(options, width, dtype):
    rows = np.random.default_rng(0).normal(0, 9, (5, width))
    rows[1] = 3
    rows[2, :-1] = -np.inf
    rows[3, 1::2] = -np.inf
    rows[4] *= 1000
    logits, sampler = mx.array(rows).astype(dtype), Sampler(**options, seed=0)
    chances, tokens = np.array(sampler.probabilities(logits)), np.array(sampler(logits))
    np.testing.assert_allclose(chances.sum(-1), 1, atol=1e-4)
    assert (chances[range(5), tokens] > 0).all()
    assert not chances[np.isinf(rows)].any()


@pytest.mark.parametrize("options", CHAINS)
@pytest.mark.parametrize("width", [7, 32_001])
def test_broken_logits_never_give_an_id_outside_the_vocabulary(options, width):
    rows = np.zeros((5, width), np.float32)
    rows[0], rows[1, ::2], rows[2, -1], rows[3], rows[4, 3] = (
        np.nan,
        np.nan,
        np.nan,
        -np.inf,
        np.inf,
    )
    assert all(0 <= token < width for token in Sampler(**options)(mx.array(rows)).tolist())


@pytest.mark.parametrize("shape", [(), (1,), (2, 3)])
def test_leading_axes_are_kept(shape):
    logits = mx.zeros((*shape, 9))
    assert Sampler(top_k=2)(logits).shape == shape
    assert Sampler(top_k=2).probabilities(logits).shape == logits.shape


def test_greedy_after_narrowing_gives_each_row_its_vocabulary_id():
    logits = np.random.default_rng(0).normal(size=(3, 9000)).astype(np.float32)
    sampler = Sampler.from_steps([TopK(9), XTC(0.1, 0.4), Temperature(0)])
    assert sampler(mx.array(logits)).tolist() == logits.argmax(-1).tolist()


@pytest.mark.parametrize(("q", "token"), [(0.1, 1), (0.5, 2), (1, 2)])
def test_greedy_after_xtc_takes_the_mixtures_most_likely_token(q, token):
    assert Sampler(0, xtc_probability=q)(log(0.05, 0.6, 0.35)).item() == token


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        pytest.param(XTC(1, 0.55), [0.5, 0.3, 0.15, 0.05], id="no qualifier"),
        pytest.param(XTC(1, 0.4), [0.5, 0.3, 0.15, 0.05], id="one qualifier"),
        pytest.param(XTC(1, 0), [0, 0, 0, 1], id="threshold 0"),
        pytest.param(XTC(1, 0.1, [0]), [5 / 7, 0, 1.5 / 7, 0.5 / 7], id="likeliest protected"),
        pytest.param(XTC(1, 0.1, [2]), [0, 0.6, 0.3, 0.1], id="protected is no survivor"),
    ],
)
def test_xtc_cases(step, expected):
    chances = Sampler.from_steps([step]).probabilities(log(0.5, 0.3, 0.15, 0.05))
    np.testing.assert_allclose(chances, expected, atol=1e-6)


def test_xtc_finds_each_rows_own_qualifiers():
    chances = Sampler(xtc_probability=1).probabilities(log([0.9, 0.05, 0.05], [0.05, 0.2, 0.75]))
    np.testing.assert_allclose(chances, [[0.9, 0.05, 0.05], [0.2, 0.8, 0]], atol=1e-6)


def test_ties_at_a_cut_all_stay_except_in_top_k():
    assert (Sampler(top_p=0.1).probabilities(mx.zeros(8)) > 0).sum() == 8
    assert (Sampler(top_k=3).probabilities(mx.zeros(8)) > 0).sum() == 3


def test_a_seed_gives_the_same_tokens_in_any_thread_whatever_else_draws():
    def tokens(sampler):
        return [(mx.eval(mx.random.normal()), sampler(mx.zeros(9000)).item())[1] for _ in range(8)]

    with ThreadPoolExecutor() as pool:
        threaded = pool.submit(tokens, Sampler(seed=1)).result()
    assert threaded == tokens(Sampler(seed=1)) != tokens(Sampler(seed=-1))
    assert tokens(Sampler()) != tokens(Sampler())


@pytest.mark.parametrize(
    "options", [{"temperature": 0, "top_p": 0.9}, {"xtc_probability": 1, "xtc_threshold": 0.6}]
)
def test_a_filter_that_cannot_matter_gets_a_warning(options):
    with pytest.warns(UserWarning, match=list(options)[-1]):
        Sampler(**options)


@pytest.mark.parametrize(
    "options", [{"temperature": -1}, {"top_p": 0}, {"top_k": 1.5}, {"min_p": 2}, {"seed": "x"}]
)
def test_bad_values_are_refused(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        Sampler(**options)


def test_processors_and_sampler_import_no_model_library():
    code = (
        "import sys, mlx_rep; mlx_rep.Sampler(); mlx_rep.as_logits_processor(mlx_rep.DRY());"
        "print({'mlx_vlm', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("bits", [0, 2**32 - 1])
@pytest.mark.parametrize("width", [7, 1000, 5001])
def test_the_most_extreme_random_bits_never_draw_a_removed_token(bits, width):
    logits = mx.where(mx.arange(width) % 3 == 2, 0.0, -mx.inf)[None]
    raced = rows.race(logits, mx.array(1.0), mx.full(logits.shape, bits, mx.uint32))
    drawn = rows.draw(mx.exp(logits), mx.full((2, 1, 1), bits, mx.uint32))
    assert raced.item() % 3 == drawn.item() % 3 == 2
