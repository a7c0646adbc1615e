"""Mishaps in a run over many files, with one rank and with two: no result is lost or doubled."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from tests import tiny


def outcomes(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def free_ports(count: int) -> int:
    """The first of `count` free ports in a row, since each rank listens on the next one.

    They lie below the ports that the system hands to clients, which stay taken for a minute after
    their connection has closed.
    """
    for first in random.Random().sample(range(20_000, 30_000), 100):
        with suppress(OSError):
            for port in range(first, first + count):
                with socket.socket() as probe:
                    probe.bind(("127.0.0.1", port))
            return first
    raise OSError(f"found no {count} free ports in a row")


def start(
    flags: list[str], output: Path, ranks: int, most_bytes: int = 0, log: int = subprocess.DEVNULL
) -> subprocess.Popen:
    command = [sys.executable, "-m", "mlx_rep.generate", *flags, "--output", str(output)]
    if ranks > 1:
        port = str(free_ports(ranks))
        launcher = str(Path(sys.executable).with_name("mlx.launch"))
        options = ["--backend", "ring", "--hosts", "127.0.0.1", "--starting-port", port]
        command = [launcher, "-n", str(ranks), *options, "--", *command]
    if most_bytes:  # Writes past it fail, as on a full disk.
        command = ["sh", "-c", f'ulimit -f {most_bytes // 512}; exec "$@"', "sh", *command]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log, start_new_session=True)


def run_to_the_end(flags: list[str], output: Path, ranks: int) -> None:
    """Raise, with all that the run said, if it fails."""
    with start(flags, output, ranks, log=subprocess.PIPE) as process:
        said = process.stderr.read().decode()
    # `mlx.launch` ends with status 0 whatever its ranks did, and only tells of them.
    if process.returncode != 0 or "exited with code" in said:
        raise RuntimeError(f"the run with {ranks} rank(s) failed:\n{said}")


def run_with_kills(flags: list[str], output: Path, ranks: list[int], most: int) -> int:
    """Start once for each entry of `ranks`, and kill all but the last within `most` more lines."""
    rng, kills = random.Random(0), 0

    def lines() -> int:
        return output.read_bytes().count(b"\n") if output.exists() else 0

    for count in ranks[:-1]:
        target = lines() + rng.randint(1, most)
        with start(flags, output, count) as process:
            while process.poll() is None and lines() < target:
                time.sleep(0.005)
            time.sleep(rng.uniform(0, 0.03))
            kills += process.poll() is None
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    run_to_the_end(flags, output, ranks[-1])
    return kills


def run_with(meddle: Callable[[], object], flags: list[str], output: Path, ranks: int) -> None:
    with start(flags, output, ranks) as process:
        while process.poll() is None:
            time.sleep(0.1)
            with suppress(FileNotFoundError):
                meddle()


def mishaps(flags: list[str], scans: Path, output: Path, ranks: int) -> Iterator[tuple[str, bool]]:
    """Each one's name, and whether the run behaved. `output` must be whole after each."""
    yield f"{run_with_kills(flags, output, [ranks] * 7, 12)} kills", True

    def replace() -> None:
        if output.read_bytes().count(b"\n") < 100:  # Once the run is over, nobody could mend it.
            Path(shutil.copy(output, output.with_suffix(".copy"))).replace(output)

    output.unlink()
    run_with(replace, flags, output, ranks)
    yield "the results file replaced ten times a second", True

    def vanish() -> None:
        for path in random.sample(files, 10) if output.stat().st_size else ():
            path.rename(path.with_suffix(".away"))
            time.sleep(0.02)
            path.with_suffix(".away").rename(path)

    files, size = sorted(scans.iterdir()), output.stat().st_size
    output.unlink()
    run_with(vanish, flags, output, ranks)
    run_to_the_end(flags, output, ranks)
    yield "inputs that vanish for a moment, and a rerun", True

    output.unlink()
    with start(flags, output, ranks, most_bytes=size // 2, log=subprocess.PIPE) as process:
        said = process.stderr.read().decode()
    was_refused = process.returncode != 0 or "exited with code 2" in said  # As mlx.launch puts it.
    saved = len(outcomes(output))
    run_to_the_end(flags, output, ranks)
    yield f"a full disk after {saved} lines, and a rerun", was_refused and "cannot write" in said

    kills = run_with_kills([*flags, "--redo", "doubtful"], output, [ranks] * 5, 12)
    yield f"{kills} kills in a redo", all("first_run" in line for line in outcomes(output))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        model, scans = Path(name, "model"), Path(name, "scans")
        model.mkdir()
        scans.mkdir()
        for number in range(120):
            tiny.picture(number).save(scans / f"{number}.png")
        flags = ["--model", str(tiny.save_checkpoint(model)), "--each", str(scans)]
        flags += ["--max-tokens", "4", "--temperature", "1", "--seed", "0"]
        run_to_the_end(flags, unbroken := Path(name, "unbroken.jsonl"), 1)
        expected = [(line["source"], line["text"]) for line in outcomes(unbroken)]
        for ranks in (1, 2):
            output = Path(name, f"{ranks}.jsonl")
            for mishap, has_behaved in mishaps(flags, scans, output, ranks):
                is_whole = [(line["source"], line["text"]) for line in outcomes(output)] == expected
                print(f"{ranks} rank(s), {mishap}: {is_whole and has_behaved}", flush=True)
                if not (is_whole and has_behaved):
                    sys.exit(1)


if __name__ == "__main__":
    main()
