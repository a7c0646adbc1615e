"""Eight captions by SmolVLM-256M, one at a time and together, beside mlx-vlm's `batch_generate`."""

import mlx_rep  # isort: skip  (first, so that MLX gets the fast BLAS)

import time

import mlx.core as mx
import mlx_vlm
from PIL import Image, ImageOps

from benchmarks.stored import with_stored_embeddings
from benchmarks.timing import SIGN_FILE, header, machine, row
from mlx_rep.engine.guarded import ask
from mlx_rep.engine.request import Request
from mlx_rep.engine.tasks import run_each
from mlx_rep.models.model import Model

MODEL, QUESTION = "HuggingFaceTB/SmolVLM-256M-Instruct", "Describe this image in detail."
TINTS = "red", "green", "blue", "orange", "purple", "brown", "teal", "black"
SIGN = Image.open(SIGN_FILE).convert("L")
PICTURES = [ImageOps.colorize(SIGN, tint, "white") for tint in TINTS]
EVEN = [(QUESTION, picture, 150) for picture in PICTURES]
UNEVEN = [(QUESTION + " Be thorough." * 5 * n, p, 80 + 20 * n) for n, p in enumerate(PICTURES)]


def ours(vlm: mlx_rep.VLM, jobs: list[tuple], rows: int) -> tuple[float, float, list[str]]:
    """Seconds of decoding, peak GB and the texts."""
    model = Model(vlm.model, vlm.processor)

    def task(job: tuple):
        prompt, picture, length = job
        settings = mlx_rep.Settings(max_image_size=512, min_tokens=length, max_tokens=length)
        yield (answer := ask(Request(model, settings), prompt, picture))
        return answer.result()

    mx.reset_peak_memory()
    start = time.perf_counter()
    results = {number: result for number, _, result in run_each(vlm.model, task, jobs, rows)}
    seconds = time.perf_counter() - start - sum(r.prompt_seconds for r in results.values())
    return seconds, mx.get_peak_memory() / 1e9, [results[n].text for n in range(len(jobs))]


def theirs() -> tuple[float, float]:
    """It has no `min_tokens`, so its rate is scaled to as many tokens."""
    vlm = mlx_rep.load(MODEL)
    vlm.processor.image_processor.size["longest_edge"] = 512
    mx.reset_peak_memory()
    given = {"images": PICTURES, "prompts": [QUESTION] * len(PICTURES), "max_tokens": 150}
    stats = mlx_vlm.batch_generate(vlm.model, vlm.processor, **given).stats
    return 150 * len(PICTURES) / stats.generation_tps, mx.get_peak_memory() / 1e9


def main() -> None:
    print(machine())
    vlm = with_stored_embeddings(MODEL)
    ours(vlm, [(prompt, picture, 2) for prompt, picture, _ in EVEN + UNEVEN], 8)
    header("Decoding", ["Rows", "Batch", "Seconds", "Times faster", "Peak, GB", "Same text"])
    for name, jobs, sizes in [("equal", EVEN, (1, 4, 8)), ("unequal", UNEVEN, (1, 8))]:
        for size in sizes:
            seconds, peak, texts = ours(vlm, jobs, size)
            if size == 1:
                alone, expected = seconds, texts
            same = f"{sum(a == b for a, b in zip(texts, expected))} of {len(jobs)}"
            row(name, size, f"{seconds:.1f}", f"{alone / seconds:.2f}", f"{peak:.2f}", same)
    del vlm
    seconds, peak = theirs()
    row("equal, mlx-vlm", 8, f"{seconds:.1f}", "", f"{peak:.2f}", "")


if __name__ == "__main__":
    main()
