"""How deep a JSON text is, and where a loop in it can be left."""

from __future__ import annotations

from typing import NamedTuple


class Nesting(NamedTuple):
    """How deep a place in a JSON text is. A string counts as one more level."""

    depth: int = 0
    in_string: bool = False
    is_escaped: bool = False

    def after(self, text: str) -> Nesting:
        """Return the nesting once this text has followed."""
        depth, in_string, is_escaped = self
        for mark in text:
            if is_escaped or (in_string and mark == "\\"):
                is_escaped = not is_escaped
            elif mark == '"':
                depth = depth + (-1 if in_string else 1)
                in_string = not in_string
            elif not in_string:
                depth += (mark in "[{") - (mark in "]}")
        return Nesting(depth, in_string, is_escaped)


class WayOut(NamedTuple):
    """Cut at `place`, and close what is open at `depth`. None stands for just one number."""

    place: int
    depth: int | None


def way_out(text: str, second_copy: int) -> WayOut:
    """Find where to leave the innermost string, array or object that holds the whole loop.

    An array or an object is left between two items.
    """
    start = max(second_copy - 2, 0)  # A copy may begin just after its comma.
    states = [Nesting().after(text[:start])]
    for mark in text[start:]:
        states.append(states[-1].after(mark))
    inside = states[second_copy - start + 1 :]
    depth = min(state.depth for state in inside)
    if all(state.in_string for state in inside):
        return WayOut(second_copy, depth)
    between = (at for at, state in enumerate(states[:-1], start) if state == Nesting(depth))
    comma = next((at for at in between if text[at] == ","), None)
    return WayOut(second_copy, None) if comma is None else WayOut(comma, depth)
