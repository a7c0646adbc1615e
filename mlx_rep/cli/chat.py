"""`--chat`"""

from __future__ import annotations

import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from mlx_rep.cli.single import read_images
from mlx_rep.cli.terminal import Output, explain, say
from mlx_rep.engine.conversation import Conversation
from mlx_rep.engine.request import Request
from mlx_rep.inputs.images import load_image
from mlx_rep.models.lazy import LazyModel
from mlx_rep.settings import Settings

_COMMANDS = "/image PATH adds an image to your next message, /clear starts over, /exit ends"


def run(args: Namespace, settings: Settings, model: LazyModel, output: Output) -> int:
    images = read_images(args.image)
    chat = Conversation(Request(model.get(), settings).alone())
    say(_COMMANDS)
    for line in chain([args.prompt] if args.prompt else [], _typed_lines()):
        command, _, rest = line.partition(" ")
        try:
            if command == "/exit":
                break
            if command == "/clear":
                chat.clear()
                images = []
            elif command == "/image":
                images.append(load_image(_unquoted(rest.strip())))
            elif command.startswith("/") and command[1:].isalpha():
                say(f"{command} is not a command: {_COMMANDS}")
            else:
                chunks = chat.stream(line, images, output.waiting)
                images = []
                for result in output.show(chunks):
                    explain(result, args.verbose)
        except KeyboardInterrupt:
            continue
        except (ValueError, FileNotFoundError) as error:
            say(f"error: {error}")
    return 0


def _typed_lines() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.buffer.readline()):
            return
        try:
            if text := line.decode(sys.stdin.encoding).strip():
                yield text
        except UnicodeDecodeError as error:
            say(f"error: that line was not sent, since it isn't {error.encoding}")


def _unquoted(path: str) -> str:
    """A terminal quotes or escapes the path of a file that is dragged in."""
    if not path:
        raise ValueError("/image needs a path or a URL")
    try:
        words = [] if Path(path).exists() else shlex.split(path)
    except (OSError, ValueError):
        words = []
    return words[0] if len(words) == 1 else path
