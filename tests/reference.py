"""The definitions, in plain float64."""

from collections import Counter

import numpy as np


def penalise(logits, history, mask, size, repetition, presence=0, frequency=0, skip=False):
    slots = [(t, m) for t, m in zip(history, mask) if not (skip and m)][-size:]
    out = np.array(logits, float)
    for token, count in Counter(t for t, m in slots if not m and 0 <= t < len(out)).items():
        out[token] = out[token] * repetition if out[token] <= 0 else out[token] / repetition
        out[token] -= count * frequency + presence
    return out


def dry(logits, window, multiplier, base, allowed, breakers, masked):
    n = len(window)
    ends = [e for b in breakers for e in range(len(b), n + 1) if window[e - len(b) : e] == b]
    cap, longest = n - max(ends, default=0), {}
    for j in range(n - 1):
        length = 0
        while length <= j and length < cap and window[j - length] == window[n - 1 - length]:
            length += 1
        if length >= allowed:
            longest[window[j + 1]] = max(length, longest.get(window[j + 1], 0))
    out = np.array(logits, float)
    for token, length in longest.items():
        if [token] not in breakers and token not in masked and 0 <= token < len(out):
            out[token] -= multiplier * base ** (length - allowed)
    return out


def no_repeat(logits, window, size, masked):
    seen = {tuple(window[i : i + size]) for i in range(len(window) - size + 1)}
    prefix = window[len(window) - size + 1 :]
    return [
        -np.inf if (*prefix, t) in seen and t not in masked else x for t, x in enumerate(logits)
    ]


def softmax(x):
    weights = np.exp(x - x.max())
    return weights / weights.sum()


def _only(x, ids):
    out = np.full_like(x, -np.inf)
    out[ids] = x[ids]
    return out


def top_choices(x, threshold, protected=()):
    p = softmax(x)
    ranked = [t for t in np.argsort(-x) if p[t] >= threshold and p[t] > 0 and t not in protected]
    return ranked[:-1]


def step(x, name, value, *more):
    p, ranked = softmax(x), np.argsort(-x, kind="stable")
    if name == "Temperature":
        return x / value if value else _only(x, ranked[:1])
    if name == "TopK":
        return _only(x, ranked[: value or None])
    if name == "TopP":
        return (
            _only(x, ranked[: np.searchsorted(p[ranked].cumsum(), value) + 1]) if value < 1 else x
        )
    if name == "MinP":
        return _only(x, p >= value * p.max())
    if name == "TopNSigma":
        return _only(x, x >= x.max() - value * x[np.isfinite(x)].std()) if value else x
    with np.errstate(divide="ignore"):
        if name == "Typical":
            entropy = -(p[p > 0] * np.log(p[p > 0])).sum()
            ranked = np.argsort(np.abs(-np.log(p) - entropy))
            count = np.searchsorted(p[ranked].cumsum(), value, "right") + 1
            return _only(x, ranked[:count]) if value < 1 else x
        assert name == "XTC"
        rest = x.copy()
        rest[top_choices(x, *more)] = -np.inf
        return np.log((1 - value) * p + value * softmax(rest))


def distribution(logits, steps):
    x = np.array(logits, float)
    for name, *arguments in steps:
        x = step(x, name, *arguments)
    return softmax(x)
