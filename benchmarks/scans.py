"""Scans with known text: `read`, beside the model alone, RapidOCR alone and Tesseract.

The truth of NAME.tiff or NAME.jpg is NAME.txt. Each reading is saved, so a stopped run goes on.
"""

import mlx_rep  # isort: skip  (first, so that MLX gets the fast BLAS)

import argparse
import json
import re
import subprocess
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from statistics import fmean

from PIL import Image
from rapidocr import RapidOCR

from benchmarks.stored import STORE, with_stored_embeddings
from benchmarks.study.scoring import error, words
from benchmarks.timing import header, row
from mlx_rep.settings import DEFAULT_READER

WAYS = ("read", "model", "fast", "rapidocr", "tesseract")
reader = cache(lambda: with_stored_embeddings(DEFAULT_READER))


def unbroken(text: str) -> str:
    return re.sub(r"(?<=[^\W\d])-\s*\n\s*(?=[^\W\d])", "", text)


def reading(path: Path, way: str, degrees: float) -> dict:
    """A result as a dict, or for a peer just its text."""
    if way == "tesseract":
        command = ["tesseract", str(path), "-"]
        return {"said": subprocess.run(command, capture_output=True, text=True, check=True).stdout}
    picture = mlx_rep.load_image(path)
    if way == "rapidocr":
        return {"said": "\n".join(RapidOCR(params={"Global.log_level": "error"})(picture).txts)}
    picture = picture.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    options = {"model": {"text_layer": "off"}, "fast": {"effort": "fast"}}.get(way, {})
    (page,) = reader().read(picture, **options).pages
    return page.to_dict() | {"said": "\n".join(f"{e.marker} {e.text}" for e in page.elements)}


def saved(path: Path, way: str, degrees: float) -> dict:
    file = STORE / "scans" / f"{path.name}-{way}-{degrees:g}.json"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(reading(path, way, degrees)))
    return json.loads(file.read_text())


def judged(page: dict, truth: str) -> Iterator[tuple[bool, bool]]:
    """For each word of a reading: whether the truth lacks it, and whether it lies in a doubt."""
    text = re.sub(r"</?[a-z_0-9]+>", lambda tag: " " * len(tag[0]), page["text"])
    spans = [(doubt["start"], doubt["end"]) for doubt in page["doubts"]]
    found = [
        (any(start < piece.end() and piece.start() < end for start, end in spans), word)
        for piece in re.finditer(r"\S+", text)
        for word in words(piece[0]).elements()
    ]
    left = words(truth)
    for is_doubted, word in sorted(found):  # Of like words, any surplus is a doubted one.
        left[word] -= 1
        yield left[word] < 0, is_doubted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--ways", nargs="+", default=WAYS, choices=WAYS)
    parser.add_argument("--turn", type=float, default=0, metavar="DEGREES")
    args = parser.parse_args()
    header("Word error", ["Set", *args.ways, "Wrong words doubted", "Right ones", "Tokens a pass"])
    for name, group in groupby(args.paths, key=lambda path: path.stem.partition("-")[0]):
        truths = {path: unbroken(path.with_suffix(".txt").read_text("utf-8")) for path in group}
        errors = [
            fmean(error(unbroken(saved(p, way, args.turn)["said"]), t) for p, t in truths.items())
            for way in args.ways
        ]
        pages = [saved(path, "read", args.turn) for path in truths if "read" in args.ways]
        marks = [
            mark for page, truth in zip(pages, truths.values()) for mark in judged(page, truth)
        ]
        wrong, right = ([d for is_wrong, d in marks if is_wrong == kind] for kind in (True, False))
        tokens, passes = (sum(p[key] for p in pages) for key in ("generation_tokens", "passes"))
        shares = (f"{sum(own)} of {len(own)}" for own in (wrong, right))
        row(name, *(f"{e:.4f}" for e in errors), *shares, f"{tokens / max(passes, 1):.1f}")


if __name__ == "__main__":
    main()
