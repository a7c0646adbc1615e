"""From mlx-vlm's keywords to an answer for the engine."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from typing import Any

import mlx.core as mx

from mlx_rep.compat.streaming import ScoredAnswer
from mlx_rep.engine.request import Request
from mlx_rep.inputs.images import load_image
from mlx_rep.inputs.prompts import as_sources
from mlx_rep.inputs.videos import Video, load_video
from mlx_rep.models import backend, templating, video
from mlx_rep.models.model import Model
from mlx_rep.models.preparing import ModelInput, from_arrays, from_text, with_stamps
from mlx_rep.settings import FIELDS, Settings

_PENALTIES = tuple(inspect.signature(backend.make_logits_processors).parameters)
_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "top_n_sigma", "typical_p", "p_less", "seed")
# With one of these, the penalties or the sampler are ours. Without, they are mlx-vlm's very own.
_OUR_PENALTIES = {"preset", "exempt", "exempt_tokens", "penalize_prompt"}
_OUR_SAMPLING = {"preset", "xtc_probability", "xtc_threshold"}
_OF_THE_TEMPLATE = {"system", "image_position", "schema_in_prompt"}
_OF_SIZE = ("min_pixels", "max_pixels", "resized_height", "resized_width")
_DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(backend.generate_step).parameters.items()
}


def answer_for(
    network: Any, processor: Any, prompt: str, image: Any, keywords: dict[str, Any]
) -> ScoredAnswer:
    model = Model(network, processor)
    given = {name: value for name, value in keywords.items() if value is not None}
    _take(given, ["verbose"])
    videos = [load_video(source) for source in as_sources(given.pop("video", None) or None)]
    own = _take(given, ["sampler", "logits_processors", "predicted", "quantized_kv_start"])
    penalties = {} if given.keys() & _OUR_PENALTIES else _take(given, _PENALTIES)
    sampling = None if given.keys() & _OUR_SAMPLING else _take(given, _SAMPLING)
    arrays = _take(given, [name for name, value in given.items() if isinstance(value, mx.array)])
    if options := _take(given, _processor_options(processor) - FIELDS.keys()):
        given["processor_kwargs"] = options | dict(given.get("processor_kwargs", {}))
    settings = Settings(**_take(given, {*FIELDS, "preset"} - _OF_THE_TEMPLATE))
    if refused := [n for n, value in given.items() if value not in ([], "", _DEFAULTS.get(n))]:
        raise ValueError(f"mlx_rep.compat can't honour {', '.join(refused)}")

    source = _source(model, prompt, image, videos, settings, arrays)
    processors = backend.make_logits_processors(**penalties) + list(
        own.get("logits_processors", ())
    )
    sampler = own.get("sampler")
    if sampler is None and sampling is not None:
        sampler = _their_sampler(network, sampling)
    if hasattr(sampler, "sample_target"):
        processors.append(sampler := _Positioned(sampler, len(source.tokens)))
        sampler = sampler.sample
    start = own.get("quantized_kv_start", _DEFAULTS["quantized_kv_start"])
    settings = _quantising_from(start, len(source.tokens), settings)
    request = Request(model, settings, processors, sampler, own.get("predicted"))
    return ScoredAnswer(request.alone(), source)


class _Positioned:
    """mlx-vlm's seeded sampler draws by position, which a processor can see and a sampler can't."""

    def __init__(self, sampler: Any, prompt_length: int) -> None:
        self._sampler = sampler
        self._prompt_length = prompt_length
        self._position = 0

    def __call__(self, tokens: mx.array, logits: mx.array) -> mx.array:
        self._position = tokens.size - self._prompt_length
        return logits

    def sample(self, logprobs: mx.array) -> mx.array:
        return self._sampler.sample_target(logprobs, row_ids=[0], positions=[self._position])


def _their_sampler(network: Any, sampling: dict[str, Any]) -> Any:
    """None for greedy, where ours gives the same token sooner."""
    seed = sampling.pop("seed", None)
    asked = _take(sampling, ["temperature", "top_p", "top_k"])
    temperature, top_p, top_k = backend.resolve_sampling_defaults(network.config, **asked)
    if not (temperature := backend.clamp_temperature(temperature)):
        return None
    if seed is None or any(value != _DEFAULTS[name] for name, value in sampling.items()):
        return backend.make_sampler(temp=temperature, top_p=top_p, top_k=top_k, **sampling)
    return backend.SeededSampler(temperature=temperature, top_p=top_p, top_k=top_k, seed=seed)


def _source(
    model: Model,
    prompt: str,
    image: Any,
    videos: list[Video],
    settings: Settings,
    arrays: dict[str, Any],
) -> ModelInput:
    if "input_ids" in arrays and videos:
        raise ValueError("mlx_rep.compat can't honour video beside input_ids")
    if "input_ids" in arrays:
        arrays["attention_mask"] = arrays.pop("mask", arrays.get("attention_mask"))
        return from_arrays(
            model.network, arrays.pop("input_ids"), arrays, model.token_classes.media
        )
    if arrays:
        raise ValueError(f"mlx_rep.compat can't honour {', '.join(arrays)} without input_ids")
    if not isinstance(prompt, str):
        raise TypeError("prompt must be the string that apply_chat_template gives")
    sources = [image] if hasattr(image, "read") else as_sources(image or None)
    images = [load_image(s.getvalue() if hasattr(s, "getvalue") else s) for s in sources]
    network = model.network
    processor = model.processor
    known = model.token_classes.media
    if videos:
        video.require_video(network, processor)
    if not videos or backend.processor_handles_video(processor):
        return from_text(network, processor, prompt, images, settings, known, videos)

    # The template has no place for a video, so its frames open the user's message.
    start = templating.first_turns_start(network, processor).rstrip()
    if not prompt.startswith(start):
        raise ValueError("for this model's video, the prompt must begin with the user's message")
    parts = [part for one in videos for part in video.frames_of(one, processor, settings)]
    marker = templating.own_marker(processor)
    frames = "".join(part if isinstance(part, str) else marker for part in parts)
    text = f"{start} {frames}{prompt.removeprefix(start).lstrip()}"
    images = [part for part in parts if not isinstance(part, str)] + images
    sized = video.sized_for_frames(processor, settings)
    return with_stamps(from_text(network, processor, text, images, sized, known), processor)


def _quantising_from(start: int, prompt_length: int, settings: Settings) -> Settings:
    if not settings.kv_bits or start <= prompt_length:
        return settings
    if start < prompt_length + settings.max_tokens:
        raise ValueError("quantized_kv_start can't be honoured inside an answer: set it to 0")
    return settings.replace(kv_bits=None)


def _processor_options(processor: Any) -> set[str]:
    """The keywords that mlx-vlm would hand on to the processor."""
    named = {*inspect.signature(getattr(processor, "process", processor)).parameters, *_OF_SIZE}
    return named - {"audio", "video", "videos", "images", "text", "args", "kwargs"}


def _take(keywords: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: keywords.pop(name) for name in names if name in keywords}
