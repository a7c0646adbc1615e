"""Stop vision-language models from repeating themselves without corrupting what they read.

The names in `__all__`, and those of `mlx_rep.compat`, are the public API. The rest is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from mlx_rep.models import blas as _blas

_blas.preload()  # Only works before mlx.core is imported, so every import below waits.

if TYPE_CHECKING:
    from mlx_rep.adapters import as_logits_processor, hooks
    from mlx_rep.chat import Chat
    from mlx_rep.engine.verbatim import Verbatim
    from mlx_rep.guards.loops import Loop, find_loop
    from mlx_rep.inputs.images import load_image
    from mlx_rep.iterator import TokenIterator
    from mlx_rep.processors.bans import BanTokens, LogitBias
    from mlx_rep.processors.chain import Chain
    from mlx_rep.processors.protocol import LogitProcessor
    from mlx_rep.processors.repetition import MaskedRepetitionContext, RepetitionContext
    from mlx_rep.processors.sequences import DRY, NoRepeatNGram
    from mlx_rep.processors.window import PenaltyWindow
    from mlx_rep.reading.document import Document
    from mlx_rep.reading.export.tables import Table
    from mlx_rep.result import Chunk, Comparison, Doubt, Result
    from mlx_rep.result.elements import Cell, Element, Link
    from mlx_rep.result.extraction import Extraction, Field
    from mlx_rep.runs.extract import extract
    from mlx_rep.runs.read import read
    from mlx_rep.sampling.sampler import Sampler
    from mlx_rep.sampling.steps import XTC, MinP, Temperature, TopK, TopNSigma, TopP, Typical
    from mlx_rep.settings import Settings
    from mlx_rep.vlm import VLM, load

_HOMES = {
    "adapters": ["as_logits_processor", "hooks"],
    "guards.loops": ["Loop", "find_loop"],
    "inputs.images": ["load_image"],
    "processors.bans": ["BanTokens", "LogitBias"],
    "processors.chain": ["Chain"],
    "processors.protocol": ["LogitProcessor"],
    "processors.repetition": ["MaskedRepetitionContext", "RepetitionContext"],
    "processors.sequences": ["DRY", "NoRepeatNGram"],
    "processors.window": ["PenaltyWindow"],
    "result": ["Chunk", "Comparison", "Doubt", "Result"],
    "reading.document": ["Document"],
    "result.elements": ["Cell", "Element", "Link"],
    "runs.read": ["read"],
    "runs.extract": ["extract"],
    "engine.verbatim": ["Verbatim"],
    "result.extraction": ["Extraction", "Field"],
    "reading.export.tables": ["Table"],
    "sampling.sampler": ["Sampler"],
    "sampling.steps": ["XTC", "MinP", "Temperature", "TopK", "TopNSigma", "TopP", "Typical"],
    "settings": ["Settings"],
    "chat": ["Chat"],
    "iterator": ["TokenIterator"],
    "vlm": ["VLM", "load"],
}

__all__ = [
    "DRY",
    "VLM",
    "XTC",
    "BanTokens",
    "Cell",
    "Chain",
    "Chat",
    "Chunk",
    "Comparison",
    "Document",
    "Doubt",
    "Element",
    "Extraction",
    "Field",
    "Link",
    "LogitBias",
    "LogitProcessor",
    "Loop",
    "MaskedRepetitionContext",
    "MinP",
    "NoRepeatNGram",
    "PenaltyWindow",
    "RepetitionContext",
    "Result",
    "Sampler",
    "Settings",
    "Table",
    "Temperature",
    "TokenIterator",
    "TopK",
    "TopNSigma",
    "TopP",
    "Typical",
    "Verbatim",
    "as_logits_processor",
    "extract",
    "find_loop",
    "hooks",
    "load",
    "load_image",
    "read",
]  # fmt: skip


def __getattr__(name: str) -> object:
    """Import on first use: mlx-vlm takes seconds, and the sampler doesn't need it."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(_import_module(f"mlx_rep.{module}"), name)
    raise AttributeError(f"module 'mlx_rep' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
