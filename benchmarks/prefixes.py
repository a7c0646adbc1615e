"""The time to the first token, for a picture that has been seen and in a chat, beside mlx-vlm."""

import mlx_rep  # isort: skip  (first, so that MLX gets the fast BLAS)

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import mlx_vlm
from mlx_vlm.generate import PromptCacheState
from mlx_vlm.vision_cache import VisionFeatureCache

from benchmarks.timing import header, row

QUESTIONS = [
    "What is in the picture?",
    "Which colours are there?",
    "Is it day or night?",
    "Is anyone there?",
    "Where might it be?",
]
TOKENS = 12


def timed(begin: Callable[[], Iterator[Any]]) -> tuple[float, str]:
    """The seconds to a stream's first piece, and its whole text."""
    began = time.perf_counter()
    stream = begin()
    first = next(stream)
    seconds = time.perf_counter() - began
    return seconds, first.text + "".join(piece.text for piece in stream)


def ours(vlm: mlx_rep.VLM, picture: str) -> list[float]:
    asked = [partial(vlm.stream, text, picture, max_tokens=TOKENS) for text in QUESTIONS[:2]]
    times = [timed(begin)[0] for begin in asked]
    chat = vlm.chat(max_tokens=TOKENS)
    chat.send(QUESTIONS[0], picture)
    return times + [timed(partial(chat.stream, text))[0] for text in QUESTIONS[1:]]


def theirs(vlm: mlx_rep.VLM, picture: str) -> list[float]:
    """With its cache of features, and in the chat that of the prompt too."""
    features = VisionFeatureCache()

    def ask(messages: list[dict[str, Any]], **more: Any) -> tuple[float, str]:
        prompt = mlx_vlm.apply_chat_template(
            vlm.processor, vlm.model.config, messages, num_images=1
        )
        options = {"max_tokens": TOKENS, "vision_cache": features, "temperature": 0, **more}
        arguments = vlm.model, vlm.processor, prompt, [picture]
        return timed(partial(mlx_vlm.stream_generate, *arguments, **options))

    def opening(text: str) -> list[dict[str, Any]]:
        return [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]}]

    times = [ask(opening(text))[0] for text in QUESTIONS[:2]]
    state = PromptCacheState()
    messages = opening(QUESTIONS[0])
    reply = ask(messages, prompt_cache_state=state)[1]
    for text in QUESTIONS[1:]:
        messages.append({"role": "assistant", "content": reply.strip()})
        messages.append({"role": "user", "content": text})
        seconds, reply = ask(messages, prompt_cache_state=state)
        times.append(seconds)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--side", type=int, default=1024, help="pixels that pictures are scaled to")
    args = parser.parse_args()
    vlm = mlx_rep.load(args.model)
    vlm.processor.image_processor.size["longest_edge"] = args.side
    vlm.generate("Hi", max_tokens=2)
    turns = [f"Turn {number}" for number in range(2, len(QUESTIONS) + 1)]
    header("Seconds to the first token", ["", "First question", "Second", *turns])
    for name, measure in (("mlx_rep", ours), ("mlx-vlm", theirs)):
        row(name, *(f"{seconds:.2f}" for seconds in measure(vlm, args.picture)))


if __name__ == "__main__":
    main()
