"""`mlx-rep serve`"""

from __future__ import annotations

import os
from argparse import Namespace

from mlx_rep.cli.models import other_model
from mlx_rep.cli.terminal import Output, say
from mlx_rep.models.lazy import LazyModel
from mlx_rep.server import Access, listen, serve
from mlx_rep.settings import Settings


def run(args: Namespace, settings: Settings, model: LazyModel, output: Output) -> int:
    key = args.api_key or os.environ.get("MLX_REP_API_KEY") or None
    access = Access(key, tuple(args.allow_host or ()), tuple(args.allow_origin or ()))
    with listen(args.host, args.port) as socket:  # First, so that a port in use shows at once.
        reader = other_model(args.reader, model, args)
        serve(model.get(), reader, args.model, settings, socket, access, args.max_queue, say)
    return 0
