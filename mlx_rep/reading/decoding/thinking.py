"""What a model thinks before it answers, which is no part of the page."""

from __future__ import annotations

# How families open and close it.
_MARKS = {
    "<think>": "</think>",
    "<mm:think>": "</mm:think>",
    "<|channel>thought": "<channel|>",
    "◁think▷": "◁/think▷",
}


def without_thinking(answer: str, prompt_end: str) -> str:
    """Return the answer with line breaks in place of its thinking, so that every span still holds.

    Thinking opens at the answer's start or at the prompt's end. A mark elsewhere is the page's own.
    """
    for opening, closing in _MARKS.items():
        if answer.lstrip().startswith(opening) or prompt_end.rstrip().endswith(opening):
            said = answer.partition(closing)[2].lstrip()
            return said.rjust(len(answer), "\n")
    return answer
