"""SmolVLM-256M on one 512 px tile, beside mlx-vlm: first token, peak memory and decoding."""

import json
import os
import resource
import statistics
import subprocess
import sys
import time

import mlx.core as mx
import mlx_vlm

import mlx_rep
from benchmarks.sampler import CHAINS
from benchmarks.timing import header, machine, row

MODEL, IMAGE = "HuggingFaceTB/SmolVLM-256M-Instruct", "docs/sign.png"
QUESTION, TOKENS, ROUNDS = "Describe this image in detail.", 48, 9
PENALTIES = {
    "repetition_penalty": 1.1,
    "presence_penalty": 0.1,
    "frequency_penalty": 0.1,
    "repetition_context_size": 64,
}


def theirs(model, processor, **options) -> tuple[float, float, float]:
    """Seconds to the first token, tokens a second after it, and MLX's peak in GB."""
    processor.image_processor.size["longest_edge"] = 512
    prompt = mlx_vlm.apply_chat_template(processor, model.config, QUESTION, num_images=1)
    windows = {"presence_context_size": 64, "frequency_context_size": 64}
    start = time.perf_counter()
    stream = mlx_vlm.stream_generate(
        model, processor, prompt, IMAGE, **PENALTIES, **windows, **options
    )
    times = [time.perf_counter() for response in stream if not response.finish_reason]
    return (
        times[0] - start,
        (len(times) - 1) / (times[-1] - times[0] or 1),
        mx.get_peak_memory() / 1e9,
    )


def ours(vlm: mlx_rep.VLM, **options) -> tuple[float, float, float]:
    start = time.perf_counter()
    result = vlm.generate(QUESTION, IMAGE, max_image_size=512, **PENALTIES, **options)
    return (
        time.perf_counter() - start - result.generation_seconds,
        result.generation_tps,
        result.peak_memory,
    )


def cold(who: str) -> None:
    """One short answer in a process of its own."""
    if who == "mlx_rep":
        first, _, peak = ours(mlx_rep.load(MODEL), max_tokens=8)
    else:
        model, processor = mlx_vlm.load(MODEL, lazy=True)
        if who != "mlx-vlm as installed" and sys.platform == "linux":
            model.set_dtype(mx.float32)
        mx.eval(model.parameters())
        first, _, peak = theirs(model, processor, max_tokens=8)
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e6
    )
    print(json.dumps([first, peak, resident]))


def first_token() -> None:
    header("A first answer", ["", "First token, s", "MLX peak, GB", "Resident peak, GB"])
    for who in ("mlx-vlm as installed", "mlx-vlm with our BLAS and dtype", "mlx_rep"):
        blas = {"MLX_REP_BLAS": "off"} if who == "mlx-vlm as installed" else {}
        output = subprocess.check_output(
            [sys.executable, "-m", __spec__.name, who], env=os.environ | blas
        )
        row(who, *(f"{value:.2f}" for value in json.loads(output.splitlines()[-1])))


def decoding() -> None:
    vlm = mlx_rep.load(MODEL)
    # Both sides run to the limit, whatever they sample.
    bias = dict.fromkeys(vlm._classes.end, -1e4)
    header(f"Decoding, tokens/s, median of {ROUNDS}", ["Chain", "mlx_rep", "mlx-vlm", "Ratio"])
    for name in list(CHAINS)[:2]:
        options = {"max_tokens": TOKENS, "logit_bias": bias, **CHAINS[name]}
        rounds = [
            (ours(vlm, **options)[1], theirs(vlm.model, vlm.processor, **options)[1])
            for _ in range(ROUNDS)
        ]
        a, b, ratio = map(statistics.median, zip(*((a, b, a / b) for a, b in rounds)))
        row(name, f"{a:.1f}", f"{b:.1f}", f"{ratio:.2f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        cold(sys.argv[1])
    else:
        print(machine())
        first_token()
        decoding()
