"""The entry point: choose what to run, and turn every way of ending into an exit status."""

from __future__ import annotations

import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module

from mlx_rep.cli import commands
from mlx_rep.cli.arguments import parse
from mlx_rep.cli.examples import write_samples
from mlx_rep.cli.terminal import Output, say
from mlx_rep.settings import Settings

BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141
# Each command's flags, and what checks them against each other.
_WITHOUT_A_MODEL: dict[str, tuple[Callable[[], commands.Parser], Callable[[Namespace], None]]] = {
    "review": (commands.review_parser, lambda _: None),
    "accept": (commands.accept_parser, lambda _: None),
    "correct": (commands.correct_parser, commands.check_correct),
    "export": (commands.export_parser, commands.check_export),
}


def main(argv: list[str] | None = None) -> int:
    try:
        command = _choose(sys.argv[1:] if argv is None else argv)
        output = Output(sys.stdout)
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
        commands.Parser(prog="mlx-rep samples", description=write_samples.__doc__).parse(rest)
        return write_samples
    if name in _WITHOUT_A_MODEL:
        make_parser, check = _WITHOUT_A_MODEL[name]
        check(args := make_parser().parse(rest))
        from mlx_rep.cli import results

        return partial(getattr(results, name), args)
    if name in ("read", "extract", "serve", "mcp", "check"):
        return partial(_with_a_model, name, *parse(rest, name))
    args, settings = parse(argv)
    return partial(
        _with_a_model, "each" if args.each else "chat" if args.chat else "single", args, settings
    )


def _with_a_model(module: str, args: Namespace, settings: Settings, output: Output) -> int:
    from mlx_rep.models.lazy import LazyModel, load_model
    from mlx_rep.models.origin import Origin

    origin = Origin(args.model, args.revision, args.adapter_path, args.dtype)
    model = LazyModel(origin, partial(load_model, origin, args.trust_remote_code, args.cache_size))
    return import_module(f"mlx_rep.cli.{module}").run(args, settings, model, output)


def _warn(said: set[str], message: Warning | str, *_: object, **__: object) -> None:
    if str(message) not in said:
        said.add(str(message))
        say(f"warning: {message}")
