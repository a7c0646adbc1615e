"""The operations in one sampling step's graph, as built for a CPU and as built for a GPU.

It counts, and times nothing. A fused kernel is one operation, and those that only change a view are
left out. On Metal a sort is several launches.
"""

import io
import re
from unittest.mock import patch

import mlx.core as mx

import mlx_rep
from benchmarks.sampler import CHAINS, noise
from benchmarks.timing import header, row
from mlx_rep.sampling import device

VIEWS = {"Broadcast", "ExpandDims", "Flatten", "Reshape", "Slice", "Squeeze", "Unflatten"}


def count(chain: dict, is_cpu: bool) -> str:
    with patch.object(device, "is_cpu", lambda: is_cpu):
        mx.export_to_dot(graph := io.StringIO(), mlx_rep.Sampler(**chain)(noise(151_936)))
    names = [n for n in re.findall(r'label ="(\w+)', graph.getvalue()) if n not in VIEWS]
    return f"{len(names)} ({sum(n.endswith(('Sort', 'Partition')) for n in names)})"


if __name__ == "__main__":
    header("Operations (of which sorts), V = 151,936", ["Chain", "For a CPU", "For a GPU"])
    for name, chain in (CHAINS | {"typical 0.9": {"typical_p": 0.9}}).items():
        row(name, count(chain, is_cpu=True), count(chain, is_cpu=False))
