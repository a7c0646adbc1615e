"""What drafts would gain or lose at a device's price, in a simulation over real answers.

It takes results files, and replays each line's text through the drafter. No model runs.
"""

import mlx_rep  # isort: skip  (first, so that MLX gets the fast BLAS)

import sys
from pathlib import Path

from benchmarks.timing import header, row
from mlx_rep.engine.drafter import CPU_PRICE, GPU_PRICE, Drafter, Price
from mlx_rep.inputs.documents import one_page
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.models.encoding import common_length
from mlx_rep.models.model import Model
from mlx_rep.models.preparing import ModelInput
from mlx_rep.runs.page_index import PageIndex
from mlx_rep.settings import DEFAULT_READER

LONGEST_DRAFT = 31
# What the drafter believes, and what a pass then costs.
DEVICES = {
    "Metal, 0.5 a guess": (GPU_PRICE, Price(0, 0.5)),
    "Metal, 0.4 a guess": (GPU_PRICE, Price(0, 0.4)),
    "Metal, 0.5 a guess, drafting as for a CPU": (CPU_PRICE, Price(0, 0.5)),
}


def speed_up(drafter: Drafter, tokens: list[int], believed: Price, true: Price) -> float:
    """Against one token a pass."""
    cost = 0.0
    at = 0
    while at < len(tokens):
        draft = drafter.draft(LONGEST_DRAFT, believed, after=tokens[at])
        cost += 1 + (true.opening + true.each * len(draft) if draft else 0)
        taken = 1 + common_length(draft, tokens[at + 1 :])
        for token in tokens[at : at + taken]:
            drafter.learn(token)
        at += taken
    return len(tokens) / cost


def main(paths: list[str]) -> None:
    vlm = mlx_rep.load(DEFAULT_READER)
    classes = Model(vlm.model, vlm.processor).token_classes
    prompt = ModelInput([0], {}, frozenset(), [False])
    lines = [line for path in paths for line in PageIndex.read(Path(path)) if line["text"]]
    layers = [one_page(n["source"], n["page"], Resolution(None), True).text_layer for n in lines]
    header(f"{len(lines)} answers", ["Price", "Text layer", "Worst", "Mean", "Best"])
    for name, prices in DEVICES.items():
        for hints in ([None] * len(lines), layers):
            gains = [
                speed_up(Drafter(prompt, classes, hint), classes.encode(line["text"]), *prices)
                for line, hint in zip(lines, hints)
            ]
            figures = min(gains), sum(gains) / len(gains), max(gains)
            row(name, "yes" if hints is layers else "no", *(f"{gain:.3f}" for gain in figures))


if __name__ == "__main__":
    main(sys.argv[1:])
