"""One-page PDFs through `read`, beside mlx-vlm's `generate` with the same BLAS and dtype.

Nothing is taken from disk. The first PDF is also read alone, and by `--torch PYTHON` if that is
given: an interpreter that has PyTorch and transformers.
"""

import mlx_rep  # isort: skip  (first, so that MLX gets the fast BLAS)

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import mlx.core as mx
import mlx_vlm
import numpy as np
from rapidfuzz.distance import Levenshtein

from benchmarks.timing import header, row
from mlx_rep.cli.check import machine
from mlx_rep.inputs.documents import one_page
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.inputs.prompts import to_messages
from mlx_rep.models.encoding import encode
from mlx_rep.models.model import Model
from mlx_rep.reading.recognise.dialects.doctags import DIALECT
from mlx_rep.settings import DEFAULT_READER

LIMIT = 5000


class Timed(NamedTuple):
    whole: float
    decoding: float
    tokens: int
    passes: int


def ours(vlm: mlx_rep.VLM, paths: list[str]) -> Timed:
    """Decoding is all that follows the prompts: the checks and the Markdown too."""
    start = time.perf_counter()
    pages = vlm.read(paths, effort="full").pages
    seconds = time.perf_counter() - start
    tokens, passes = sum(len(page.tokens) for page in pages), sum(page.passes for page in pages)
    return Timed(seconds, seconds - sum(page.prompt_seconds for page in pages), tokens, passes)


def theirs(vlm: mlx_rep.VLM, path: str) -> tuple[Timed, str]:
    config = vlm.model.config
    prompt = mlx_vlm.apply_chat_template(vlm.processor, config, DIALECT.prompt, num_images=1)
    start = time.perf_counter()
    picture = one_page(path, 1, Resolution(None)).picture
    result = mlx_vlm.generate(vlm.model, vlm.processor, prompt, [picture], max_tokens=LIMIT)
    tokens = result.generation_tokens
    return Timed(
        time.perf_counter() - start, tokens / result.generation_tps, tokens, tokens
    ), result.text


def in_torch(python: str, path: str) -> Timed:
    with tempfile.NamedTemporaryFile(suffix=".png") as file:
        one_page(path, 1, Resolution(None)).picture.save(file.name)
        script = str(Path(__file__).with_name("torch_peer.py"))
        said = subprocess.check_output([python, script, DEFAULT_READER, DIALECT.prompt, file.name])
    whole, decoding, tokens = map(float, said.split()[-3:])
    return Timed(whole, decoding, int(tokens), int(tokens))


def encoder_against_its_floor(vlm: mlx_rep.VLM, path: str) -> tuple[float, float]:
    """Seconds to encode a page, and for just the matrix products of its distinct tiles."""
    settings = mlx_rep.Settings()
    messages = to_messages(DIALECT.prompt, one_page(path, 1, Resolution(None)).picture, settings)
    source = Model(vlm.model, vlm.processor).prepare(messages, settings)
    start = time.perf_counter()
    encode(vlm.model, source)
    seconds = time.perf_counter() - start

    vision = vlm.model.config.vision_config
    patches = (vision.image_size // vision.patch_size) ** 2
    width, inner = vision.hidden_size, vision.intermediate_size
    x, weights = np.ones((patches, width), "f"), np.ones((inner, width), "f")
    times = []
    for _ in range(20):
        start = time.perf_counter()
        x @ weights.T
        times.append(time.perf_counter() - start)
    a_layer = (4 * width + 2 * inner + 2 * patches) / inner * min(times)
    tiles = len({np.array(tile).tobytes() for tile in source.arrays["pixel_values"][0]})
    return seconds, tiles * vision.num_hidden_layers * a_layer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--torch", metavar="PYTHON")
    args = parser.parse_args()
    print(machine())
    vlm, first = mlx_rep.load(DEFAULT_READER), args.paths[0]

    def report(count: int, name: str, timed: Timed) -> None:
        row(count, name, f"{timed.whole:.1f}", f"{timed.decoding:.1f}", timed.tokens, timed.passes)

    header("Reading", ["Pages", "By", "Whole, s", "Decoding, s", "Tokens", "Passes"])
    report(1, "`read`", ours(vlm, [first]))
    memory = mx.get_peak_memory() / 1e9, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    report(len(args.paths), "`read`", ours(vlm, args.paths))
    if args.torch:
        report(1, "transformers", in_torch(args.torch, first))
    encoding, floor = encoder_against_its_floor(vlm, first)
    picture = one_page(first, 1, Resolution(None)).picture
    tuned = vlm.generate(DIALECT.prompt, picture, preset="ocr").text
    runs = []
    for path in args.paths:
        runs.append(theirs(vlm, path))
        report(len(runs), "mlx-vlm", Timed(*map(sum, zip(*(timed for timed, _ in runs)))))
    print(f"\nOne page peaks at {memory[0]:.2f} GB in MLX, and {memory[1]:.2f} GB resident.")
    print(f"Encoding it takes {encoding:.1f} s, and its matrix products alone {floor:.1f} s.")
    print(
        f"The tuned and plain paths differ in {Levenshtein.distance(tuned, runs[0][1])} characters."
    )


if __name__ == "__main__":
    main()
