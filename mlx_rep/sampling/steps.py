"""Sampling steps. Each sees the renormalised survivors of the one before, and leaves at least one.

Tokens that tie at a cut all stay, except in `TopK`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

import mlx.core as mx

from mlx_rep.processors.token_set import TokenSet
from mlx_rep.sampling import device, rows
from mlx_rep.sampling.candidates import Candidates
from mlx_rep.settings import check
from mlx_rep.settings.kinds import Ids


class Step:
    setting: str
    neutral: float  # The value at which the step does nothing.
    keeps_best = True  # Whether the most likely token is still the most likely afterwards.
    operand: mx.array  # The value as `apply` uses it, in the steps that take it as an array.

    def __init__(self, value: float) -> None:
        self.value = check(self.setting, value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.value})"

    def apply(self, candidates: Candidates) -> Candidates:
        raise NotImplementedError


class Temperature(Step):
    """Divide the logits. At 0, keep only the most likely token."""

    setting = "temperature"
    neutral = 1

    def __init__(self, value: float) -> None:
        super().__init__(value)
        self.operand = mx.array(min(max(self.value, 1e-30), 1e30), mx.float32)  # Never 0 or inf.

    def apply(self, candidates: Candidates) -> Candidates:
        if self.value == 0:
            return candidates.narrow(candidates.logits.argmax(-1, keepdims=True))
        if self.value == 1:
            return candidates
        # Gaps are at most 0, so they can't overflow upwards.
        return Candidates(candidates.gaps / self.operand, candidates.ids, best_is_zero=True)


class TopK(Step):
    """Keep exactly the k most likely tokens. Which of those tied for k-th stay is unspecified."""

    setting = "top_k"
    neutral = 0

    def apply(self, candidates: Candidates) -> Candidates:
        if self.value >= candidates.width:
            return candidates
        return candidates.narrow(rows.largest(candidates.logits, self.value))


class TopP(Step):
    """Keep the fewest likeliest tokens whose mass is at least p. https://arxiv.org/abs/1904.09751"""

    setting = "top_p"
    neutral = 1

    def __init__(self, value: float) -> None:
        super().__init__(value)
        self.operand = mx.array(1 - self.value, mx.float32)

    def apply(self, candidates: Candidates) -> Candidates:
        kept = _nucleus(candidates.logits, self.operand, device.is_cpu())
        return Candidates(kept, candidates.ids, best_is_zero=True)


@mx.compile
def _nucleus(logits: mx.array, spare: mx.array, _is_cpu: bool) -> mx.array:
    """Drop the least likely tokens whose mass is at most `spare`. Gives gaps.

    The device is an argument so that each gets its own trace.
    """
    gaps = logits - logits.max(-1, keepdims=True)
    weights = rows.exp(gaps)
    return mx.where(weights >= rows.crossing(weights, spare * rows.total(weights)), gaps, -mx.inf)


class MinP(Step):
    """Keep tokens at least p times as likely as the best. https://arxiv.org/abs/2407.01082"""

    setting = "min_p"
    neutral = 0

    def __init__(self, value: float) -> None:
        super().__init__(value)
        self.operand = mx.array([[math.log(self.value) if self.value else -math.inf]])

    def apply(self, candidates: Candidates) -> Candidates:
        return candidates.keep(candidates.gaps, self.operand)


class Typical(Step):
    """Keep the tokens whose surprise is nearest the entropy, until their mass exceeds p.

    https://arxiv.org/abs/2202.00666
    """

    setting = "typical_p"
    neutral = 1
    keeps_best = False

    def apply(self, candidates: Candidates) -> Candidates:
        # With g the gaps, |-ln p - entropy| = |g - E[g]|: the normaliser cancels.
        gaps = mx.maximum(candidates.gaps, -1e30)
        chances = candidates.probabilities()
        distance = mx.abs(gaps - rows.total(chances * gaps))
        cut = rows.crossing(distance, self.value * rows.total(chances), chances)
        return candidates.keep(-distance, -cut, best_stays=False)


class TopNSigma(Step):
    """Keep logits within n standard deviations of the best. https://arxiv.org/abs/2411.07641"""

    setting = "top_n_sigma"
    neutral = 0

    def apply(self, candidates: Candidates) -> Candidates:
        finite = (candidates.gaps > -mx.inf).astype(mx.float32)
        gaps = mx.maximum(candidates.gaps, -1e30) * finite
        count = rows.total(finite)
        spread = (gaps - rows.total(gaps) / count) * finite
        sigma = mx.sqrt(rows.total(spread.square()) / count)
        return candidates.keep(candidates.gaps, -self.value * sigma)


class XTC(Step):
    """Exclude Top Choices: of the tokens at or above `threshold`, all but the least likely.

    No coin is tossed. The result is the mixture of the two outcomes, weighted by `probability`.
    A `protected` token is neither removed nor counted as the one that stays.
    https://github.com/oobabooga/text-generation-webui/pull/6335
    """

    setting = "xtc_probability"
    neutral = 0
    keeps_best = False

    def __init__(
        self, probability: float, threshold: float = 0.1, protected: Iterable[int] = ()
    ) -> None:
        super().__init__(probability)
        self.threshold = check("xtc_threshold", threshold)
        self.protected = TokenSet(Ids().check("xtc_protected", protected))

    def __repr__(self) -> str:
        return f"XTC({self.value}, {self.threshold})"

    def apply(self, candidates: Candidates) -> Candidates:
        top = self._top_choices(candidates)
        whole = self._outcome(candidates)
        rest = self._outcome(candidates.keep(1.0 - top, mx.array([[1.0]]), best_stays=False))
        # (1 - q) * whole + q * rest, in logs. With m the top choices' mass, whole = (1 - m) * rest
        # on the other tokens. Normalising `rest` on its own keeps this exact when m rounds to 1.
        q = self.value
        others = rows.total(whole.probabilities() * ~top)
        logits = mx.where(
            top,
            whole.logprobs() + (math.log(1 - q) if q < 1 else -math.inf),
            rest.logprobs() + mx.log(q + (1 - q) * others),
        )
        return Candidates(logits, candidates.ids)

    def _top_choices(self, candidates: Candidates) -> mx.array:
        logits = candidates.logits
        qualifies = (candidates.probabilities() >= self.threshold) & (logits > -mx.inf)
        if self.protected:
            qualifies = qualifies & ~candidates.among(self.protected)
        return qualifies & (logits > mx.where(qualifies, logits, mx.inf).min(-1, keepdims=True))

    def _outcome(self, candidates: Candidates) -> Candidates:
        return candidates


class TemperedXTC(XTC):
    """XTC and then a temperature above 0, mixed afterwards, just as a coin would give them."""

    def __init__(self, xtc: XTC, temperature: Temperature) -> None:
        super().__init__(xtc.value, xtc.threshold, xtc.protected.ids)
        self._temperature = temperature

    def __repr__(self) -> str:
        return f"{super().__repr__()}, {self._temperature}"

    def _outcome(self, candidates: Candidates) -> Candidates:
        return self._temperature.apply(candidates)
