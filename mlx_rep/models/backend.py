"""Every name that we take from mlx-vlm and transformers. Contract tests hold what each must do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from mlx_vlm.generate import GenerationResult, batch_generate, generate_step
from mlx_vlm.generate.ar import _PositionedTargetSampler as SeededSampler
from mlx_vlm.generate.ar import _prepare_image_prefill as mark_image_prefill
from mlx_vlm.generate.ar import clamp_temperature, resolve_sampling_defaults
from mlx_vlm.generate.common import _chunked_prefill_enabled as can_prefill_in_chunks
from mlx_vlm.generate.common import maybe_quantize_kv_cache, wired_limit
from mlx_vlm.generate.diffusion import is_diffusion_model
from mlx_vlm.generate.dispatch import _cache_fully_retained as holds_every_token
from mlx_vlm.generate.video import processor_handles_video
from mlx_vlm.kv_quant import kv_bits_for_model
from mlx_vlm.models.activations import swiglu
from mlx_vlm.models.cache import (
    ArraysCache,
    KVCache,
    RaggedBatchKVCache,
    RotatingKVCache,
    cache_nbytes,
    create_causal_mask,
    make_prompt_cache,
)
from mlx_vlm.prompt_utils import apply_chat_template
from mlx_vlm.sample_utils import make_logits_processors, make_sampler
from mlx_vlm.tokenizer_utils import make_streaming_detokenizer
from mlx_vlm.tools import _infer_tool_parser as infer_tool_parser
from mlx_vlm.tools import load_tool_module, process_tool_calls
from mlx_vlm.utils import (
    get_model_path,
    load,
    load_config,
    load_video,
    prepare_inputs,
    should_add_special_tokens,
)
from transformers import dynamic_module_utils

__all__ = [
    "ArraysCache",
    "GenerationResult",
    "KVCache",
    "RaggedBatchKVCache",
    "RotatingKVCache",
    "SeededSampler",
    "apply_chat_template",
    "batch_generate",
    "cache_nbytes",
    "can_prefill_in_chunks",
    "clamp_temperature",
    "create_causal_mask",
    "generate_step",
    "get_model_path",
    "guidance_tokenizer",
    "holds_every_token",
    "infer_tool_parser",
    "is_diffusion_model",
    "kv_bits_for_model",
    "load",
    "load_config",
    "load_tool_module",
    "load_video",
    "make_logits_processors",
    "make_prompt_cache",
    "make_sampler",
    "make_streaming_detokenizer",
    "mark_image_prefill",
    "maybe_quantize_kv_cache",
    "no_remote_code",
    "prepare_inputs",
    "process_tool_calls",
    "processor_handles_video",
    "resolve_sampling_defaults",
    "should_add_special_tokens",
    "swiglu",
    "wired_limit",
]  # fmt: skip


def guidance_tokenizer(tokenizer: Any) -> Any:
    import llguidance.hf  # It imports transformers, which mlx-vlm must have quietened first.

    try:
        return llguidance.hf.from_tokenizer(tokenizer)
    except ValueError as error:
        raise ValueError(f"json_schema can't be used with this tokenizer: {error}") from error


@contextmanager
def no_remote_code() -> Iterator[None]:
    """Some processors hard-code `trust_remote_code=True`, so block the import itself."""

    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise ValueError("it has code of its own, which runs only with --trust-remote-code")

    original = dynamic_module_utils.get_class_in_module
    dynamic_module_utils.get_class_in_module = refuse
    try:
        yield
    finally:
        dynamic_module_utils.get_class_in_module = original
