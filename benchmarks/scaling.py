"""What must not grow: with the window, with the history, with DRY, in a hook, in text work."""

import random
import resource
import sys
import timeit
from collections.abc import Callable

import mlx.core as mx
import numpy as np
from mlx_vlm import sample_utils

import mlx_rep
from benchmarks.sampler import FIRST_CHAIN, noise, ours, penalties, their_penalties
from benchmarks.timing import header, race, row
from mlx_rep.cli.check import machine
from mlx_rep.engine.drafter import CPU_PRICE, Drafter
from mlx_rep.guards.guard import Guard
from mlx_rep.models.preparing import ModelInput

LOGITS = noise(151_936)
Step = Callable[[], object]


def report(title: str, ms: dict[str, float]) -> None:
    header(title, ["Case", "ms", "Ratio"])
    for name, value in ms.items():
        row(name, f"{value:.3f}", f"{value / next(iter(ms.values())):.2f}")


def windows() -> None:
    dry = mlx_rep.Chain(penalties(), mlx_rep.DRY(breakers=[[198], [25]]))
    processors = {
        "window 64": penalties(),
        "window 4,096": penalties(4096),
        "window 64, and DRY over 1,024": dry,
    }
    report("A step", race({name: ours(LOGITS, FIRST_CHAIN, p) for name, p in processors.items()}))


def history() -> None:
    fresh, old = ours(LOGITS, FIRST_CHAIN, penalties()), ours(LOGITS, FIRST_CHAIN, penalties())
    memory = []
    for count in (1000, 99_000):
        for _ in range(count):
            old()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
            1e6 if sys.platform == "darwin" else 1e3
        )
        memory.append(f"{mx.get_active_memory() / 1e6:.2f} MB in MLX, {peak:.0f} MB resident")
    report("A step", race({"at the start": fresh, "after 100,000 tokens": old}))
    print(f"\nAfter 1,000 tokens: {memory[0]}. After 100,000: {memory[1]}.")


def hook() -> None:
    tokens = mx.array(np.random.default_rng(0).integers(0, LOGITS.size, 32_000))
    direct = penalties(masked_token_ids=range(0, LOGITS.size, 20))
    wrapped, theirs, token = (
        mlx_rep.as_logits_processor(direct),
        their_penalties(sample_utils),
        tokens[-1:],
    )
    direct.prompt(tokens)

    def call_directly() -> None:
        direct.did_sample(token)
        mx.eval(direct.process(LOGITS))

    def call_theirs() -> None:
        logits = LOGITS[:]
        for penalty in theirs:
            logits = penalty(tokens, logits)
        mx.eval(logits)

    runners = {
        "direct": call_directly,
        "as a hook": lambda: mx.eval(wrapped(tokens, LOGITS)),
        "mlx-vlm's three": call_theirs,
    }
    report("Three penalties, 32,000 tokens of history", race(runners))


def text_work() -> None:
    rng = random.Random(0)
    words = [" " + "".join(rng.choices("etaoinshrdlu", k=rng.randint(1, 6))) for _ in range(500)]
    words += [".", ",", "\n", " 12", "7"] * 20

    def guard_after(length: int) -> Step:
        guard = Guard(mlx_rep.Settings(max_tokens=10**9))
        guard.push("".join(rng.choices(words, k=length))[:length].encode())
        return lambda: (guard.push(rng.choice(words).encode()), guard.stream.release())

    def drafter_after(length: int) -> Step:
        drafter = Drafter(ModelInput([], {}, frozenset(), []))
        drafter.skip(rng.choices(range(500), k=length))
        return lambda: (drafter.learn(rng.randrange(500)), drafter.draft(31, CPU_PRICE))

    report("The guard, for one token", race_lengths(guard_after, "characters"))
    report("The drafter, for one token", race_lengths(drafter_after, "tokens"))


def race_lengths(step_after: Callable[[int], Step], unit: str) -> dict[str, float]:
    """Median milliseconds a step, in turns. Steps lengthen the text, so it is often made anew."""
    times: dict[int, list[float]] = {length: [] for length in (1000, 10_000, 100_000)}
    for _ in range(20):
        steps = {length: step_after(length) for length in times}
        for _ in range(10):
            for length, step in steps.items():
                times[length].append(timeit.timeit(step, number=10) * 100)
    return {f"after {length:,} {unit}": float(np.median(ms)) for length, ms in times.items()}


def quoting() -> None:
    """Decoding by a real model, with and without a `Verbatim` of 50,000 words."""
    vlm = mlx_rep.load("HuggingFaceTB/SmolVLM-256M-Instruct", cache_size=0)
    words = sorted(word[1:] for word in vlm.processor.tokenizer.get_vocab() if word[0] == "Ġ")
    text = " ".join(random.Random(0).choices(words, k=50_000))
    ways = {"plain": [], "with Verbatim": [mlx_rep.Verbatim(text, vlm.processor)]}
    times: dict[str, list[float]] = {name: [] for name in ways}
    for seed in range(5):
        for name, own in ways.items():
            fields = {"min_tokens": 40, "max_tokens": 40, "temperature": 1, "draft": "off"}
            result = vlm.generate("Quote it.", logits_processors=own, seed=seed, **fields)
            times[name].append(1000 / result.generation_tps)
    report("A step of a model", {name: float(np.median(ms)) for name, ms in times.items()})


if __name__ == "__main__":
    print(machine())
    for part in (windows, hook, text_work, history, quoting):
        part()
