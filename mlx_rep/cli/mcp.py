"""`mlx-rep mcp`"""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from importlib.util import find_spec

from mlx_rep.cli.models import other_model
from mlx_rep.cli.terminal import Output
from mlx_rep.models.lazy import LazyModel
from mlx_rep.settings import Settings


def run(args: Namespace, settings: Settings, model: LazyModel, output: Output) -> int:
    if not find_spec("mcp"):
        raise ValueError("mlx-rep mcp needs the MCP SDK: install mlx-rep with its `mcp` extra")
    from mlx_rep.agents import make_server

    server = make_server(args.folders, model, other_model(args.reader, model, args))
    with redirect_stdout(sys.__stdout__):  # The SDK keeps stray output off it.
        server.run("stdio")
    return 0
