"""The entry point: choose what to run, and turn every way of ending into an exit status."""

from __future__ import annotations

import os
import sys
import warnings
from contextlib import redirect_stdout
from functools import partial

from mlx_rep.cli.arguments import parse
from mlx_rep.cli.terminal import Output, say

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(argv: list[str] | None = None) -> int:
    try:
        args, settings = parse(argv)
        output = Output(sys.stdout)
        with redirect_stdout(sys.stderr), warnings.catch_warnings():  # Libraries print, too.
            said: set[str] = set()
            warnings.showwarning = partial(_warn, said)
            # Imported late, so that --help and a bad flag answer at once.
            from mlx_rep.cli import chat, many, single
            from mlx_rep.models.loading import load_pair
            from mlx_rep.models.model import Model

            def load() -> Model:
                trusted = args.trust_remote_code
                return Model(
                    *load_pair(args.model, args.adapter_path, args.revision, trusted, args.dtype)
                )

            command = many if args.each else chat if args.chat else single
            return command.run(args, settings, load, output)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # For the flush at exit.
        return PIPE_CLOSED
    except (ValueError, OSError) as error:
        say(f"error: {error}")
        return BAD_INPUT


def _warn(said: set[str], message: Warning | str, *_: object, **__: object) -> None:
    if str(message) not in said:
        said.add(str(message))
        say(f"warning: {message}")
