"""Steps, then a draw."""

from __future__ import annotations

import math
import random
import warnings
from collections.abc import Iterable
from typing import cast

import mlx.core as mx

from mlx_rep.sampling import device, rows
from mlx_rep.sampling.candidates import Candidates
from mlx_rep.sampling.steps import (
    XTC,
    MinP,
    Step,
    Temperature,
    TemperedXTC,
    TopK,
    TopNSigma,
    TopP,
    Typical,
)
from mlx_rep.settings import check

_TRACEABLE = {kind.setting: kind for kind in (TopK, TopP, MinP, Temperature)}


class Sampler:
    """Draws tokens from logits or log-probabilities of shape (..., V), each row on its own.

    The order is llama.cpp's: top-n-sigma, top-k, typical, top-p, min-p, XTC, temperature.
    A sampler owns its randomness, so a seed gives the same tokens whatever else is running.
    """

    def __init__(
        self,
        temperature: float = 1.0,
        *,
        top_k: int = 0,
        top_p: float = 1.0,
        min_p: float = 0.0,
        typical_p: float = 1.0,
        top_n_sigma: float = 0.0,
        xtc_probability: float = 0.0,
        xtc_threshold: float = 0.1,
        xtc_protected: Iterable[int] = (),
        seed: int | None = None,
    ) -> None:
        filters = [
            TopNSigma(top_n_sigma),
            TopK(top_k),
            Typical(typical_p),
            TopP(top_p),
            MinP(min_p),
        ]
        xtc = XTC(xtc_probability, xtc_threshold, xtc_protected)
        heat = Temperature(temperature)
        if xtc_probability and xtc_threshold > 0.5:
            warnings.warn(
                f"xtc_threshold={xtc_threshold} turns XTC off: no two tokens can both exceed 0.5",
                stacklevel=2,
            )
        last = [TemperedXTC(xtc, heat)] if xtc_probability and temperature else [xtc, heat]
        self._set_up([*filters, *last], seed)

    @classmethod
    def from_steps(cls, steps: Iterable[Step], seed: int | None = None) -> Sampler:
        """A sampler that runs exactly these steps, in this order."""
        self = cls.__new__(cls)
        self._set_up(list(steps), seed)
        return self

    def _set_up(self, steps: list[Step], seed: int | None) -> None:
        for step in steps:
            if not isinstance(step, Step):
                raise TypeError(f"{step!r} is not a sampling step, such as TopK(40)")
        seed = check("seed", seed)
        self.random = random.Random(None if seed is None else str(seed))
        steps = [step for step in steps if step.value != step.neutral]
        zeros = [i for i, step in enumerate(steps) if type(step) is Temperature and not step.value]
        if zeros:
            end = zeros[0]
            while end and steps[end - 1].keeps_best:
                end -= 1
            if idle := steps[end : zeros[0]] + steps[zeros[0] + 1 :]:
                names = ", ".join(f"{step.setting}={step.value}" for step in idle)
                warnings.warn(f"{names} can't matter at temperature 0", stacklevel=3)
            steps = [*steps[:end], Temperature(0)]
        self._steps = steps
        self._heat = Temperature(1)
        if steps and isinstance(last := steps[-1], Temperature):  # The draw fuses this one.
            self._steps = steps[:-1]
            self._heat = last
        self._plan_a_trace([*self._steps, self._heat])

    def _plan_a_trace(self, steps: list[Step]) -> None:
        """Only a top-k and a temperature of 1 shape the graph. Other values go in as arrays."""
        self._plan: tuple | None = None
        if all(type(step) in _TRACEABLE.values() and step.value for step in steps):
            shaping = [s.value if type(s) is TopK or s.value == 1 else 0.5 for s in steps]
            self._plan = tuple((step.setting, value) for step, value in zip(steps, shaping))
            self._operands = [step.operand for step in steps if type(step) is not TopK]
            self._narrowest = min((s.value for s in steps if type(s) is TopK), default=2**31)

    def __call__(self, logits: mx.array) -> mx.array:
        """Token ids, of shape (...)."""
        batch = _as_batch(logits)
        if not self._heat.value:
            candidates = _filtered(batch, self._steps)
            tokens = candidates.tokens(candidates.logits.argmax(-1, keepdims=True))
        elif self._plan is None:
            candidates = _filtered(batch, self._steps)
            tokens = _draw(candidates, self._heat, self._bits(len(batch), candidates.width))
        else:
            bits = self._bits(len(batch), min(batch.shape[-1], self._narrowest))
            tokens = _traced(batch, bits, self._plan, self._operands, device.is_cpu())
        return tokens.reshape(logits.shape[:-1])

    def probabilities(self, logits: mx.array) -> mx.array:
        """The distribution that a call draws from: float32, of the logits' shape."""
        candidates = self._heat.apply(_filtered(_as_batch(logits), self._steps))
        chances = candidates.probabilities()
        if candidates.ids is not None:
            spread = mx.zeros((chances.shape[0], logits.shape[-1]))
            chances = spread.at[mx.arange(chances.shape[0])[:, None], candidates.ids].add(chances)
        return chances.reshape(logits.shape)

    def __repr__(self) -> str:
        return f"<Sampler {self._steps + [self._heat] * (self._heat.value != 1)}>"

    def _bits(self, count: int, width: int) -> mx.array:
        """Random uint32s for `_draw`. So few are needed that the host makes them."""
        shape = (count, width) if count * width <= rows.BLOCK else (2, count, 1)
        data = memoryview(self.random.randbytes(4 * math.prod(shape)))
        return mx.array(data.cast("I", shape))  # type: ignore[arg-type]


def _as_batch(logits: mx.array) -> mx.array:
    if not logits.ndim or not logits.size:
        raise ValueError(f"logits must have a non-empty shape (..., V), not {logits.shape}")
    return logits if logits.ndim == 2 else logits.reshape(-1, logits.shape[-1])


def _filtered(batch: mx.array, steps: list[Step]) -> Candidates:
    candidates = Candidates(batch.astype(mx.float32))
    for step in steps:
        candidates = step.apply(candidates)
    return candidates


def _draw(candidates: Candidates, heat: Temperature, bits: mx.array) -> mx.array:
    """A token for each row."""
    if candidates.logits.size <= rows.BLOCK:
        return candidates.tokens(rows.race(candidates.gaps, heat.operand, bits))
    return candidates.tokens(rows.draw(heat.apply(candidates).weights, bits))


@mx.compile
def _traced(
    batch: mx.array, bits: mx.array, plan: tuple, operands: list[mx.array], _is_cpu: bool
) -> mx.array:
    """The usual chains as one graph, fused across steps. One trace serves all of their values."""
    steps: list[Step] = [_TRACEABLE[name](value) for name, value in plan]
    for step, operand in zip((s for s in steps if type(s) is not TopK), operands):
        step.operand = operand
    return _draw(_filtered(batch, steps[:-1]), cast(Temperature, steps[-1]), bits)
