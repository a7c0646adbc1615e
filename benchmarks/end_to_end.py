"""SmolVLM-256M on one 512 px tile, beside mlx-vlm: first token, peak memory and decoding."""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import mlx.core as mx
import mlx_vlm

import mlx_rep
from benchmarks.sampler import CHAINS
from benchmarks.timing import SIGN_FILE, header, machine, row
from mlx_rep.models.token_classes import TokenClasses

MODEL, IMAGE = "HuggingFaceTB/SmolVLM-256M-Instruct", SIGN_FILE
QUESTION = "Describe this image in detail."
TOKENS, BURST, WARM_UP = 300, 6, 2
PENALTIES = {
    "repetition_penalty": 1.1,
    "presence_penalty": 0.1,
    "frequency_penalty": 0.1,
    "repetition_context_size": 64,
}


def theirs(model, processor, **options) -> Iterator:
    processor.image_processor.size["longest_edge"] = 512
    prompt = mlx_vlm.apply_chat_template(processor, model.config, QUESTION, num_images=1)
    windows = {"presence_context_size": 64, "frequency_context_size": 64}
    return mlx_vlm.stream_generate(
        model, processor, prompt, IMAGE, **PENALTIES, **windows, **options
    )


def ours(vlm: mlx_rep.VLM, **options) -> Iterator:
    return vlm.stream(QUESTION, IMAGE, max_image_size=512, draft="off", **PENALTIES, **options)


def cold(who: str) -> None:
    """One short answer in a process of its own."""
    if who == "mlx_rep":
        answer = partial(ours, mlx_rep.load(MODEL))
    else:
        model, processor = mlx_vlm.load(MODEL, lazy=True)
        if who != "mlx-vlm as installed" and sys.platform == "linux":
            model.set_dtype(mx.float32)
        mx.eval(model.parameters())
        answer = partial(theirs, model, processor)
    start = time.perf_counter()
    first, *_ = [time.perf_counter() - start for _ in answer(max_tokens=8)]
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e6
    )
    print(json.dumps([first, mx.get_peak_memory() / 1e9, resident]))


def first_token() -> None:
    header("A first answer", ["", "First token, s", "MLX peak, GB", "Resident peak, GB"])
    for who in ("mlx-vlm as installed", "mlx-vlm with our BLAS and dtype", "mlx_rep"):
        blas = {"MLX_REP_BLAS": "off"} if who == "mlx-vlm as installed" else {}
        output = subprocess.check_output(
            [sys.executable, "-m", __spec__.name, who], env=os.environ | blas
        )
        row(who, *(f"{value:.2f}" for value in json.loads(output.splitlines()[-1])))


def bursts(answer: Callable[..., Iterator], **options) -> Iterator[float]:
    """Tokens a second over each few tokens of one answer, which rests in between."""
    steps: list[float] = []

    def clock(_: mx.array, logits: mx.array) -> mx.array:
        steps.append(time.perf_counter())
        return logits

    for _ in answer(logits_processors=[clock], **options):
        if len(steps) > WARM_UP + BURST:
            timed = steps[WARM_UP:]
            mx.synchronize()
            yield (len(timed) - 1) / (timed[-1] - timed[0])
            steps.clear()


def decoding() -> None:
    """The two answers take turns in short bursts, so that drift hits both alike."""
    vlm = mlx_rep.load(MODEL)
    sides = partial(ours, vlm), partial(theirs, vlm.model, vlm.processor)
    # Both sides run to the limit, whatever they sample.
    bias = dict.fromkeys(TokenClasses(vlm.model, vlm.processor).end, -1e4)
    header("Decoding, tokens/s", ["Chain", "mlx_rep", "mlx-vlm", "Ratio"])
    for name in list(CHAINS)[:2]:
        options = {"max_tokens": TOKENS, "logit_bias": bias, **CHAINS[name]}
        pairs = zip(*(bursts(side, **options) for side in sides))
        a, b, ratio = map(statistics.median, zip(*((a, b, a / b) for a, b in pairs)))
        row(name, f"{a:.1f}", f"{b:.1f}", f"{ratio:.2f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        cold(sys.argv[1])
    else:
        print(machine())
        first_token()
        decoding()
