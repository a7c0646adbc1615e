"""A real model that never does the same work twice, so that many settings fit on a CPU.

Settings mostly agree for long stretches, and runaways are easy to predict. So each image is
encoded once, the logits after each token prefix are kept on disk, and a forward pass also scores
a guess at what follows. Guesses only fill the store: they never choose a token.
"""

from __future__ import annotations

import hashlib
import sqlite3
from pathlib import Path
from typing import Any

import mlx.core as mx
import numpy as np
from mlx_vlm.models.base import InputEmbeddingsFeatures, LanguageModelOutput
from mlx_vlm.models.cache import make_prompt_cache

from benchmarks.stored import embeddings_file

# Only the best logits are stored. Greedy decoding is exact while fewer than this many of them are
# penalised or banned in one step.
KEPT = 256
ORDERS = (24, 12, 6, 3, 2)


class TokenPath:
    """Stands where the key-value cache would: the tokens fed since the prompt."""

    state = ()

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.key = ""  # Of the prompt.

    def is_trimmable(self) -> bool:
        return True

    def trim(self, count: int) -> int:
        del self.tokens[len(self.tokens) - count :]
        return count


class Guesser:
    """Predicts a continuation from the n-grams seen so far."""

    def __init__(self) -> None:
        self.next: dict[tuple[int, ...], int] = {}

    def learn(self, context: list[int], token: int) -> None:
        self.next.update({tuple(context[-n:]): token for n in ORDERS})

    def guess(self, context: list[int], count: int) -> list[int]:
        tokens = list(context)
        for _ in range(count):
            known = [key for n in ORDERS if (key := tuple(tokens[-n:])) in self.next]
            if not known:
                break
            tokens.append(self.next[known[0]])
        return tokens[len(context) :]


class SharedModel:
    """Wraps a decoder-only mlx-vlm model, for mlx-vlm's loop and ours alike."""

    no_chunked_prefill = True

    def __init__(self, model: Any, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.model, self.config, self.folder = model, model.config, folder
        self.model_path = model.model_path
        self.guesser, self.reach, self.key = Guesser(), 6, ""

    @property
    def language_model(self) -> SharedModel:
        return self

    def make_cache(self) -> list[TokenPath]:
        return [TokenPath()]

    def expect(self, tokens: list[int]) -> None:
        """Hint at text that is likely to come up."""
        for end in range(1, len(tokens)):
            self.guesser.learn(tokens[:end], tokens[end])

    def get_input_embeddings(
        self, input_ids: mx.array, pixel_values: mx.array, **inputs: Any
    ) -> Any:
        encode = self.model.get_input_embeddings
        self._turn_to(embeddings_file(encode, self.folder, input_ids, pixel_values, **inputs).stem)
        return InputEmbeddingsFeatures(inputs_embeds=self.prompt)

    def __call__(
        self, inputs: mx.array, *, cache: list[TokenPath], inputs_embeds: Any = None, **_: Any
    ) -> Any:
        path = cache[0].tokens
        cache[0].key = cache[0].key or self.key
        self._turn_to(cache[0].key)
        if inputs_embeds is None:
            for token in inputs[0].tolist():
                self.guesser.learn(path, token)
                path.append(token)
        query = "select ids, logits from best where path = ?", [_digest(path)]
        if not (row := self.store.execute(*query).fetchone()):
            self._compute(path)
            row = self.store.execute(*query).fetchone()
        logits = np.full(self.config.text_config.vocab_size, -1e4, np.float32)
        logits[np.frombuffer(row[0], np.int32)] = np.frombuffer(row[1], np.float32)
        return LanguageModelOutput(logits=mx.array(logits)[None, None])

    def _turn_to(self, key: str) -> None:
        if key != self.key:
            file = self.folder / f"{key}.npy"
            self.key, self.prompt, self.fed = key, mx.load(str(file)), None
            self.store = sqlite3.connect(file.with_suffix(".db"), isolation_level=None, timeout=60)
            self.store.execute("pragma synchronous = off")
            self.store.execute("create table if not exists best (path primary key, ids, logits)")

    def _compute(self, path: list[int]) -> None:
        forward = self.model.language_model
        if self.fed is None:
            self.cache, self.fed = make_prompt_cache(forward), []
            logits = forward(None, inputs_embeds=self.prompt, cache=self.cache).logits
            self._keep([], np.array(logits[0, -1]))
        if not path:
            return
        shared = 0
        while shared < min(len(self.fed), len(path) - 1) and self.fed[shared] == path[shared]:
            shared += 1
        for layer in self.cache:
            layer.trim(len(self.fed) - shared)
        self.fed = path + self.guesser.guess(path, self.reach)
        logits = forward(mx.array([self.fed[shared:]]), cache=self.cache).logits
        for end, row in enumerate(np.array(logits[0, len(path) - 1 - shared :]), len(path)):
            self._keep(self.fed[:end], row)
            if end < len(self.fed) and row[self.fed[end]] < row.max() - 4:
                break
        self.reach = min(47, max(7, 2 * (end - len(path))))

    def _keep(self, path: list[int], logits: np.ndarray) -> None:
        ids = np.argpartition(logits, -KEPT)[-KEPT:].astype(np.int32)
        row = _digest(path), ids.tobytes(), logits[ids].tobytes()
        self.store.execute("insert or ignore into best values (?, ?, ?)", row)


def _digest(path: list[int]) -> bytes:
    return hashlib.sha256(np.array(path, np.int32).tobytes()).digest()[:16]
