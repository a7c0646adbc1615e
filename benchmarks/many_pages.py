"""Time and peak memory of `--each` on PDFs of 10, 100 and 1,000 pages, with a tiny model."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import header, machine, row
from tests import tiny

# A child's peak starts at its parent's size, so a small process stands between us and the run.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def measure(model: Path, pages: int) -> tuple[float, float]:
    pdf = model / f"{pages}.pdf"
    first, *rest = (tiny.picture(page, (200, 280)) for page in range(pages))
    first.save(pdf, save_all=True, append_images=rest)
    flags = [
        "--model",
        model,
        "--each",
        pdf,
        "--output",
        pdf.with_suffix(".jsonl"),
        "--max-tokens",
        "8",
    ]
    start = time.perf_counter()
    command = [sys.executable, "-c", PEAK, sys.executable, "-m", "mlx_rep.generate", *flags]
    peak = int(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    if len(pdf.with_suffix(".jsonl").read_text().splitlines()) != pages:
        sys.exit(f"the run on {pages} pages failed")
    return time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)


if __name__ == "__main__":
    print(machine())
    header("One PDF", ["Pages", "Seconds", "ms for each further page", "Resident peak, MB"])
    with tempfile.TemporaryDirectory() as folder:
        model, before = tiny.save_checkpoint(Path(folder)), None
        for pages in (10, 100, 1000):
            seconds, peak = measure(model, pages)
            each = f"{1000 * (seconds - before[1]) / (pages - before[0]):.0f}" if before else ""
            row(f"{pages:,}", f"{seconds:.1f}", each, f"{peak:.0f}")
            before = pages, seconds
