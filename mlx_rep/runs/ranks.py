"""Sharing a run between the processes of `mlx.launch`."""

import json
import os
from typing import Any

import mlx.core as mx

_LAUNCHED = ("MLX_RANK", "OMPI_COMM_WORLD_RANK")


class Ranks:
    """Holds this process's rank and the size of its group, which is one outside a launcher."""

    def __init__(self) -> None:
        launched = any(name in os.environ for name in _LAUNCHED)
        self._group = mx.distributed.init() if launched else None
        self.rank, self.size = (self._group.rank(), self._group.size()) if self._group else (0, 1)

    def exchange(self, value: Any) -> list[Any]:
        """Every rank's value, in order of rank. Waits until all have called."""
        if self.size == 1:
            return [value]
        data = json.dumps(value).encode()
        width = int(self._gather(mx.array([len(data)])).max())
        rows = self._gather(mx.array(memoryview(data.ljust(width)))[None])  # type: ignore[arg-type]
        return [json.loads(bytes(memoryview(row))) for row in rows]  # type: ignore[arg-type]

    def _gather(self, array: mx.array) -> mx.array:
        try:
            # On the CPU: a GPU would time out waiting for a slower rank's page.
            gathered = mx.distributed.all_gather(array, group=self._group, stream=mx.Device(mx.cpu))
            mx.eval(gathered)
        except RuntimeError as error:
            raise OSError(f"another rank has stopped: {error}") from error
        return gathered
