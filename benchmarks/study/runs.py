"""Reading one page under one setting, with mlx-vlm's loop or with ours."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import mlx.core as mx
from mlx_vlm.generate import generate_step

import mlx_rep
from benchmarks.study.pages import Page
from benchmarks.study.shared_model import SharedModel
from mlx_rep.inputs.prompts import to_messages
from mlx_rep.models.model import Model

FOLDER = Path(".cache/study")
# A model, its prompt and the token limit. A right reading fits well within it.
READER = "ibm-granite/granite-docling-258M", "Convert this page to docling.", 1024
DESCRIBER = "HuggingFaceTB/SmolVLM-256M-Instruct", "Describe this image in detail.", 2048


@cache
def shared(name: str) -> mlx_rep.VLM:
    vlm = mlx_rep.load(name)
    return mlx_rep.VLM(SharedModel(vlm.model, FOLDER / Path(name).name), vlm.processor)


def run(page: Page, size: int, loop: str, fields: dict) -> dict:
    name, prompt, limit = DESCRIBER if page.half == "scene" else READER
    vlm = shared(name)
    vlm.model.expect(Model(vlm.model, vlm.processor).classes.encode(page.text.replace("\n", " ")))
    if loop == "mlx_rep":
        result = vlm.generate(prompt, page.image, max_tokens=limit, max_image_size=size, **fields)
        spent = result.generation_tokens + result.discarded_tokens
        return {
            "text": result.text,
            "end": result.finish_reason,
            "spent": spent,
            "rewinds": result.rewinds,
        }

    # The same pixels and prompt, then mlx-vlm's own loop and penalty.
    settings = mlx_rep.Settings(max_image_size=size)
    source = Model(vlm.model, vlm.processor).prepare(
        to_messages(prompt, page.image, settings), settings
    )
    arrays, tokens = dict(source.arrays), []
    inputs = arrays.pop("pixel_values"), arrays.pop("attention_mask")
    for token, _ in generate_step(
        mx.array([source.tokens]),
        vlm.model,
        *inputs,
        max_tokens=limit,
        temperature=0,
        **fields,
        **arrays,
    ):
        if token in Model(vlm.model, vlm.processor).classes.end:
            break
        tokens.append(token)
    end = "length" if len(tokens) == limit else "stop"
    return {
        "text": vlm.processor.tokenizer.decode(tokens),
        "end": end,
        "spent": len(tokens),
        "rewinds": 0,
    }
