"""A folder of PDFs through `read --effort fast` and through other extractors.

Each runs in a process of its own, on one core, and its time includes starting. The truth of
NAME.pdf is NAME.md among the references. The peers are installed for the `--peers` interpreter.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean

from benchmarks.study.scoring import against_a_reference
from benchmarks.timing import header, row

SCORES = ("Order", "Blocks", "Headings", "Cells")
PEERS = {
    "pymupdf4llm": "library.to_markdown(path, use_ocr=False)",
    "liteparse": "library.LiteParse(ocr_enabled=False, output_format='markdown').parse(path).text",
    "pdf_inspector": "library.process_pdf(path).markdown",
    "edgeparse": "library.convert(path, format='markdown')",
}
SCRIPT = """
import contextlib, pathlib, sys, {} as library
for path in sys.argv[2:]:
    text = None
    with contextlib.suppress(RuntimeError):  # A file that it can't read scores nothing.
        text = {}
    pathlib.Path(sys.argv[1], pathlib.Path(path).stem + ".md").write_text(text or "", "utf-8")
"""
# Left alone, ONNX Runtime puts a thread on every core, whichever its process was given.
ONE_THREAD = """
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime
class OneThread(onnxruntime.SessionOptions):
    def __init__(self):
        super().__init__()
        self.intra_op_num_threads = 1
onnxruntime.SessionOptions = OneThread
"""


def on_one_core() -> None:
    """A Mac has no way to ask for that."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def timed(command: list[object], is_pinned: bool) -> tuple[float, float]:
    """Seconds on the clock, and those of the CPU."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    began = time.perf_counter()
    pin = on_one_core if is_pinned else None
    subprocess.run(list(map(str, command)), capture_output=True, check=True, preexec_fn=pin)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - began, sum(after[:2]) - sum(before[:2])


def mean_scores(paths: list[Path], readings: Path, references: Path) -> list[float]:
    found = [
        against_a_reference(
            *((folder / f"{path.stem}.md").read_text("utf-8") for folder in (readings, references))
        )
        for path in paths
    ]
    means = [fmean([own[name] for own in found if name in own] or [0]) for name in SCORES]
    return [*means, fmean(means)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--references", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--to", type=Path, default=Path(".cache/documents"), metavar="FOLDER")
    args = parser.parse_args()
    ours = [sys.executable, "-m", "mlx_rep", "read", "--effort", "fast", "--overwrite"]
    commands = {
        "fast": [*ours, "--workers", 1, "--to"],
        "fast, every core": [*ours, "--to"],
    }
    for name, call in PEERS.items() if args.peers else ():
        start = ONE_THREAD if name == "pymupdf4llm" else ""
        commands[name] = [args.peers, "-c", start + SCRIPT.format(name, call)]
    header("Documents", ["By", *SCORES, "Overall", "Seconds", "CPU seconds"])
    for name, command in commands.items():
        (readings := args.to / name).mkdir(parents=True, exist_ok=True)
        times = timed([*command, readings, *args.paths], is_pinned="every" not in name)
        scores = mean_scores(args.paths, readings, args.references)
        row(name, *(f"{score:.3f}" for score in scores), *(f"{own:.1f}" for own in times))


if __name__ == "__main__":
    main()
