"""A whole sampling step beside mlx-vlm, mlx-lm, llama.cpp and one `max` pass.

A step is three penalties over a window of 64, the filters, the draw, recording the token, and
`mx.eval`.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import mlx.core as mx
import numpy as np
from mlx_lm import sample_utils as lm_sampling
from mlx_vlm import sample_utils as vlm_sampling

import mlx_rep
from benchmarks import llama_cpp
from benchmarks.timing import SIGN_FILE, header, race, row
from mlx_rep.cli.check import machine

CHAINS = {
    "top-k 40, top-p 0.95, min-p 0.05": {
        "temperature": 0.7,
        "top_k": 40,
        "top_p": 0.95,
        "min_p": 0.05,
    },
    "greedy": {"temperature": 0.0},
    "top-p 0.9": {"temperature": 0.7, "top_p": 0.9},
    "min-p 0.05": {"temperature": 0.7, "min_p": 0.05},
}
FIRST_CHAIN = next(iter(CHAINS.values()))
HISTORY = np.random.default_rng(0).integers(0, 32_000, 4096).tolist()
SAVED = Path(".cache/logits.npy")


def noise(width: int) -> mx.array:
    return mx.array(np.random.default_rng(0).normal(0, 3, (1, width)).astype(np.float32))


def real_logits() -> mx.array:
    """What SmolVLM-256M gives at the twelfth token of a description."""
    if not SAVED.exists():
        seen = []

        def save(_: mx.array, logits: mx.array) -> mx.array:
            seen.append(logits.astype(mx.float32))
            return logits

        mlx_rep.load("HuggingFaceTB/SmolVLM-256M-Instruct").generate(
            "Describe this image in detail.",
            SIGN_FILE,
            logits_processors=[save],
            max_tokens=12,
            max_image_size=512,
        )
        SAVED.parent.mkdir(exist_ok=True)
        mx.save(str(SAVED), seen[-1])
    return mx.array(np.load(SAVED))


def penalties(window: int = 64, **options: object) -> mlx_rep.MaskedRepetitionContext:
    return mlx_rep.MaskedRepetitionContext(
        1.1, window, presence_penalty=0.1, frequency_penalty=0.1, skip_masked=True, **options
    )


def their_penalties(library: ModuleType) -> list[Callable]:
    return library.make_logits_processors(None, 1.1, 64, 0.1, 64, 0.1, 64)


def ours(logits: mx.array, chain: dict, processor: mlx_rep.LogitProcessor) -> Callable[[], None]:
    sampler = mlx_rep.Sampler(**chain, seed=0)
    processor.prompt(HISTORY)

    def step() -> None:
        token = sampler(processor.process(logits))
        processor.did_sample(token)
        mx.eval(token)

    return step


def theirs(library: ModuleType, logits: mx.array, chain: dict) -> Callable[[], None]:
    """The step of mlx-vlm's and mlx-lm's `generate_step`, with their own functions."""
    filters = {name: value for name, value in chain.items() if name != "temperature"}
    sampler = library.make_sampler(temp=chain["temperature"], **filters)
    processors, tokens = their_penalties(library), mx.array(HISTORY[-64:])

    def step() -> None:
        nonlocal tokens
        scores = logits[:]
        for processor in processors:
            scores = processor(tokens, scores)
        token = sampler(scores - mx.logsumexp(scores, axis=-1, keepdims=True))
        tokens = mx.concatenate([tokens, token.astype(mx.int32)])
        mx.eval(token)

    return step


def llama(logits: mx.array, chain: dict) -> Callable[[], None]:
    row = np.array(logits)[0]
    peer = llama_cpp.LlamaChain(row.size, (64, 1.1, 0.1, 0.1), **chain)
    for token in HISTORY[-64:]:
        peer.accept(token)
    return lambda: peer.step(row)


def compare(title: str, logits: mx.array) -> None:
    peers = ["mlx-vlm", "mlx-lm"] + ["llama.cpp"] * bool(llama_cpp.library())
    header(
        f"{title}, V = {logits.size:,} (ms; times faster)", ["Chain", "mlx_rep", *peers, "`max`"]
    )
    for name, chain in CHAINS.items():
        runners = {
            "ours": ours(logits, chain, penalties()),
            "mlx-vlm": theirs(vlm_sampling, logits, chain),
            "mlx-lm": theirs(lm_sampling, logits, chain),
            "max": lambda: mx.eval(logits.max()),
        }
        if "llama.cpp" in peers:
            runners["llama.cpp"] = llama(logits, chain)
        ms = race(runners)
        cells = [f"{ms[peer]:.2f} ({ms[peer] / ms['ours']:.1f}x)" for peer in peers]
        row(name, f"{ms['ours']:.2f}", *cells, f"{ms['max']:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only noise at V = 151,936")
    quick = parser.parse_args().quick
    print(machine())
    if not llama_cpp.library():
        print(llama_cpp.ABSENT)
    for width in [151_936] if quick else [49_280, 100_352, 151_936, 262_144]:
        compare("Normal noise of deviation 3", noise(width))
    if not quick:
        compare("SmolVLM-256M's logits", real_logits())


if __name__ == "__main__":
    main()
