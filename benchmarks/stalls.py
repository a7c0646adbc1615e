"""How long one client's stream pauses, while another sends a request that is heavy or too large."""

import argparse
import subprocess
import threading
import time
from itertools import pairwise
from pathlib import Path
from typing import Any, Optional

import pydantic
import requests

from benchmarks.serving import running
from benchmarks.timing import header, row
from mlx_rep.cli.check import machine

LONGEST_PAUSE = 1  # Second.
MEMORY_CAP = 1000  # MB more than before the first of these requests.
CHAIN = {str(n): {"$ref": f"#/$defs/{n + 1}"} for n in range(2000)} | {"2000": {"type": "null"}}
BRANCHES: dict[str, Any] = dict.fromkeys("abcdefghij", (Optional["Tree"], None))  # noqa: F821
TREE = pydantic.create_model("Tree", **BRANCHES)


def saying(text: str) -> dict:
    return {"messages": [{"role": "user", "content": text}]}


def predicting(length: int) -> dict:
    return {"prediction": {"type": "content", "content": numbers(length)}}


def numbers(length: int) -> str:
    return " ".join(map(str, range(length // 4)))[:length]


HEAVY = {
    "A chain of 2,000 $refs": {"json_schema": {"$ref": "#/$defs/0", "$defs": CHAIN}},
    "A recursive schema": {"json_schema": TREE.model_json_schema()},
    "A window of 1e8": {"repetition_context_size": 10**8},
    "2,000 dry_breakers": {"dry_multiplier": 1, "dry_breakers": list(map(str, range(2000)))},
    "A stop string of 50 KB": {"stop": "a" * 50_000},
    "A prompt of 3 MB": saying(numbers(3_000_000)),
    "A prediction of 1 MB": predicting(1_000_000),
    "A top_k of 1e30": {"top_k": 1e30, "temperature": 1},
}
AT_THE_LIMITS = {
    "A window of 2e6": {"repetition_context_size": 2_000_000},
    "64 dry_breakers": {"dry_multiplier": 1, "dry_breakers": list(map(str, range(64)))},
    "1,000 long bad_words": {"bad_words": [f"{n}".ljust(256, "a") for n in range(1000)]},
    "A prompt of 2 MB": saying(numbers(1_990_000)),
    "A prompt of 3,000 tokens": saying(numbers(3000)),
    "A prediction of 200 KB": predicting(200_000),
}


def listen(url: str, times: list[float], is_over: threading.Event) -> None:
    """Note when each piece of an endless answer comes."""
    endless = {"min_tokens": 8000, "max_tokens": 8000, "on_loop": "off", "stream": True}
    with requests.post(url, json=saying("Count.") | endless, stream=True, timeout=60) as reply:
        for line in reply.iter_lines(chunk_size=None):
            if line.startswith(b"data"):
                times.append(time.perf_counter())
            if is_over.is_set():
                return


def megabytes(pid: int) -> int:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) // 1000


def measure(url: str, pid: int, fields: dict) -> tuple[int, float, int]:
    """A request's status, the other stream's longest pause, and the server's peak memory."""
    times: list[float] = []
    is_over = threading.Event()
    listener = threading.Thread(target=listen, args=(url, times, is_over))
    listener.start()
    while len(times) < 3:
        time.sleep(0.05)
    statuses = []
    body = saying("Hi") | {"max_tokens": 30} | fields
    asker = threading.Thread(
        target=lambda: statuses.append(requests.post(url, json=body, timeout=600).status_code)
    )
    asker.start()
    peak = megabytes(pid)
    while asker.is_alive():
        asker.join(0.2)
        peak = max(peak, megabytes(pid))
    is_over.set()
    listener.join()
    return statuses[0], max(b - a for a, b in pairwise(times[2:] + times[-1:])), peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    args = parser.parse_args()
    print(machine())
    header("Beside another stream", ["Request", "Status", "Longest pause, s", "More memory, MB"])
    is_within = True
    with running("mlx-rep", Path(args.model)) as (url, pid):
        before = measure(url, pid, {"repetition_penalty": 1.1})[2]
        for name, fields in (HEAVY | AT_THE_LIMITS).items():
            status, pause, peak = measure(url, pid, fields)
            row(name, status, f"{pause:.2f}", peak - before)
            is_within &= pause < LONGEST_PAUSE and peak - before < MEMORY_CAP
    raise SystemExit(None if is_within else "a pause or the memory was past its bound")


if __name__ == "__main__":
    main()
