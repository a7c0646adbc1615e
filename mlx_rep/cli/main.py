"""The entry point: choose what to run, and turn every way of ending into an exit status."""

from __future__ import annotations

import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial

from mlx_rep.cli.arguments import parse
from mlx_rep.cli.commands import Parser, check_export, export_parser, review_parser
from mlx_rep.cli.examples import write_samples
from mlx_rep.cli.terminal import Output, say
from mlx_rep.settings import Settings

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(argv: list[str] | None = None) -> int:
    try:
        command, output = _choose(sys.argv[1:] if argv is None else argv), Output(sys.stdout)
        with redirect_stdout(sys.stderr), warnings.catch_warnings():  # Libraries print, too.
            said: set[str] = set()
            warnings.showwarning = partial(_warn, said)
            return command(output)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # For the flush at exit.
        return PIPE_CLOSED
    except (ValueError, OSError) as error:
        say(f"error: {error}")
        return BAD_INPUT


def _choose(argv: list[str]) -> Callable[[Output], int]:
    """Commands are imported late, so that --help and a bad flag answer at once."""
    name, rest = (argv[0], argv[1:]) if argv else ("", [])
    if name == "samples":
        Parser(prog="mlx-rep samples", description=write_samples.__doc__).parse(rest)
        return write_samples
    if name in ("review", "export"):
        args = (review_parser if name == "review" else export_parser)().parse(rest)
        if name == "export":
            check_export(args)
        from mlx_rep.cli import results

        return partial(getattr(results, name), args)
    return partial(_with_a_model, *parse(rest if name == "read" else argv, name == "read"))


def _with_a_model(args: Namespace, settings: Settings, output: Output) -> int:
    from mlx_rep.cli import chat, many, read, single
    from mlx_rep.models.loading import load_pair
    from mlx_rep.models.model import Model
    from mlx_rep.models.origin import Origin

    args.origin = Origin(args.model, args.revision, args.adapter_path, args.dtype)
    command = read if "paths" in args else many if args.each else chat if args.chat else single
    return command.run(
        args, settings, lambda: Model(*load_pair(args.origin, args.trust_remote_code)), output
    )


def _warn(said: set[str], message: Warning | str, *_: object, **__: object) -> None:
    if str(message) not in said:
        said.add(str(message))
        say(f"warning: {message}")
