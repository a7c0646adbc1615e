"""Read pages with known text under many settings, and print the tables of docs/study.md.

Everything that the models compute is kept in .cache/study, so a second run goes on from where the
first was stopped. Parts can run side by side.
"""

import argparse
import json
from statistics import mean
from unittest.mock import patch

from tqdm import tqdm

from benchmarks.study.pages import Page, pages, scenes
from benchmarks.study.runs import FOLDER, run
from benchmarks.study.scoring import error, numbers, numbers_read
from benchmarks.timing import header, machine, row
from mlx_rep.guards.guard import MAX_REWINDS

BASE = "mlx-vlm, no penalty"
CLEAN = 0.02  # The most error that a clean reading has.
BARE = {"repetition_penalty": 1.0, "on_loop": "off"}
THEIRS = {BASE: {}} | {
    f"mlx-vlm, {penalty}, window {window}": {
        "repetition_penalty": penalty,
        "repetition_context_size": window,
    }
    for penalty in (1.05, 1.1, 1.3)
    for window in (20, 64)
}
LAYERS = {
    "1.1, image mask alone": {"exempt": "media", "on_loop": "off"},
    "1.1, all masks": {"on_loop": "off"},
    "1.3, all masks": {"repetition_penalty": 1.3, "on_loop": "off"},
    "DRY 0.8 alone": BARE | {"dry_multiplier": 0.8},
    "n-grams 30 in 90 alone": BARE | {"no_repeat_ngram_size": 30, "no_repeat_ngram_window": 90},
}
GUARDS = {"stop alone": BARE | {"on_loop": "stop"}, "rewind alone: `ocr`": {"preset": "ocr"}}
DEFAULTS: dict[str, dict] = {"1.1, all masks, rewind: defaults": {}}
CANDIDATES = {
    "1.05, all masks, rewind": {"repetition_penalty": 1.05},
    "DRY 0.8, rewind": {"preset": "ocr", "dry_multiplier": 0.8},
}
PROSE = {
    "1.1, all masks, stop: `caption`": {"preset": "caption"},
    "1.1, all masks, DRY 0.8, stop": {"preset": "caption", "dry_multiplier": 0.8},
    "`creative`, seed 0": {"preset": "creative", "seed": 0},
}
OURS = LAYERS | GUARDS | DEFAULTS | CANDIDATES | PROSE
FINALISTS = [BASE, "mlx-vlm, 1.1, window 64", *GUARDS]
LARGE = [
    "tune-contents-scanned",
    *(f"report-{kind}" for kind in ("form", "table", "verse", "sparse", "blank")),
]


def read(part: str, chosen: list[Page], size: int, names: list[str]) -> dict[str, list[dict]]:
    """Each setting's readings, in the order of `chosen`. They are saved for people to look at."""
    readings: dict[str, list[dict]] = {name: [] for name in names}
    for page in tqdm(chosen, desc=part):
        for name in names:
            loop, fields = ("mlx-vlm", THEIRS[name]) if name in THEIRS else ("mlx_rep", OURS[name])
            readings[name].append({"page": page.name, **run(page, size, loop, fields)})
        (FOLDER / f"{part}.json").write_text(json.dumps(readings, indent=1))
    return readings


def score(part: str, chosen: list[Page], size: int, names: list[str]) -> None:
    readings = read(part, chosen, size, names)
    base = readings[BASE]
    clean = [i for i, page in enumerate(chosen) if error(base[i]["text"], page.text) <= CLEAN]
    ended = [i for i, reading in enumerate(base) if reading["end"] != "length"]
    total = sum(len(numbers(page.text)) for page in chosen)
    columns = ["Runaways", "Error", f"Numbers, of {total}", f"Clean changed, of {len(clean)}"]
    header(
        f"{part}: {len(chosen)} pages at {size} px",
        ["Setting", *columns, f"Ended changed, of {len(ended)}", "Tokens"],
    )
    for name, own in readings.items():
        pairs = [(reading["text"], page.text) for reading, page in zip(own, chosen)]
        row(
            name,
            sum(reading["end"] == "length" for reading in own),
            f"{mean(error(*pair) for pair in pairs):.3f}",
            sum(numbers_read(*pair) for pair in pairs),
            *(sum(own[i]["text"] != base[i]["text"] for i in group) for group in (clean, ended)),
            f"{sum(reading['spent'] for reading in own):,}",
        )


def tables() -> None:
    chosen = [page for page in pages() if "table" in page.name]
    readings = read("tables", chosen, 1024, [BASE, "mlx-vlm, 1.3, window 64", "1.3, all masks"])
    header("tables", ["Setting", f"Tables with the numbers of no penalty, of {len(chosen)}"])
    for name, own in readings.items():
        row(
            name, sum(numbers(a["text"]) == numbers(b["text"]) for a, b in zip(own, readings[BASE]))
        )


def descriptions() -> None:
    readings = read("descriptions", scenes(), 512, [BASE, *DEFAULTS, *PROSE])
    header(
        "descriptions: 8 pictures at 512 px",
        ["Setting", "Runaways", "Stopped", "Rewinds", "Tokens"],
    )
    for name, own in readings.items():
        ends = [reading["end"] for reading in own]
        row(
            name,
            ends.count("length"),
            ends.count("loop"),
            *(f"{sum(r[key] for r in own):,}" for key in ("rewinds", "spent")),
        )


def limits() -> None:
    """How many rewinds of words are worth making. The limit is no setting, so it is patched."""
    errors: dict[int, list[float]] = {limit: [] for limit in range(4)}
    for page in tqdm(half("tune"), desc="limits"):
        for limit, own in errors.items():
            with patch.dict(MAX_REWINDS, words=limit):
                own.append(error(run(page, 1024, "mlx_rep", {"preset": "ocr"})["text"], page.text))
    header("limits: `ocr` on the tuning half", ["Rewinds of words", "Error"])
    for limit, own in errors.items():
        row(limit, f"{mean(own):.3f}")


def half(name: str) -> list[Page]:
    return pages((name,))


PARTS = {
    "tune": lambda: score("tune", half("tune"), 1024, [*THEIRS, *GUARDS, *DEFAULTS, *CANDIDATES]),
    "report": lambda: score("report", half("report"), 1024, [*THEIRS, *LAYERS, *GUARDS, *DEFAULTS]),
    "unseen": lambda: score("unseen", half("unseen"), 1024, FINALISTS),
    "large": lambda: score("large", [p for p in pages() if p.name in LARGE], 2048, FINALISTS),
    "limits": limits,
    "tables": tables,
    "descriptions": descriptions,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.study", description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="default: all")
    parts = parser.parse_args().part or PARTS
    print(machine())
    for part in parts:
        PARTS[part]()


if __name__ == "__main__":
    main()
