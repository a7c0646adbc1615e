"""Passwords for PDFs. They are held in memory, and never stored."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from mlx_rep.settings.kinds import Text

_TRIES = 3


class Passwords:
    """Holds those that were given or typed so far. `ask` is given a file's name."""

    def __init__(self, given: str | None = None, ask: Callable[[str], str] | None = None) -> None:
        self._known = [] if given is None else [Text().check("password", given)]
        self._ask = ask
        self._given_up: set[str] = set()

    def __repr__(self) -> str:
        return "Passwords()"

    def __getstate__(self) -> dict[str, object]:
        """Another process can't ask."""
        return vars(self) | {"_ask": None}

    def candidates(self, name: str) -> Iterator[str | None]:
        """No password, then the known ones, and then what is typed. An empty line gives up."""
        yield None
        yield from self._known
        for _ in range(_TRIES if name not in self._given_up else 0):
            if not self._ask or not (typed := self._ask(name)):
                break
            self._known.append(typed)
            yield typed
        self._given_up.add(name)
