"""200 random chains against llama.cpp's own samplers."""

import random
import sys

import mlx.core as mx
import numpy as np

import mlx_rep
from benchmarks import llama_cpp


def distance(seed: int) -> float:
    """The total variation between the two distributions, for one random chain."""
    rng = random.Random(seed)
    width = rng.choice([50, 1000, 32_000, 151_936])
    logits = np.random.default_rng(seed).normal(0, rng.uniform(1.5, 4), width).astype(np.float32)
    filters = {
        "top_n_sigma": rng.uniform(0.5, 3),
        "top_k": rng.randint(1, 200),
        "typical_p": rng.uniform(0.2, 0.98),
        "top_p": rng.uniform(0.1, 0.98),
        "min_p": rng.uniform(0.001, 0.3),
    }
    chain = {name: value for name, value in filters.items() if rng.random() < 0.5}
    if "top_n_sigma" in chain:
        chain.pop("typical_p", None)  # llama.cpp's typical step breaks on the -inf that it leaves.
    chain |= {"temperature": rng.uniform(0.3, 1.5), "xtc_threshold": rng.uniform(0.02, 0.3)}
    xtc = rng.choice([0, 1, rng.random()])
    repetition, frequency, presence = rng.uniform(1, 1.4), rng.uniform(0, 0.3), rng.uniform(0, 0.3)
    history = rng.choices(np.argsort(-logits)[:50].tolist(), k=90)

    def theirs(coin: float) -> np.ndarray:
        peer = llama_cpp.LlamaChain(
            width, (64, repetition, frequency, presence), xtc_probability=coin, **chain
        )
        for token in history:
            peer.accept(token)
        return peer.probabilities(logits)

    context = mlx_rep.RepetitionContext(
        repetition, 64, presence_penalty=presence, frequency_penalty=frequency
    )
    context.prompt(history)
    ours = mlx_rep.Sampler(xtc_probability=xtc, **chain).probabilities(
        context.process(mx.array(logits))
    )
    return np.abs(np.array(ours) - xtc * theirs(1.0) - (1 - xtc) * theirs(0.0)).sum() / 2


if __name__ == "__main__":
    if not llama_cpp.library():
        sys.exit(llama_cpp.ABSENT)
    distances = np.array([distance(seed) for seed in range(200)])
    print(f"200 chains: the largest total variation is {distances.max():.1e}")
    if (failed := np.flatnonzero(~(distances < 1e-3))).size:
        sys.exit(f"0.001 or more for seeds {failed.tolist()}")
