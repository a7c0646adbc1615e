import mlx.core as mx
import pytest

from mlx_rep import DRY, BanTokens, Chain, LogitBias, RepetitionContext, Sampler


def test_ids_out_of_range_are_ignored_at_each_width():
    ban, bias = BanTokens([1, 3, -1, 10**12]), LogitBias({0: 2, 3: -1, -1: 5})
    assert ban.process(mx.ones(3)).tolist() == [1, -mx.inf, 1]
    assert ban.process(mx.ones(4)).tolist() == [1, -mx.inf, 1, -mx.inf]
    assert bias.process(mx.ones(3)).tolist() == [3, 1, 1]


def test_banning_every_token_is_an_error():
    with pytest.raises(ValueError, match="all 3 tokens are banned"):
        BanTokens(range(3)).process(mx.ones(3))


def test_a_bias_does_not_overflow_half_precision():
    assert mx.isfinite(LogitBias({0: 1e6}).process(mx.ones(2, mx.float16))).all()


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 1e30},
        {"top_k": 4},
        {"typical_p": 0.999999},
        {"top_n_sigma": 1e30},
        {"xtc_probability": 1, "xtc_threshold": 0},
    ],
)
def test_a_banned_token_stays_out_through_every_later_step(options):
    chain = Chain(
        BanTokens([0, 1]), LogitBias({0: 1e9}), RepetitionContext(0.5, frequency_penalty=-9), DRY()
    )
    chain.prompt([0, 0, 0, 0])
    chances = Sampler(**options).probabilities(chain.process(mx.array([9.0, 8, 1, 2, 3])))
    assert chances[:2].tolist() == [0, 0]
    assert chances.sum().item() == pytest.approx(1)
