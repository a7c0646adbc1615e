"""Read a folder of one-page PDFs in several ways, and score each reading.

The truth is the page's text layer, and for tables a NAME.json beside NAME.pdf. Each batch is
saved as it is read, so a stopped run goes on where it was.
"""

import mlx_rep  # isort: skip  (first, so that MLX gets the fast BLAS)

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from PIL import Image

from benchmarks.stored import STORE, with_stored_embeddings
from benchmarks.study.drawn import drawn_pages
from benchmarks.study.scoring import cell_score, error, whole_lines
from benchmarks.timing import header, row
from mlx_rep.inputs.documents import one_page
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.settings import DEFAULT_READER

LIMIT, BATCH = 5000, 8
WAYS = ("plain", "penalty", "picture", "second", "check", "use", "auto", "fast")
RIGHT, WRONG = 0.02, 0.1  # Word errors.


class Case(NamedTuple):
    name: str
    given: Path | Image.Image
    truth: str
    tables: list | None = None


def real_pages(folder: Path) -> Iterator[Case]:
    for path in sorted(folder.glob("*.pdf")):
        known = path.with_suffix(".json")
        tables = json.loads(known.read_text("utf-8")) if known.exists() else None
        yield Case(path.stem, path, one_page(path, 1, Resolution(None), True).text_layer, tables)


def read(
    vlm: mlx_rep.VLM, cases: list[Case], way: str, second: mlx_rep.VLM | None
) -> list[mlx_rep.Result]:
    if way in ("check", "use"):
        return vlm.read([case.given for case in cases], text_layer=way, effort="full").pages
    if way in ("auto", "fast"):
        return vlm.read([case.given for case in cases], effort=way).pages
    pictures = [one_page(case.given, None, Resolution(None)).picture for case in cases]
    if way in ("plain", "penalty"):  # As mlx-vlm would, with no penalty or with its best.
        penalty = {"repetition_penalty": 1.1, "exempt": "none"} if way == "penalty" else {}
        return vlm.read(
            pictures, check_page=False, on_loop="off", max_tokens=LIMIT, **penalty
        ).pages
    return vlm.read(
        pictures, text_layer="off", second_model=second if way == "second" else None
    ).pages


def scored(saved: dict, case: Case) -> dict:
    """A saved reading with its scores."""
    page = saved["result"]
    text = "\n".join(f"{element['marker']} {element['text']}" for element in page["elements"] or ())
    return saved | {
        "error": error(text, case.truth),
        "lines": whole_lines(text, case.truth),
        "cells": case.tables and cell_score(page["markdown"] or "", case.tables),
    }


def summarise(rows: dict[str, dict[str, dict]], ways: list[str]) -> None:
    header("Word error. † didn't end by itself; ? has a doubt", ["Page", *ways])
    for name, found in rows.items():
        row(name, *(f"{found[way]['error']:.3f}{_marks(found[way]['result'])}" for way in ways))
    header(
        "In all",
        ["Way", "Mean error", "Whole lines", "Cell score", "Tokens a pass", "Seconds", "Doubted"],
    )
    for way in ways:
        readings = [found[way] for found in rows.values()]
        cells = [reading["cells"] for reading in readings if reading["cells"] is not None]
        lines = [is_whole for reading in readings for is_whole in reading["lines"]]
        tokens = sum(reading["result"]["generation_tokens"] for reading in readings)
        passes = sum(reading["result"]["passes"] for reading in readings)
        right = [bool(r["result"]["doubts"]) for r in readings if r["error"] < RIGHT]
        wrong = [bool(r["result"]["doubts"]) for r in readings if r["error"] > WRONG]
        row(
            way,
            f"{fmean(reading['error'] for reading in readings):.4f}",
            f"{sum(lines)} of {len(lines)}",
            f"{fmean(cells):.3f}" if cells else "",
            f"{tokens / max(passes, 1):.1f}",
            f"{sum(reading['seconds'] for reading in readings):.0f}",
            f"{sum(right)} of {len(right)} right, {sum(wrong)} of {len(wrong)} wrong",
        )


def _marks(result: dict) -> str:
    return "†" * (result["finish_reason"] != "stop") + "?" * bool(result["doubts"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="without it, pages that are drawn")
    parser.add_argument("--model", default=DEFAULT_READER)
    parser.add_argument("--second-model", help="for the way that is called second")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the pages to read")
    parser.add_argument("--ways", nargs="+", default=["plain", "picture", "use"], choices=WAYS)
    parser.add_argument("--again", action="store_true", help="ignore the saved readings")
    args = parser.parse_args()

    vlm = with_stored_embeddings(args.model)
    second = args.second_model and mlx_rep.load(args.second_model)
    cases = real_pages(args.folder) if args.folder else (Case(*page) for page in drawn_pages())
    cases = [case for case in cases if not args.only or case.name in args.only]

    def file(case: Case, way: str) -> Path:
        return STORE / Path(args.model).name / f"{case.name}-{way}.json"

    for way in args.ways:
        wanted = [case for case in cases if args.again or not file(case, way).exists()]
        for start in range(0, len(wanted), BATCH):
            some = wanted[start : start + BATCH]
            began = time.perf_counter()
            pages = read(vlm, some, way, second)
            seconds = (time.perf_counter() - began) / len(some)
            for case, page in zip(some, pages):
                file(case, way).write_text(
                    json.dumps({"seconds": seconds, "result": page.to_dict()})
                )
    rows = {
        case.name: {way: scored(json.loads(file(case, way).read_text()), case) for way in args.ways}
        for case in cases
    }
    summarise(rows, args.ways)


main()
