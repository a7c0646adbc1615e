"""Read a folder of PDFs as pictures, in several ways, and score each against its text layer."""

import mlx_rep  # isort: skip  (first, so that MLX gets the fast BLAS)

import argparse
import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import fmean

from mlx_vlm.sample_utils import make_logits_processors
from PIL import Image

from benchmarks.stored import STORE
from benchmarks.study.drawn import drawn_pages
from benchmarks.study.scoring import error
from benchmarks.study.shared_model import SharedModel
from mlx_rep.engine.request import Request
from mlx_rep.engine.tasks import Scheduler
from mlx_rep.inputs.documents import PageRanges, pages_of
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.models.model import Model
from mlx_rep.reading.page import PageReader, Remedies
from mlx_rep.settings import DEFAULT_READER

LIMIT = 5000
BASELINES = {"no penalty": 1.0, "1.1 over 64": 1.1}
# Each adds to the one before. The last is `read` as it is.
STEPS = {
    "proof": None,
    "read twice": Remedies(turn=False, fill_tables=False, mend=False),
    "sideways": Remedies(fill_tables=False, mend=False),
    "empty table": Remedies(mend=False),
    "missed ink": Remedies(),
}


def real_pages(folder: Path) -> Iterator[tuple[str, Image.Image, str]]:
    for path in sorted(folder.glob("*.pdf")):
        with closing(pages_of(path, PageRanges(None), Resolution(None), with_text=True)) as pages:
            for page in pages:
                name = path.stem + (f"-{page.number}" if page.number != 1 else "")
                yield name, page.picture, page.text_layer


def readings(vlm: mlx_rep.VLM, picture: Image.Image, ways: list[str]) -> Iterator[mlx_rep.Result]:
    """The store stands in for drafts, so they are off."""
    request = Request(Model(vlm.model, vlm.processor), mlx_rep.Settings("ocr", draft="off"))
    for way in ways:
        reader = PageReader(request, None, bool(STEPS.get(way)), STEPS.get(way) or Remedies())
        if way in BASELINES:
            penalty = make_logits_processors(None, BASELINES[way], 64)
            fields = {"max_tokens": LIMIT, "on_loop": "off", "draft": "off"}
            yield vlm.generate(reader.prompt, picture, logits_processors=penalty, **fields)
        else:
            scheduler = Scheduler(vlm.model, lambda page, r=reader: r.read(page, ""), rows=1)
            ((_, _, result),) = scheduler.run([picture])
            yield result


def summarise(rows: dict[str, dict[str, dict]], ways: list[str]) -> None:
    print("| Page | " + " | ".join(ways) + " |\n" + "|---" * (len(ways) + 1) + "|")
    for name, row in rows.items():
        marks = ("†" * (row[way]["end"] != "stop") + "?" * bool(row[way]["doubts"]) for way in ways)
        print(
            f"| {name} | "
            + " | ".join(f"{row[w]['error']:.3f}{m}" for w, m in zip(ways, marks))
            + " |"
        )
    means = (fmean(row[way]["error"] for row in rows.values()) for way in ways)
    print("| mean | " + " | ".join(f"{mean:.3f}" for mean in means) + " |")
    print("\n† didn't end by itself; ? has a doubt")
    for way in [way for way in ways if STEPS.get(way)]:
        bad = [bool(row[way]["doubts"]) for row in rows.values() if row[way]["error"] > 0.1]
        good = [bool(row[way]["doubts"]) for row in rows.values() if row[way]["error"] < 0.02]
        print(
            f"{way}: doubts on {sum(bad)} of {len(bad)} bad, {sum(good)} of {len(good)} good pages"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="without it, four pages that repeat")
    parser.add_argument("--model", default=DEFAULT_READER)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the pages to read")
    parser.add_argument(
        "--ways", nargs="+", default=[*BASELINES, *STEPS], choices=[*BASELINES, *STEPS]
    )
    args = parser.parse_args()

    loaded, store, rows = mlx_rep.load(args.model), STORE / Path(args.model).name, {}
    vlm = mlx_rep.VLM(SharedModel(loaded.model, store), loaded.processor)
    for name, picture, truth in real_pages(args.folder) if args.folder else drawn_pages():
        if args.only and name not in args.only:
            continue
        vlm.model.expect(vlm.processor.tokenizer.encode(" ".join(truth.split())))
        rows[name] = {
            way: {
                "error": error(result.text, truth),
                "end": result.finish_reason or result.error,
                "doubts": [doubt.message for doubt in result.doubts],
                "text": result.text,
            }
            for way, result in zip(args.ways, readings(vlm, picture, args.ways))
        }
        (store / f"{name}.json").write_text(json.dumps(rows[name], indent=1))
        print(name, *(f"{cell['error']:.3f}" for cell in rows[name].values()), flush=True)
    summarise(rows, args.ways)


main()
