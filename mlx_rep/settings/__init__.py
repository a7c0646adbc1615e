"""Settings and presets: the one home of every default, range and help text."""

from __future__ import annotations

import dataclasses
import difflib
from dataclasses import dataclass
from typing import Any

from mlx_rep.settings import kinds
from mlx_rep.settings.kinds import Choice, Integer, Kind, Number, Strings, Switch, Tokens
from mlx_rep.settings.schemas import Schema

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"
DEFAULT_READER = "ibm-granite/granite-docling-258M"
DEFAULT_CACHE_SIZE = 2**30  # Bytes.
DEFAULT_PROMPT = "Describe this image."
DEFAULT_DPI = 200
DTYPES = Choice(("auto", "checkpoint", "float32", "float16", "bfloat16"))

PRESETS: dict[str, dict[str, Any]] = {
    "ocr": {"repetition_penalty": 1.0, "on_loop": "rewind"},
    "caption": {"repetition_penalty": 1.1, "on_loop": "stop", "loop_horizon": 0},
    "creative": {
        "temperature": 0.9,
        "min_p": 0.05,
        "xtc_probability": 0.5,
        "repetition_penalty": 1.0,
        "dry_multiplier": 0.8,
    },
    "llama.cpp": {
        "temperature": 0.8,
        "top_k": 40,
        "top_p": 0.95,
        "min_p": 0.05,
        "repetition_penalty": 1.0,
        "exempt": "media",
        "on_loop": "off",
    },
}

PROMPT = "prompt"
LENGTH = "length"
PENALTIES = "penalties"
SEQUENCES = "repeated sequences"
BANS = "bans and biases"
SAMPLING = "sampling"
GUARDS = "guards"
MEMORY = "memory"
SPEED = "speed"
_CLASSES = ("media", "special", "structure")
_SHARE = Number(0, 1)
_MASS = Number(0, 1, open_low=True)


def _field(group: str, default: Any, kind: Kind, help: str) -> Any:
    return dataclasses.field(default=default, metadata={"group": group, "kind": kind, "help": help})


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Settings:
    """Everything that shapes an answer. A field that you set overrides the preset.

    Each field is also a command-line flag of the same name, with dashes. Setting a field can
    matter even at its default, as with a penalty beside your own processors. So two are equal when
    they have the same values and the same fields set.
    """

    system: str | None = _field(PROMPT, None, kinds.Text(), "A system message.")
    image_position: str = _field(
        PROMPT,
        "before",
        Choice(("before", "after")),
        "Where images go when the prompt doesn't place them.",
    )
    max_image_size: int | None = _field(
        PROMPT,
        None,
        Integer(16),
        "Cap, in pixels, on the longer side that the model sees, upscaling included.",
    )
    resize_shape: tuple[int, int] | None = _field(
        PROMPT, None, kinds.Shape(), "Scale each image to fit this width and height."
    )
    fps: float | None = _field(
        PROMPT,
        None,
        Number(0, open_low=True),
        "Frames a second to take from a video, in place of the model's own rate.",
    )
    processor_kwargs: str | None = _field(
        PROMPT, None, kinds.JsonObject(), "Keywords for the model's own processor, as JSON."
    )
    enable_thinking: bool | None = _field(
        PROMPT, None, Switch(), "Whether the model thinks first, if its template has the choice."
    )

    max_tokens: int = _field(LENGTH, 2048, Integer(0), "The most tokens to keep.")
    thinking_budget: int | None = _field(
        LENGTH, None, Integer(0), "Thinking is closed after this many tokens, and the answer comes."
    )
    min_tokens: int = _field(LENGTH, 0, Integer(0), "End tokens are banned until this many tokens.")
    eos_tokens: tuple[int | str, ...] = _field(
        LENGTH, (), Tokens(), "More end tokens: ids, or strings that are one token."
    )

    repetition_penalty: float = _field(
        PENALTIES,
        1.1,
        Number(0, open_low=True),
        "Scales down tokens in the window; 1 is off. Unless set, it waits for a repeat.",
    )
    presence_penalty: float = _field(
        PENALTIES, 0.0, Number(), "Subtracted once from each token in the window."
    )
    frequency_penalty: float = _field(
        PENALTIES, 0.0, Number(), "Subtracted for each time that a token is in the window."
    )
    repetition_context_size: int = _field(
        PENALTIES,
        64,
        Integer(-1),
        "The window of all three penalties, in unmasked tokens; 0 is off, -1 is everything.",
    )
    presence_context_size: int | None = _field(
        PENALTIES, None, Integer(-1), "Another window for the presence penalty."
    )
    frequency_context_size: int | None = _field(
        PENALTIES, None, Integer(-1), "Another window for the frequency penalty."
    )
    exempt: tuple[str, ...] = _field(
        PENALTIES, _CLASSES, kinds.Subset(_CLASSES), "Token classes that penalties leave alone."
    )
    exempt_tokens: tuple[int | str, ...] = _field(
        PENALTIES, (), Tokens(), "More to leave alone: ids, or strings (each of their tokens)."
    )
    penalize_prompt: bool = _field(
        PENALTIES, True, Switch(), "Whether the prompt's tokens count as repeats."
    )

    dry_multiplier: float = _field(
        SEQUENCES, 0.0, Number(0), "DRY's penalty for extending a repeat; 0 is off, 0.8 is usual."
    )
    dry_base: float = _field(
        SEQUENCES, 1.75, Number(1), "DRY's growth for each further token of a repeat."
    )
    dry_allowed_length: int = _field(
        SEQUENCES, 2, Integer(1), "The longest repeat that DRY lets through, in tokens."
    )
    dry_context_size: int = _field(
        SEQUENCES, 1024, Integer(-1), "DRY's window; 0 is off, -1 is everything."
    )
    dry_breakers: tuple[str, ...] = _field(
        SEQUENCES, ("\n", ":", '"', "*"), Strings(), "Strings that DRY never matches across."
    )
    no_repeat_ngram_size: int = _field(
        SEQUENCES, 0, Integer(0), "No run of this many tokens appears twice; 0 is off."
    )
    no_repeat_ngram_window: int = _field(
        SEQUENCES, 1024, Integer(-1), "The n-gram window; 0 is off, -1 is everything."
    )

    ban_tokens: tuple[int | str, ...] = _field(
        BANS, (), Tokens(), "Tokens never to sample: ids, or strings that are one token."
    )
    logit_bias: tuple[tuple[int, float], ...] = _field(
        BANS, (), kinds.Biases(), 'Added to logits, by token id. JSON, such as {"42": -5}.'
    )
    json_schema: str | None = _field(
        BANS, None, Schema(), "A JSON schema that the answer must follow."
    )
    schema_in_prompt: bool = _field(
        BANS, True, Switch(), "Whether the prompt lists the schema's fields and descriptions."
    )
    field_confidence: float = _field(
        BANS, 0.5, _SHARE, "Doubt a schema's choice, flag or number that is less likely; 0 is off."
    )

    temperature: float = _field(SAMPLING, 0.0, Number(0), "0 takes the most likely token.")
    top_n_sigma: float = _field(
        SAMPLING, 0.0, Number(0), "Keep logits within n deviations of the best; 0 is off."
    )
    top_k: int = _field(SAMPLING, 0, Integer(0), "Keep the k most likely tokens; 0 is off.")
    typical_p: float = _field(
        SAMPLING, 1.0, _MASS, "Keep this mass of the most typical tokens; 1 is off."
    )
    top_p: float = _field(
        SAMPLING, 1.0, _MASS, "Keep this mass of the most likely tokens; 1 is off."
    )
    min_p: float = _field(
        SAMPLING, 0.0, _SHARE, "Keep tokens with this share of the best one's chance; 0 is off."
    )
    xtc_probability: float = _field(
        SAMPLING, 0.0, _SHARE, "How often XTC excludes the top choices; 0 is off."
    )
    xtc_threshold: float = _field(
        SAMPLING, 0.1, _SHARE, "The probability from which a token is a top choice."
    )
    seed: int | None = _field(SAMPLING, None, Integer(), "Makes sampling repeatable.")

    on_loop: str = _field(
        GUARDS, "rewind", Choice(("rewind", "stop", "off")), "What to do when the text loops."
    )
    loop_horizon: int = _field(
        GUARDS,
        4096,
        Integer(0),
        "A repeat is a loop once it has run for this many tokens; 0 acts early, without proof.",
    )
    stop: tuple[str, ...] = _field(
        GUARDS, (), Strings(), "Strings that end the answer, and are left out of it."
    )
    ban_strings: tuple[str, ...] = _field(
        GUARDS, (), Strings(), "Phrases that never appear, in any letter case."
    )
    skip_special_tokens: bool = _field(
        GUARDS, False, Switch(), "Leave the tokenizer's special tokens out of the text."
    )
    trace: bool = _field(GUARDS, False, Switch(), "Record why each token was chosen.")

    kv_bits: int | None = _field(
        MEMORY, None, Choice((2, 3, 4, 5, 6, 8)), "Quantise the key-value cache to this many bits."
    )
    max_kv_size: int | None = _field(
        MEMORY, None, Integer(1), "Keep only this many tokens in the key-value cache."
    )
    prefill_step_size: int = _field(MEMORY, 2048, Integer(1), "Prompt tokens to process at a time.")

    draft: str = _field(
        SPEED,
        "auto",
        Choice(("auto", "off")),
        "Check several guessed tokens in each pass. The model still chooses each.",
    )
    batch_size: int | None = _field(
        SPEED, None, Integer(1), "How many inputs of a run share a pass; none is up to 8."
    )

    preset: str | None = None

    def __init__(self, preset: str | None = None, **fields: Any) -> None:
        if preset is not None:
            Choice(tuple(PRESETS)).check("preset", preset)
        chosen = {**PRESETS.get(preset or "", {}), **fields}
        values = {name: check(name, value) for name, value in chosen.items()}
        given = {name: values[name] for name in fields}
        vars(self).update(values, preset=preset, _given=given, _chosen=frozenset(chosen))
        if self.min_tokens > self.max_tokens:
            raise ValueError(
                f"min_tokens must be at most max_tokens ({self.max_tokens}), not {self.min_tokens}"
            )
        if 0 < self.no_repeat_ngram_window < self.no_repeat_ngram_size:
            raise ValueError(
                "no_repeat_ngram_window must be at least no_repeat_ngram_size "
                f"({self.no_repeat_ngram_size}), not {self.no_repeat_ngram_window}"
            )
        if self.json_schema and (self.stop or self.min_tokens):
            raise ValueError(
                "json_schema decides where the answer ends: leave out stop and min_tokens"
            )
        if self.kv_bits and self.max_kv_size:
            raise ValueError("kv_bits can't be combined with max_kv_size: set one of them")

    def replace(self, **fields: Any) -> Settings:
        """A copy with these fields, `preset` included, changed."""
        return Settings(**{"preset": self.preset, **set_directly(self), **fields})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and _meaning(self) == _meaning(other)

    def __hash__(self) -> int:
        return hash(_meaning(self))

    def __repr__(self) -> str:
        fields = {"preset": self.preset} if self.preset else {}
        return (
            f"Settings({', '.join(f'{k}={v!r}' for k, v in (fields | set_directly(self)).items())})"
        )


FIELDS = {field.name: field for field in dataclasses.fields(Settings) if field.metadata}


def _meaning(settings: Settings) -> frozenset[tuple[str, Any]]:
    return frozenset((name, getattr(settings, name)) for name in were_set(settings, *FIELDS))


def check(name: str, value: Any) -> Any:
    """The normal form of a field's value. Classes with an argument of that name call this too."""
    if name == "image":
        raise ValueError("'image' is not a setting: write images=, which takes one or several")
    if name not in FIELDS:
        close = difflib.get_close_matches(name, FIELDS, n=1)
        raise ValueError(f"{name!r} is not a setting" + "".join(f"; try {c!r}" for c in close))
    field = FIELDS[name]
    if value is None and field.default is None:
        return None
    return field.metadata["kind"].check(name, value)


def group(name: str) -> list[str]:
    return [field.name for field in FIELDS.values() if field.metadata["group"] == name]


def set_directly(settings: Settings) -> dict[str, Any]:
    """The fields that the user set directly."""
    return vars(settings)["_given"]


def were_set(settings: Settings, *names: str) -> list[str]:
    """Those of `names` that the user set, directly or by a preset."""
    return [name for name in names if name in vars(settings)["_chosen"]]


def asks_for_a_penalty(settings: Settings) -> bool:
    """Whether the repetition penalty was set, and so acts from the first token."""
    return bool(were_set(settings, "repetition_penalty", "repetition_context_size"))


def active_guards(settings: Settings) -> list[str]:
    """The settings that the user turned on and that only a loop with text can honour."""
    return [
        n
        for n in were_set(settings, *group(GUARDS))
        if getattr(settings, n) not in ("off", (), False)
        and not (n == "loop_horizon" and settings.on_loop == "off")
    ]


def resolve(settings: Settings | None, fields: dict[str, Any]) -> Settings:
    if settings is not None and not isinstance(settings, Settings):
        raise TypeError(f"settings must be a Settings, not {settings!r}")
    return (settings or Settings()).replace(**fields)
