"""A chat completion request as it comes, with a bound on every number, list and string."""

from __future__ import annotations

import base64
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

LONGEST_PROMPT = 2_000_000  # Characters, in all the messages and tools.
LONGEST_PREDICTION = 200_000
_DATA_URL = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _as_parts(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _unpacked(source: Any) -> bytes:
    """Decode a data: URL. Nothing is ever opened or fetched for a client."""
    url = source.get("url") if isinstance(source, dict) else source
    if not (isinstance(url, str) and (header := _DATA_URL.match(url))):
        raise ValueError("it must be a base64 data: URL; no path or address is read")
    return base64.b64decode(url[header.end() :])


def _not_tiny(number: float) -> float:
    """A divisor below this overflows float32, and picks the likeliest token all the same."""
    return number and max(number, 1e-6)


Name = Annotated[str, Field(max_length=256)]
Text = Annotated[str, Field(max_length=LONGEST_PROMPT)]
Count = Annotated[int, Field(ge=0, le=2_000_000)]
Window = Annotated[int, Field(ge=-1, le=2_000_000)]
Short = Annotated[int, Field(ge=0, le=256)]
Amount = Annotated[float, Field(ge=-1000, le=1000, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Phrases = Annotated[list[Name], Field(max_length=1000), BeforeValidator(_as_list)]
FewPhrases = Annotated[list[Name], Field(max_length=64), BeforeValidator(_as_list)]
Tokens = Annotated[list[Count | Name], Field(max_length=1000), BeforeValidator(_as_list)]
Biases = Annotated[dict[Count, Annotated[float, Field(le=1e9)]], Field(max_length=10_000)]
File = Annotated[bytes, BeforeValidator(_unpacked)]


class Part(BaseModel):
    type: Literal["text", "input_text", "image_url", "input_image", "video_url"]
    text: Text | None = None
    image_url: File | None = None
    video_url: File | None = None

    @property
    def value(self) -> str | bytes | None:
        """What its type says that it holds."""
        if self.type == "video_url":
            return self.video_url
        return self.text if self.type.endswith("text") else self.image_url


def _holds_its_type(part: Part) -> Part:
    if part.value is None:
        raise ValueError(f"a part of the type {part.type} is empty")
    return part


Parts = Annotated[
    list[Annotated[Part, AfterValidator(_holds_its_type)]],
    Field(max_length=1000),
    BeforeValidator(_as_parts),
]


class CalledFunction(BaseModel):
    name: Name
    arguments: Text | dict[str, Any] = "{}"


class Call(BaseModel):
    id: Name = ""
    type: Literal["function"] = "function"
    function: CalledFunction


class Turn(BaseModel):
    """Any other key of a message, such as `refusal` in a reply that is sent back, is a hint."""

    model_config = ConfigDict(extra="allow")

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Parts | None = None
    name: Name | None = None
    reasoning_content: Text | None = None
    tool_calls: Annotated[list[Call], Field(max_length=128)] | None = None
    tool_call_id: Name | None = None


class Function(BaseModel):
    name: Annotated[Name, Field(min_length=1)]
    description: Text | None = None
    parameters: dict[str, Any] | None = None


class Tool(BaseModel):
    type: Literal["function"]
    function: Function


class NamedSchema(BaseModel):
    value: dict[str, Any] = Field(alias="schema")


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None


class Prediction(BaseModel):
    type: Literal["content"]
    content: Parts


class StreamOptions(BaseModel):
    model_config = ConfigDict(extra="allow")

    include_usage: bool | None = None


class TemplateArguments(BaseModel):
    model_config = ConfigDict(extra="allow")

    enable_thinking: bool | None = None


class VllmArguments(BaseModel):
    model_config = ConfigDict(extra="allow")

    no_repeat_ngram_size: Short | None = None
    debug: bool | None = None


class OwnSettings(BaseModel):
    """The fields of `Settings` that a request may set, which `Settings` then checks further."""

    preset: Name | None = None
    system: Text | None = None
    max_image_size: Annotated[int, Field(le=20_000)] | None = None
    fps: Annotated[float, Field(le=120)] | None = None
    enable_thinking: bool | None = None
    max_tokens: Count | None = None
    thinking_budget: Count | None = None
    min_tokens: Count | None = None
    eos_tokens: Tokens | None = None
    repetition_penalty: Annotated[Amount, Field(ge=0.001)] | None = None
    presence_penalty: Amount | None = None
    frequency_penalty: Amount | None = None
    repetition_context_size: Window | None = None
    presence_context_size: Window | None = None
    frequency_context_size: Window | None = None
    exempt: Name | FewPhrases | None = None
    exempt_tokens: Tokens | None = None
    penalize_prompt: bool | None = None
    dry_multiplier: Amount | None = None
    dry_base: Annotated[Amount, Field(ge=1.1)] | None = None
    dry_allowed_length: Short | None = None
    dry_context_size: Window | None = None
    dry_breakers: FewPhrases | None = None
    no_repeat_ngram_size: Short | None = None
    no_repeat_ngram_window: Window | None = None
    ban_tokens: Tokens | None = None
    logit_bias: Biases | None = None
    json_schema: Text | dict[str, Any] | None = None
    schema_in_prompt: bool | None = None
    field_confidence: Share | None = None
    temperature: Annotated[Amount, Field(ge=0), AfterValidator(_not_tiny)] | None = None
    top_n_sigma: Amount | None = None
    top_k: Annotated[Window, AfterValidator(lambda k: max(k, 0))] | None = None  # vLLM's -1 is off.
    typical_p: Share | None = None
    top_p: Annotated[Share, AfterValidator(lambda p: max(p, 1e-6))] | None = None
    min_p: Share | None = None
    xtc_probability: Share | None = None
    xtc_threshold: Share | None = None
    seed: Annotated[int, Field(ge=-(2**63), lt=2**64)] | None = None
    on_loop: Name | None = None
    loop_horizon: Count | None = None
    stop: FewPhrases | None = None
    ban_strings: Phrases | None = None
    skip_special_tokens: bool | None = None
    kv_bits: Short | None = None
    max_kv_size: Count | None = None
    prefill_step_size: Count | None = None
    draft: Name | None = None


class Body(OwnSettings):
    model_config = ConfigDict(extra="allow")

    messages: Annotated[list[Turn], Field(min_length=1, max_length=4000)]
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    tools: Annotated[list[Tool], Field(max_length=512)] = []
    tool_choice: Literal["none", "auto", "required"] | Tool = "auto"
    parallel_tool_calls: bool = True
    response_format: ResponseFormat | None = None
    prediction: Prediction | None = None
    logprobs: bool = False
    top_logprobs: Annotated[int, Field(ge=0, le=20)] = 0
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh"] | None = None
    max_completion_tokens: Count | None = None
    # vLLM's.
    include_stop_str_in_output: bool = False
    stop_token_ids: Tokens | None = None
    bad_words: Phrases | None = None
    guided_json: Text | dict[str, Any] | None = None
    chat_template_kwargs: TemplateArguments = TemplateArguments()
    vllm_xargs: VllmArguments = VllmArguments()
