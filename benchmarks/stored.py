"""A picture's embeddings, kept on disk: they are slow to make, and no setting changes them."""

import hashlib
from pathlib import Path
from typing import Any

import mlx.core as mx
import numpy as np
from mlx_vlm.models.base import InputEmbeddingsFeatures

import mlx_rep
from mlx_rep.models.tiles import with_tiled_tower

STORE = Path(".cache/study")


def with_stored_embeddings(name: str) -> mlx_rep.VLM:
    vlm = mlx_rep.load(name)
    encode = with_tiled_tower(vlm.model).get_input_embeddings
    folder = STORE / Path(name).name
    folder.mkdir(parents=True, exist_ok=True)

    def stored(ids: mx.array, pixels: mx.array | None = None, **more: Any) -> Any:
        if pixels is None:
            return encode(ids, pixels, **more)
        data = np.array(ids, np.int64).tobytes() + np.array(pixels).tobytes()
        file = folder / f"{hashlib.sha256(data).hexdigest()[:20]}.npy"
        if not file.exists():
            partial = file.with_suffix(".part.npy")
            mx.save(str(partial), encode(ids, pixels, **more).inputs_embeds)
            partial.rename(file)
        return InputEmbeddingsFeatures(inputs_embeds=mx.load(str(file)))

    vlm.model.get_input_embeddings = stored
    return vlm
