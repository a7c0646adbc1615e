"""`extract` beside `generate` with the same schema, on files with their fields in NAME.json.

A field that is called date or total has that type. A text is right if it has the true one's
letters and digits and no others, and a seller if it has them among others, such as its legal form.
"""

import mlx_rep  # isort: skip  (first, so that MLX gets the fast BLAS)

import argparse
import json
import re
import time
from collections import Counter
from pathlib import Path

from benchmarks.timing import header, row
from mlx_rep.cli.check import machine
from mlx_rep.extraction.values import Conventions
from mlx_rep.extraction.wanted import schema_text
from mlx_rep.inputs.documents import one_page
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.reading.text import comparable

TYPES = {"date": "date", "total": "number"}
ABSENT = "passport number, ship name, expiry date:date"


def by_extract(vlm: mlx_rep.VLM, path: Path, fields: str) -> tuple[dict, set[str]]:
    """The values, and the names of the doubted ones."""
    found = vlm.extract(path, fields)
    return found.data, {doubt.message.partition(":")[0] for doubt in found.doubts}


def by_generate(vlm: mlx_rep.VLM, path: Path, fields: str) -> tuple[dict, set[str]]:
    picture = one_page(path, 1 if path.suffix == ".pdf" else None, Resolution(None)).picture
    result = vlm.generate("Extract the fields.", picture, json_schema=schema_text(fields))
    data = json.loads(result.answer)
    doubted = " ".join(result.text[doubt.start : doubt.end] for doubt in result.doubts)
    return data, {name for name, value in data.items() if str(value) in doubted}


def is_right(name: str, value: object, truth: str) -> bool:
    if name == "total":
        return value == float(re.sub(r"[^\d.]", "", truth))
    if name == "date":
        return value is not None and value in Conventions("").date(truth)[:1]
    ours, theirs = comparable(str(value)), comparable(truth)
    return theirs in ours if name == "seller" else theirs == ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-500M-Instruct")
    parser.add_argument("--rename", nargs="*", default=[], metavar="NAME=OTHER")
    parser.add_argument("--ways", nargs="+", default=["extract", "generate", "absent"])
    args = parser.parse_args()
    renamed = dict(pair.split("=") for pair in args.rename)
    vlm = mlx_rep.load(args.model)
    print(machine())
    header("Fields", ["By", "Right", "Right, doubted", "Wrong, doubted", "Wrong", "Seconds"])
    for way in args.ways:
        counts = Counter[tuple[bool, bool]]()
        began = time.perf_counter()
        for path in args.paths:
            if way == "absent":
                data, doubted = by_extract(vlm, path, ABSENT)
                counts.update((value is None, name in doubted) for name, value in data.items())
                continue
            truth = json.loads(path.with_suffix(".json").read_text("utf-8"))
            names = {name: renamed.get(name, name) for name in truth}
            fields = ", ".join(f"{names[name]}:{TYPES.get(name, 'text')}" for name in truth)
            data, doubted = (by_extract if way == "extract" else by_generate)(vlm, path, fields)
            for name, asked in names.items():
                counts[is_right(name, data[asked], str(truth[name])), asked in doubted] += 1
        kinds = (True, False), (True, True), (False, True), (False, False)
        row(way, *(counts[kind] for kind in kinds), f"{time.perf_counter() - began:.0f}")


if __name__ == "__main__":
    main()
