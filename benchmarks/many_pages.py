"""What must not grow with a run's length: `read` on long PDFs, and `review` and `export`."""

import io
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pikepdf

from benchmarks.timing import header, row
from mlx_rep.cli.check import machine
from tests import tiny
from tests.reading.pdfs import LINES, page_of, write

PAGE = page_of(*(write(*line) for line in LINES))

# A child's peak starts at its parent's size, so a small process stands between us and the run.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def measure(*flags: object) -> tuple[str, str]:
    """Seconds, and the resident peak in MB."""
    start = time.perf_counter()
    command = [sys.executable, "-c", PEAK, sys.executable, "-m", "mlx_rep", *map(str, flags)]
    peak = int(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return (
        f"{time.perf_counter() - start:.1f}",
        f"{peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f}",
    )


def main(folder: Path) -> None:
    print(machine())
    header("With a tiny model", ["Command", "Pages", "Seconds", "Resident peak, MB"])
    model, results = tiny.save_checkpoint(folder), folder / "results.jsonl"
    for pages in (100, 1000):
        first, *rest = (tiny.picture(page, (40, 56)) for page in range(pages))
        first.save(pdf := folder / f"{pages}.pdf", save_all=True, append_images=rest)
        flags = "--model", model, "--max-tokens", 2, "--dpi", 400, "--output", results
        row("read", f"{pages:,}", *measure("read", pdf, *flags))

    for pages in (200, 2000):
        with pikepdf.new() as long, pikepdf.open(io.BytesIO(PAGE)) as one:
            for _ in range(pages):
                long.pages.extend(one.pages)
            long.save(pdf := folder / f"{pages}.pdf")
        flags = "--effort", "fast", "--to", folder / "read"
        row("read --effort fast", f"{pages:,}", *measure("read", pdf, *flags))

    line = json.loads(results.read_text().splitlines()[0])
    for pages in (10_000, 100_000):
        lines = (
            line | {"source": f"/scans/{n // 50}.pdf", "page": n % 50 + 1} for n in range(pages)
        )
        results.write_text("".join(json.dumps(record) + "\n" for record in lines))
        row("review", f"{pages:,}", *measure("review", results))
        row("export", f"{pages:,}", *measure("export", results, "--to", folder / "table.csv"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
