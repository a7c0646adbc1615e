"""The benchmarks that need no files of yours, as Markdown tables under the machine's name."""

import subprocess
import sys

for name in ("sampler", "launches", "scaling", "tables", "structure"):
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
