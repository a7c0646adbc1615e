"""Timing that compares like with like."""

import statistics
import time
from collections.abc import Callable, Iterable
from importlib.resources import files

SIGN_FILE = str(files("mlx_rep.cli") / "samples" / "sign.png")


def race(runners: dict[str, Callable[[], object]], rounds: int = 21) -> dict[str, float]:
    """Median milliseconds a call. The runners take turns, so drift hits them all alike."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            run()
            deadline = time.perf_counter() + 0.04
            while (start := time.perf_counter()) < deadline:
                run()
                times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(samples) for name, samples in times.items()}


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(title: str, cells: Iterable[str]) -> None:
    print(f"\n{title}\n")
    row(*(cells := list(cells)))
    print("|---" * len(cells) + "|")
