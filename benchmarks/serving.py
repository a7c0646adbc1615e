"""Our server beside mlx-vlm's, with eight clients at once; or `--soak`, for a server's memory.

Both get the same BLAS and float32 weights. `--side` is the longer side at which pages are encoded.
"""

import mlx_rep  # isort: skip  (first, so that MLX gets the fast BLAS)

import argparse
import base64
import io
import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import mlx.core as mx
import requests
from mlx.utils import tree_flatten
from PIL import Image

from benchmarks.captions import MODEL as CAPTIONER
from benchmarks.captions import drawn
from benchmarks.timing import header, row
from mlx_rep.cli.check import machine
from mlx_rep.inputs.documents import one_page
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.reading.recognise.dialects.doctags import DIALECT
from mlx_rep.settings import DEFAULT_READER

SERVERS = {
    "mlx-rep": ["-m", "mlx_rep", "serve", "--preset", "ocr"],
    "mlx-vlm": [
        "-c",
        "import mlx_rep, runpy; runpy.run_module('mlx_vlm.server', run_name='__main__')",
    ],
}


def as_float32(name: str, folder: Path, side: int) -> Path:
    """mlx-vlm's server neither converts weights nor loads tied ones, so both get this copy."""
    vlm = mlx_rep.load(name, dtype="float32")
    shutil.copytree(
        vlm.model.model_path, folder, ignore=shutil.ignore_patterns("*.safetensors*", "onnx")
    )
    weights = dict(tree_flatten(vlm.model.parameters()))
    mx.save_safetensors(str(folder / "model.safetensors"), weights, {"format": "mlx"})
    for file, changes in [
        (folder / "preprocessor_config.json", {"size": {"longest_edge": side}}),
        (folder / "config.json", {"torch_dtype": "float32", "dtype": "float32"}),
    ]:
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    return folder


@contextmanager
def running(server: str, model: Path) -> Iterator[tuple[str, int]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["--model", str(model), "--host", "127.0.0.1", "--port", str(port)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *SERVERS[server], *flags], **quiet) as process:
        try:
            while process.poll() is None:
                with suppress(requests.ConnectionError):
                    requests.get(f"http://127.0.0.1:{port}/health", timeout=600)
                    break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1/chat/completions", process.pid
        finally:
            process.terminate()


def question(model: Path, picture: Image.Image, prompt: str, limit: int) -> dict:
    picture.save(data := io.BytesIO(), "PNG")
    url = "data:image/png;base64," + base64.b64encode(data.getvalue()).decode()
    parts = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": prompt}]
    messages = [{"role": "user", "content": parts}]
    return {"model": str(model), "messages": messages, "max_tokens": limit, "temperature": 0}


def warm_up(url: str, model: Path) -> None:
    """mlx-vlm's server answers 503 until its model has loaded."""
    body = question(model, Image.new("RGB", (64, 64)), "Hello", 1)
    while (reply := requests.post(url, json=body, timeout=600)).status_code == 503:
        time.sleep(0.5)
    reply.raise_for_status()


def race(title: str, model: Path, bodies: list[dict]) -> None:
    header(title, ["Server", "Seconds", "Tokens", "Answers an hour", "Tokens a second"])
    for server in SERVERS:
        with running(server, model) as (url, _), ThreadPoolExecutor(8) as clients:
            warm_up(url, model)
            start = time.perf_counter()
            replies = list(
                clients.map(lambda b, u=url: requests.post(u, json=b, timeout=7200), bodies)
            )
            seconds = time.perf_counter() - start
        tokens = sum(reply.json()["usage"]["completion_tokens"] for reply in replies)
        row(
            server,
            f"{seconds:.0f}",
            tokens,
            f"{3600 * len(bodies) / seconds:.0f}",
            f"{tokens / seconds:.1f}",
        )


def soak(model: Path) -> None:
    """Of every six requests, one is bad and one is abandoned."""

    def ask(url: str, number: int) -> bool:
        body = question(model, drawn(number)[0].resize((48, 48)), f"Question {number}", 6)
        if number % 6 == 0:
            body["messages"][0]["content"][0]["image_url"]["url"] = "data:image/png;base64,AAAA"
            return requests.post(url, json=body, timeout=60).status_code == 400
        if number % 6 == 1:
            requests.post(
                url, json=body | {"max_tokens": 3000, "stream": True}, stream=True, timeout=60
            ).close()
            return True
        return requests.post(url, json=body, timeout=60).json()["usage"]["completion_tokens"] > 0

    header("One server, eight clients", ["Requests", "As expected", "Resident, MB"])
    with running("mlx-rep", model) as (url, pid), ThreadPoolExecutor(8) as clients:
        for start in range(0, 1000, 200):
            good = sum(clients.map(lambda n: ask(url, n), range(start, start + 200)))
            kilobytes = subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)], text=True)
            row(start + 200, f"{good} of 200", int(re.sub(r"\D", "", kilobytes)) // 1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pdfs", nargs="*", help="one-page PDFs")
    parser.add_argument("--side", type=int, default=2048)
    parser.add_argument("--limit", type=int, default=2048, help="the most tokens for a page")
    parser.add_argument("--soak", type=Path, metavar="MODEL", help="a tiny model's folder")
    args = parser.parse_args()
    print(machine())
    if args.soak:
        soak(args.soak)
        return
    with tempfile.TemporaryDirectory() as folder:
        model = as_float32(CAPTIONER, Path(folder, "captioner"), 512)
        prompt = "Describe this image in detail."
        race("Captions", model, [question(model, drawn(n)[0], prompt, 60) for n in range(8)])
        if args.pdfs:
            model = as_float32(DEFAULT_READER, Path(folder, "reader"), args.side)
            pictures = [
                one_page(path, 1, Resolution(None, args.side)).picture for path in args.pdfs
            ]
            race("Pages", model, [question(model, p, DIALECT.prompt, args.limit) for p in pictures])


if __name__ == "__main__":
    main()
