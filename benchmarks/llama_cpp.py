"""llama.cpp's samplers through ctypes, with no model: an oracle and a speed peer.

Install conda-forge's `llama.cpp=*=cpu*`, and activate its environment or set LLAMA_LIBRARY to the
path of libllama.
"""

from __future__ import annotations

import ctypes as c
import ctypes.util
import os
from functools import cache
from pathlib import Path

import numpy as np

ABSENT = "llama.cpp's library was not found: install conda-forge's llama.cpp, or set LLAMA_LIBRARY"
TOKEN = np.dtype([("id", "i4"), ("logit", "f4"), ("p", "f4")])


class TokenArray(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("size", c.c_size_t),
        ("selected", c.c_int64),
        ("sorted", c.c_bool),
    ]


@cache
def library() -> c.CDLL | None:
    conda = Path(os.environ.get("CONDA_PREFIX", "."), "lib").glob("libllama.[sd][oy]*")
    path = os.environ.get("LLAMA_LIBRARY") or next(conda, None) or ctypes.util.find_library("llama")
    return c.CDLL(str(path)) if path else None


def _call(name: str, *arguments: object) -> c.c_void_p:
    function = getattr(library(), f"llama_sampler_{name}")
    function.restype = c.c_void_p
    return c.c_void_p(function(*(c.c_float(a) if isinstance(a, float) else a for a in arguments)))


class LlamaChain:
    """Takes `Sampler`'s arguments. `penalties` is (window, repetition, frequency, presence)."""

    def __init__(self, width: int, penalties: tuple | None = None, **settings: float) -> None:
        one = c.c_size_t(1)
        steps = [("penalties", *penalties)] if penalties else []
        for setting, name, *more in [
            ("top_n_sigma", "top_n_sigma"),
            ("top_k", "top_k"),
            ("typical_p", "typical", one),
            ("top_p", "top_p", one),
            ("min_p", "min_p", one),
            ("xtc_probability", "xtc", settings.get("xtc_threshold", 0.1), one, 0),
        ]:
            if settings.get(setting):
                steps.append((name, settings[setting], *more))
        temperature = settings.get("temperature", 1.0)
        steps += [("temp", temperature), ("dist", 0)] if temperature else [("greedy",)]
        self.chain = _call("chain_init", c.c_bool(True))
        for name, *arguments in steps:
            _call("chain_add", self.chain, _call(f"init_{name}", *arguments))
        self.tokens, self.ids = np.zeros(width, TOKEN), np.arange(width, dtype="i4")

    def _apply(self, logits: np.ndarray) -> TokenArray:
        self.tokens["id"], self.tokens["logit"] = self.ids, logits
        array = TokenArray(self.tokens.ctypes.data, len(logits), -1, False)
        _call("apply", self.chain, c.byref(array))
        return array

    def accept(self, token: int) -> None:
        _call("accept", self.chain, token)

    def step(self, logits: np.ndarray) -> None:
        self.accept(int(self.tokens["id"][self._apply(logits).selected]))

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        array = self._apply(logits)
        first = (array.data - self.tokens.ctypes.data) // TOKEN.itemsize  # XTC moves the pointer.
        survivors = self.tokens[first : first + array.size]
        chances = np.zeros(len(logits))
        chances[survivors["id"]] = survivors["p"]
        return chances
