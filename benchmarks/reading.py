"""One-page PDFs through `read`, beside mlx-vlm's `generate` with the same BLAS and dtype.

Both sides take the pictures' embeddings from disk, so the time to encode one is added to each.
"""

import mlx_rep  # isort: skip  (first, so that MLX gets the fast BLAS)

import sys
import time

import mlx_vlm

from benchmarks.stored import with_stored_embeddings
from benchmarks.timing import header, machine, row
from mlx_rep.inputs.documents import one_page
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.inputs.prompts import to_messages
from mlx_rep.models.encoding import encode
from mlx_rep.models.model import Model
from mlx_rep.reading.dialects import DOCTAGS
from mlx_rep.settings import DEFAULT_READER


def encoding_time(path: str) -> float:
    vlm, settings = mlx_rep.load(DEFAULT_READER), mlx_rep.Settings()
    messages = to_messages(DOCTAGS.prompt, one_page(path, 1, Resolution(None)).picture, settings)
    source, start = Model(vlm.model, vlm.processor).prepare(messages, settings), time.perf_counter()
    encode(vlm.model, source)
    return time.perf_counter() - start


def ours(vlm: mlx_rep.VLM, paths: list[str], **options) -> tuple[float, float]:
    """Seconds in all, and without the prompts. The second includes the check and the Markdown."""
    start = time.perf_counter()
    pages = vlm.read(paths, **options).pages
    seconds = time.perf_counter() - start
    return seconds, seconds - sum(page.prompt_seconds for page in pages)


def theirs(vlm: mlx_rep.VLM, path: str) -> tuple[float, float]:
    prompt = mlx_vlm.apply_chat_template(
        vlm.processor, vlm.model.config, DOCTAGS.prompt, num_images=1
    )
    start = time.perf_counter()
    picture = one_page(path, 1, Resolution(None)).picture
    result = mlx_vlm.generate(vlm.model, vlm.processor, prompt, [picture], max_tokens=5000)
    return time.perf_counter() - start, result.generation_tokens / result.generation_tps


def main(paths: list[str]) -> None:
    print(machine())
    encoding, vlm = encoding_time(paths[0]), with_stored_embeddings(DEFAULT_READER)
    DOCTAGS.to_markdown("Imports docling-core.")
    header(f"Encoding a page takes {encoding:.0f} s", ["Pages", "By", "Whole, s", "Decoding, s"])

    def report(count: int, name: str, whole: float, decoding: float) -> None:
        row(count, name, f"{whole + count * encoding:.1f}", f"{decoding:.1f}")

    report(1, "`read`", *ours(vlm, paths[:1]))
    report(1, "`read` with no check", *ours(vlm, paths[:1], check_page=False))
    report(1, "mlx-vlm", *(first := theirs(vlm, paths[0])))
    report(len(paths), "`read`", *ours(vlm, paths))
    rest = [theirs(vlm, path) for path in paths[1:]]
    report(len(paths), "mlx-vlm", *map(sum, zip(first, *rest)))


if __name__ == "__main__":
    main(sys.argv[1:])
