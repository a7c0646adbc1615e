"""Time and peak memory of `--each` on PDFs of 10, 100 and 1,000 pages, with a tiny model."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import header, machine, row
from tests import tiny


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
    process = subprocess.Popen(
        [sys.executable, "-m", "mlx_rep.generate", *flags], stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status or len(pdf.with_suffix(".jsonl").read_text().splitlines()) != pages:
        sys.exit(f"the run on {pages} pages failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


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
