"""Decoding with drafts, as ratios to `draft="off"`. PDFs that are named are read as pages too."""

import mlx_rep  # isort: skip  (first, so that MLX gets the fast BLAS)

import sys
from collections.abc import Callable
from functools import partial

from benchmarks.stored import with_stored_embeddings
from benchmarks.timing import header, machine, row
from mlx_rep.engine.guarded import GuardedAnswer, drain
from mlx_rep.engine.request import Request
from mlx_rep.inputs.documents import one_page
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.models.model import Model
from mlx_rep.models.preparing import from_arrays
from mlx_rep.reading.recognise.dialects.doctags import DIALECT
from mlx_rep.settings import DEFAULT_READER

MODELS = "HuggingFaceTB/SmolVLM-256M-Instruct", DEFAULT_READER
LINE, STORY = "The gate to the north field is shut.\n", "The lighthouse keeper woke before dawn and"
TOKENS, SEEDS = 150, 5


def go_on(vlm: mlx_rep.VLM, text: str, predicted: str | None = None, **fields) -> mlx_rep.Result:
    """Continue a bare text, with no template, which any model can do."""
    model = Model(vlm.model, vlm.processor)
    settings = mlx_rep.Settings(
        "ocr", max_tokens=TOKENS, min_tokens=TOKENS, on_loop="off", **fields
    )
    source = from_arrays(vlm.model, model.token_classes.encode(text), {})
    return drain(GuardedAnswer(Request(model, settings, predicted=predicted), [], source).chunks())


def report(name: str, plain: list[mlx_rep.Result], drafted: list[mlx_rep.Result]) -> None:
    before, after = (sum(r.generation_seconds for r in results) for results in (plain, drafted))
    tokens, passes = sum(len(r.tokens) for r in drafted), sum(r.passes for r in drafted)
    is_same = [r.tokens for r in plain] == [r.tokens for r in drafted]
    row(name, tokens, f"{tokens / passes:.2f}", f"{before / after:.2f}", is_same)


def texts(answer: Callable[..., mlx_rep.Result]) -> None:
    answer(LINE * 6)  # Builds the kernels.
    report("a repeating line", [answer(LINE * 6, draft="off")], [answer(LINE * 6)])
    plain, drafted, helped = [], [], []
    for seed in range(SEEDS):
        story = partial(answer, STORY, temperature=1.0, seed=seed)
        plain.append(story(draft="off"))
        drafted.append(story())
        helped.append(story(predicted=plain[-1].text))
    report("sampled prose", plain, drafted)
    report("its own answer as `predicted`", plain, helped)


def pages(vlm: mlx_rep.VLM, paths: list[str]) -> None:
    plain, drafted, helped = [], [], []
    for page in (one_page(path, 1, Resolution(None), with_text=True) for path in paths):
        read = partial(vlm.generate, DIALECT.prompt, page.picture, preset="ocr")
        plain.append(read(draft="off"))
        drafted.append(read())
        helped.append(read(predicted=page.text_layer))
    report(f"{len(paths)} pages", plain, drafted)
    report("the same with their text layers", plain, helped)


if __name__ == "__main__":
    print(machine())
    for name in MODELS:
        header(name, ["Text", "Tokens", "Tokens a pass", "Times faster", "Same tokens"])
        texts(partial(go_on, vlm := with_stored_embeddings(name)))
    if sys.argv[1:]:
        pages(vlm, sys.argv[1:])
