"""Long prompts are their makers' prose, which this package doesn't carry."""

from __future__ import annotations


def makers_prompt(name: str, ours: str) -> str:
    """The prompt of this name in Docling, if the `prompts` extra is installed, and else ours."""
    try:
        from docling.datamodel import vlm_prompts
    except ImportError:
        return ours
    return getattr(vlm_prompts, name, ours)
