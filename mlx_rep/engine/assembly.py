"""From Settings to processors and a sampler, for our own loop and for hooks alike."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import mlx.core as mx

from mlx_rep.models import pauses
from mlx_rep.models.token_classes import TokenClasses
from mlx_rep.processors.bans import BanTokens, LogitBias, MinTokens
from mlx_rep.processors.chain import Hook, OwnMask
from mlx_rep.processors.protocol import LogitProcessor
from mlx_rep.processors.repetition import MaskedRepetitionContext
from mlx_rep.processors.ring import EVERYTHING
from mlx_rep.processors.sequences import DRY, NoRepeatNGram
from mlx_rep.sampling.sampler import Sampler
from mlx_rep.settings import SAMPLING, Settings, asks_for_a_penalty, group, set_directly

Processors: TypeAlias = Sequence[LogitProcessor | Hook]
SampleFunction: TypeAlias = Callable[[mx.array], mx.array]

# A penalty and its window. A description takes up again what it said some paragraphs ago.
_ON_WORDS = 1.15, 256


def exempt_ids(settings: Settings, classes: TokenClasses) -> dict[str, frozenset[int]]:
    """The ids that penalties leave alone, by class."""
    listed = [[t] if isinstance(t, int) else classes.encode(t) for t in settings.exempt_tokens]
    by_class = {name: getattr(classes, name) for name in settings.exempt}
    return {"exempt_tokens": frozenset().union(*listed), **by_class}


def end_ids(settings: Settings, classes: TokenClasses) -> frozenset[int]:
    """Return the ids that end an answer: the model's own, and any `eos_tokens`."""
    return classes.end | set(_ids("eos_tokens", settings, classes))


def _ids(name: str, settings: Settings, classes: TokenClasses) -> list[int]:
    return [t if isinstance(t, int) else classes.single(name, t) for t in getattr(settings, name)]


def build_processors(
    settings: Settings,
    classes: TokenClasses,
    callers: Processors | None = None,
) -> list[LogitProcessor | Hook]:
    """Return the processors in order: biases, bans, penalties, DRY, n-grams, the caller's own.

    The default penalty is not among them. It waits until the answer repeats itself.
    """
    fixed: list[LogitProcessor] = []
    if settings.logit_bias:
        fixed.append(LogitBias(dict(settings.logit_bias)))
    if settings.ban_tokens:
        fixed.append(BanTokens(_ids("ban_tokens", settings, classes)))
    if settings.min_tokens:
        fixed.append(MinTokens(settings.min_tokens, end_ids(settings, classes)))

    if not settings.json_schema:
        _warn_idle(settings, "without json_schema", "schema_in_prompt", "field_confidence")

    exempt = exempt_ids(settings, classes)
    penalties = _penalties(settings, frozenset().union(*exempt.values()))
    # Runs of digits and dots are the very job of DRY and n-grams, so structure is never exempt.
    spared = frozenset().union(*(ids for name, ids in exempt.items() if name != "structure"))
    sequences = [*_dry(settings, classes, spared), *_ngrams(settings, spared)]
    may_penalise_later = waits_for_evidence(settings, callers)
    if not (penalties or sequences or callers or may_penalise_later):
        _warn_idle(settings, "with no penalty", "exempt", "exempt_tokens", "penalize_prompt")
    shielded = [OwnMask(processor, not settings.penalize_prompt) for processor in sequences]
    return [*fixed, *penalties, *shielded, *(callers or ())]


def build_sampler(settings: Settings, classes: TokenClasses) -> Sampler:
    """Return the settings' sampler. XTC spares newlines, markup and end tokens."""
    protected: Iterable[int] = ()
    if settings.xtc_probability:
        protected = classes.vocabulary.newlines | classes.special | classes.end
    else:
        _warn_idle(settings, "without xtc_probability", "xtc_threshold")
    return Sampler(**{n: getattr(settings, n) for n in group(SAMPLING)}, xtc_protected=protected)


def penalties_after_a_loop(
    settings: Settings, classes: TokenClasses, callers: Processors | None
) -> list[LogitProcessor]:
    """Return the penalties that an answer goes on under once a loop of words has been rewound.

    One has no exemptions, since what has looped may be digits or markup. The other is the default
    masked penalty, whose ring is filled from all the tokens that are kept.
    """
    plain = OwnMask(MaskedRepetitionContext(1.1, 64), mask_prompt=False)
    if not waits_for_evidence(settings, callers):
        return [plain]
    exempt = frozenset().union(*exempt_ids(settings, classes).values())
    shape = settings.repetition_penalty, settings.repetition_context_size
    return [plain, MaskedRepetitionContext(*shape, masked_token_ids=exempt, skip_masked=True)]


def penalty_on_words(settings: Settings, classes: TokenClasses) -> LogitProcessor:
    """Return the penalty for prose that has begun to repeat itself.

    All tokens but those that begin a word are masked, so it can change which word comes, and never
    how a name or a serial number is spelt.
    """
    exempt = classes.vocabulary.within_words.union(*exempt_ids(settings, classes).values())
    return MaskedRepetitionContext(*_ON_WORDS, masked_token_ids=exempt, skip_masked=True)


def waits_for_evidence(settings: Settings, callers: Processors | None) -> bool:
    """Whether the default penalty starts once the text repeats. A caller's own replace it."""
    return settings.on_loop == "rewind" and callers is None and not asks_for_a_penalty(settings)


def _penalties(settings: Settings, exempt: Iterable[int]) -> list[LogitProcessor]:
    """Return one processor for each window size that a penalty uses."""
    repetition = settings.repetition_penalty if asks_for_a_penalty(settings) else 1.0
    penalties = {"presence": settings.presence_penalty, "frequency": settings.frequency_penalty}
    shared = settings.repetition_context_size
    by_window: dict[int, dict[str, Any]] = {}
    if repetition != 1:
        by_window[shared] = {"repetition_penalty": repetition}
    for name, penalty in penalties.items():
        own = getattr(settings, f"{name}_context_size")
        if penalty:
            by_window.setdefault(shared if own is None else own, {})[f"{name}_penalty"] = penalty
        else:
            _warn_idle(settings, f"without {name}_penalty", f"{name}_context_size")
    if shared not in by_window:
        _warn_idle(settings, "with no penalty", "repetition_context_size")
    return [
        MaskedRepetitionContext(
            given.pop("repetition_penalty", 1.0),
            _window(size),
            **given,
            masked_token_ids=exempt,
            skip_masked=True,
        )
        for size, given in by_window.items()
        if size
    ]


def _dry(settings: Settings, classes: TokenClasses, spared: Iterable[int]) -> list[LogitProcessor]:
    if not settings.dry_multiplier:
        names = "dry_base", "dry_allowed_length", "dry_context_size", "dry_breakers"
        _warn_idle(settings, "without dry_multiplier", *names)
        return []
    if not (size := _window(settings.dry_context_size)):
        return []
    breakers = []
    for text in settings.dry_breakers:
        pauses.pause()
        breakers += [[token] for token in classes.vocabulary.containing(text)]
        if len(text) > 1 and (ids := classes.encode(text)):
            breakers.append(ids)
    shape = settings.dry_multiplier, settings.dry_base, settings.dry_allowed_length
    return [DRY(*shape, size, breakers=breakers, masked_token_ids=spared)]


def _ngrams(settings: Settings, spared: Iterable[int]) -> list[LogitProcessor]:
    if not settings.no_repeat_ngram_size:
        _warn_idle(settings, "without no_repeat_ngram_size", "no_repeat_ngram_window")
        return []
    if not (size := _window(settings.no_repeat_ngram_window)):
        return []
    return [NoRepeatNGram(settings.no_repeat_ngram_size, size, masked_token_ids=spared)]


def _window(size: int) -> int:
    return EVERYTHING if size == -1 else size


def _warn_idle(settings: Settings, why: str, *names: str) -> None:
    """Warn about those of these settings that the user has set, and that can't matter."""
    if idle := [name for name in names if name in set_directly(settings)]:
        warnings.warn(f"{', '.join(idle)} can't matter {why}", stacklevel=2)
