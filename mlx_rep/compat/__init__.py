"""mlx-vlm's `load`, `generate`, `stream_generate` and `apply_chat_template`, on our engine.

They have mlx-vlm's signatures, defaults and results, and add the loop guard and drafts. Our
settings are further keywords. An argument that can't be honoured is an error.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

from mlx_rep.cli.terminal import inert
from mlx_rep.compat.arguments import answer_for
from mlx_rep.compat.streaming import GenerationResult, results_of
from mlx_rep.models.backend import apply_chat_template
from mlx_rep.models.loading import load_as_mlx_vlm

__all__ = ["apply_chat_template", "generate", "load", "stream_generate"]


def load(
    path_or_hf_repo: str,
    adapter_path: str | None = None,
    lazy: bool = False,
    revision: str | None = None,
    strict: bool = True,
    sharding_group: Any = None,
    progress_callback: Any = None,
    **kwargs: Any,
) -> tuple[Any, Any]:
    """A model and its processor. Checkpoints with tied weights load too.

    Weights keep the checkpoint's dtype, as in mlx-vlm. `dtype="auto"` is far faster on a Linux CPU.
    """
    if sharding_group is not None:
        raise ValueError("sharding_group can't be honoured: the engine runs a model on one device")
    options = {"adapter_path": adapter_path, "revision": revision, "strict": strict, **kwargs}
    return load_as_mlx_vlm(path_or_hf_repo, lazy, progress_callback=progress_callback, **options)


def stream_generate(
    model: Any,
    processor: Any,
    prompt: str,
    image: Any = None,
    audio: Any = None,
    video: Any = None,
    **kwargs: Any,
) -> Generator[GenerationResult, None, None]:
    """A result for each token, and a last one with the `finish_reason`. `prompt` is templated.

    Tokens that may be part of a loop come later, once they are cleared.
    """
    answer = answer_for(model, processor, prompt, image, {"audio": audio, "video": video, **kwargs})
    yield from results_of(answer, processor)


def generate(
    model: Any,
    processor: Any,
    prompt: str,
    image: Any = None,
    audio: Any = None,
    video: Any = None,
    verbose: bool = False,
    **kwargs: Any,
) -> GenerationResult:
    """The whole answer. With `verbose`, it is printed as it comes, and then its speed."""
    pieces = []
    for last in stream_generate(model, processor, prompt, image, audio, video, **kwargs):
        pieces.append(last.text)
        if verbose:
            print(inert(last.text), end="", flush=True)
    if verbose:
        print("\n" + "=" * 10)
        print(f"Prompt: {last.prompt_tokens} tokens, {last.prompt_tps:.3f} tokens-per-sec")
        speed = f"{last.generation_tps:.3f} tokens-per-sec"
        print(f"Generation: {last.generation_tokens} tokens, {speed}")
        print(f"Peak memory: {last.peak_memory:.3f} GB")
    last.text = getattr(processor, "clean_output", str)("".join(pieces))
    return last
