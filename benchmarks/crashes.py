"""Kill a 200-file run at 20 random moments, with one rank and with two, and check the results."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tests import tiny


def outcomes(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def start(flags: list[str], output: Path, ranks: int) -> subprocess.Popen:
    command = [sys.executable, "-m", "mlx_rep.generate", *flags, "--output", str(output)]
    if ranks > 1:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = str(probe.getsockname()[1])
        launcher = str(Path(sys.executable).with_name("mlx.launch"))
        options = ["--backend", "ring", "--hosts", "127.0.0.1", "--starting-port", port]
        command = [launcher, "-n", str(ranks), *options, "--", *command]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=quiet, start_new_session=True)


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
    with start(flags, output, ranks[-1]) as process:
        process.wait()
    return kills


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        model, scans = Path(name, "model"), Path(name, "scans")
        model.mkdir()
        scans.mkdir()
        for number in range(200):
            tiny.picture(number).save(scans / f"{number}.png")
        flags = ["--model", str(tiny.save_checkpoint(model)), "--each", str(scans)]
        flags += ["--max-tokens", "8", "--temperature", "1", "--seed", "0"]
        run_with_kills(flags, unbroken := Path(name, "unbroken.jsonl"), [1], 0)
        for ranks in (1, 2):
            kills = run_with_kills(flags, broken := Path(name, f"{ranks}.jsonl"), [ranks] * 21, 12)
            same = outcomes(broken) == outcomes(unbroken)
            print(
                f"{ranks} rank(s), {kills} kills: {len(outcomes(broken))} lines, same: {same}",
                flush=True,
            )
            if not same:
                sys.exit(1)


if __name__ == "__main__":
    main()
