"""One question and its answer."""

from __future__ import annotations

import sys
from argparse import Namespace

from PIL import Image

from mlx_rep.cli.reports import write_report
from mlx_rep.cli.terminal import Output, explain
from mlx_rep.engine.guarded import GuardedAnswer
from mlx_rep.engine.request import Request
from mlx_rep.inputs.images import load_image
from mlx_rep.inputs.prompts import to_messages
from mlx_rep.inputs.videos import load_video
from mlx_rep.models.lazy import LazyModel
from mlx_rep.models.templating import render
from mlx_rep.reading.fields import checked
from mlx_rep.settings import Settings


def read_images(names: list[str] | None) -> list[Image.Image]:
    def read(name: str) -> Image.Image:
        if name != "-":
            return load_image(name)
        try:
            return load_image(sys.stdin.buffer.read())
        except ValueError as error:
            raise ValueError(f"stdin: {error}") from error

    return [read(name) for name in names or ()]


def run(args: Namespace, settings: Settings, model: LazyModel, output: Output) -> int:
    images = read_images(args.image)
    videos = [load_video(name) for name in args.video or ()]
    # What can fail comes before the model loads.
    messages = to_messages(args.prompt, images, settings, videos)
    loaded = model.get()
    if args.show_prompt:
        output.write(render(loaded.network, loaded.processor, messages, settings) + "\n")
        return 0

    answer = GuardedAnswer(Request(loaded, settings, predicted=args.predicted).alone(), messages)
    chunks = checked(answer.chunks(output.waiting), images, settings)
    for result in (c.result for c in chunks if c.result) if args.json else output.show(chunks):
        if args.json:
            output.write_json(result.to_dict())
        explain(result, args.verbose)
        if args.report:
            write_report(result, args.report, args.overwrite)
    return 1 if settings.json_schema and result.finish_reason != "stop" else 0
