"""Sets of PDFs at each effort, beside mlx-vlm: seconds, work and error.

Each way runs in a process of its own, and its time includes loading. The truth is the text layer,
and a NAME.json beside NAME.pdf if it has tables or headings.
"""

import mlx_rep  # isort: skip  (first, so that MLX gets the fast BLAS)

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean

import mlx_vlm
from mlx_vlm.models.idefics3.vision import VisionModel

from benchmarks.study.scoring import cell_score, error, heading_score
from benchmarks.timing import header, row
from mlx_rep.cli.check import machine
from mlx_rep.inputs.documents import PageRanges, one_page, pages_of
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.reading.recognise import dialects
from mlx_rep.settings import DEFAULT_READER

WAYS = ("fast", "auto", "full", "mlx-vlm")
LIMIT = 5000


def count_tiles() -> list[int]:
    """A list that gets the count of tiles in each call of granite-docling's vision tower."""
    counts: list[int] = []
    plain = VisionModel.__call__

    def counted(tower: VisionModel, tiles: object, *more: object, **options: object) -> object:
        counts.append(len(tiles))
        return plain(tower, tiles, *more, **options)

    VisionModel.__call__ = counted
    return counts


def by_mlx_vlm(paths: list[str], every: int) -> list[mlx_rep.Result]:
    vlm = mlx_rep.load(DEFAULT_READER)
    question = dialects.doctags.DIALECT.prompt
    prompt = mlx_vlm.apply_chat_template(vlm.processor, vlm.model.config, question, num_images=1)
    pages = []
    for path, number in sampled(paths, every):
        picture = one_page(path, number, Resolution(None)).picture
        said = mlx_vlm.generate(vlm.model, vlm.processor, prompt, [picture], max_tokens=LIMIT)
        counts = {"generation_tokens": said.generation_tokens, "passes": said.generation_tokens}
        elements = dialects.parse(said.text)
        pages.append(mlx_rep.Result(source=path, page=number, elements=elements, **counts))
    return pages


def sampled(paths: list[str], every: int) -> list[tuple[str, int]]:
    """The middle page of each run of so many."""
    small = Resolution(None, 16)
    pages = [(path, p.number) for path in paths for p in pages_of(path, PageRanges(None), small)]
    return pages[every // 2 :: every]


def work(way: str, paths: list[str], every: int) -> dict:
    """Read the files one way, in this process."""
    tiles = count_tiles()
    if way == "mlx-vlm":
        pages = by_mlx_vlm(paths, every)
    elif way == "full" and every > 1:
        vlm = mlx_rep.load(DEFAULT_READER)
        pages = [
            vlm.read(path, pages=[n], effort=way).pages[0] for path, n in sampled(paths, every)
        ]
    else:
        pages = mlx_rep.read(paths, effort=way).pages
    files = {path: [page for page in pages if page.source == path] for path in paths}
    return {
        "work": [sum(tiles), sum(p.passes for p in pages), sum(p.generation_tokens for p in pages)],
        "texts": [
            [p.source, p.page, "\n".join(f"{e.marker} {e.text}" for e in p.elements), p.read_by]
            for p in pages
        ],
        "doubted": [bool(page.doubts) for page in pages],
        "markdown": {path: mlx_rep.Document(own).markdown for path, own in files.items()},
    }


def scores(found: dict, layers: dict[tuple[str, int], str]) -> list[str]:
    """The word error, the cell score and the share of headings that stand right."""
    errors = [error(text, layers[path, number]) for path, number, text, _ in found["texts"]]
    cells = []
    headings = []
    for path, markdown in found["markdown"].items() if len(errors) == len(layers) else ():
        known = Path(path).with_suffix(".json")
        truth = json.loads(known.read_text("utf-8")) if known.exists() else None
        if isinstance(truth, list):
            cells.append(cell_score(markdown, truth))
        elif truth:
            headings += heading_score(markdown, truth["headings"])
    return [f"{fmean(values):.3f}" if values else "" for values in (errors, cells, headings)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--ways", nargs="+", default=WAYS, choices=WAYS)
    parser.add_argument("--every", type=int, default=1, help="full and mlx-vlm read one page in N")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="for each way's readings")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.inside:
        print(json.dumps(work(args.inside, args.paths, args.every)))
        return
    small = Resolution(None, 16)
    pages = (page for path in args.paths for page in pages_of(path, PageRanges(None), small, True))
    layers = {(page.source, page.number): page.text_layer for page in pages}
    print(machine())
    columns = ["Pages", "With a model", "Doubted", "Seconds a page", "Tiles", "Passes", "Tokens"]
    header("Effort", ["Way", *columns, "Error", "Cells", "Headings"])
    for way in args.ways:
        began = time.perf_counter()
        command = [sys.executable, "-m", "benchmarks.effort", *sys.argv[1:], "--inside", way]
        found = json.loads(subprocess.check_output(command))
        count = len(found["texts"])
        seconds = (time.perf_counter() - began) / count
        asked = sum(read_by != "words" for *_, read_by in found["texts"])
        counts = count, asked, sum(found["doubted"])
        row(way, *counts, f"{seconds:.2f}", *found["work"], *scores(found, layers))
        if args.save:
            args.save.mkdir(parents=True, exist_ok=True)
            (args.save / f"{way}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main()
