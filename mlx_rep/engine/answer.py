"""An answer in progress, below the text: a sequence and the runner that it decodes on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from mlx_rep.engine.drafter import Drafter, price_of_guesses
from mlx_rep.engine.sequence import Decision, Sequence
from mlx_rep.models.memory import CacheSize
from mlx_rep.models.runner import Runner
from mlx_rep.sampling import device

_LONGEST_DRAFT = 31  # Guesses, which with the token before them make a pass of 32.
_USUAL_ANSWER = 2048  # Tokens that memory is set aside for, where the limit is higher.
# Wrong guesses a token, times the rows. They differ so that an answer doesn't change to and fro.
_MISSES_TO_JOIN_A_BATCH = 0.6
_MISSES_TO_STAY_IN_ONE = 0.2


class Opinion(NamedTuple):
    """What the model thinks of a token: how far its logit is below that of the `favourite`."""

    token: int
    favourite: int
    gap: float


class Proposal(NamedTuple):
    """Tokens for the model to judge in one pass. Unlike a draft, they may overrule it.

    `count_accepted` says, from its opinions, how many of them are taken.
    """

    tokens: list[int]
    count_accepted: Callable[[list[Opinion]], int]


class Answer:
    """Holds one answer's tokens, cache and drafter, and how it has failed, if it has."""

    def __init__(
        self, sequence: Sequence, runner: Runner, drafter: Drafter | None, limit: int
    ) -> None:
        self.sequence = sequence
        self.runner = runner
        self.drafter = drafter
        self.limit = limit
        self.error: Exception | None = None
        self.proposal: Proposal | None = None  # For the place of `sequence.next`.

    @property
    def is_running(self) -> bool:
        return not self.sequence.finish_reason and not self.error

    @property
    def room(self) -> int:
        """How many more tokens may be decided after `sequence.next`."""
        return self.limit - len(self.sequence.tokens) - 1

    def cache_size(self) -> CacheSize:
        """Return the bytes that its cache holds now, and those that it is expected to reach."""
        runner = self.runner
        prompt = runner.prompt.length if runner.prompt else 0
        now = prompt + runner.length
        expected = max(now, prompt + min(self.limit, _USUAL_ANSWER))
        return CacheSize(runner.footprint.at(now), runner.footprint.at(expected))

    def catch_up(self) -> None:
        """Bring the cache to the tokens that are kept: at the start, and after any going back."""
        sequence = self.sequence
        if sequence.next:
            self.runner.go_back(len(sequence.tokens))
            return
        sequence.restore()
        if self.room < 0:
            self.reach_limit()
        else:
            sequence.start(self.runner.seek(sequence.tokens))

    def draft(self, most: int, in_a_batch: bool = False) -> list[int]:
        """Return up to `most` guesses at what follows `sequence.next`."""
        following = self.sequence.next
        most = min(most, self.room - 1)
        if not self.drafter or not following or most < 1:
            return []
        if in_a_batch and not self.runner.guesses_in_a_batch:
            return []
        price = price_of_guesses(in_a_batch)
        # A draft must know the token before it. A GPU is kept waiting for that only if it is
        # foreseen, which makes a draft likely.
        if not (following.is_read or device.is_cpu() or self.drafter.draft(1, price)):
            return []
        token = following.read()
        draft = [] if token in self.sequence.end else self.drafter.draft(most, price, after=token)
        return draft if self.runner.takes(1 + len(draft)) else []

    def would_share(self, rows: int, is_sharing: bool) -> bool:
        """Whether a row in a batch of `rows` would serve it better than passes of its own.

        Alone, drafts may be long, and give about 1 / (1 - accuracy) tokens a pass. Changing over
        copies the cache, so it takes a clear gain.
        """
        if rows < 2 or not self.sequence.next or self.room <= 0 or not self.runner.can_share:
            return False
        misses = 1 - self.drafter.accuracy if self.drafter else 1
        return misses * rows > (_MISSES_TO_STAY_IN_ONE if is_sharing else _MISSES_TO_JOIN_A_BATCH)

    def longest_draft(self) -> int:
        """Return the most guesses that a pass of its own may check."""
        return _LONGEST_DRAFT

    def go_back(self, keep: int, ban: Iterable[int] = ()) -> None:
        """Keep `keep` tokens, and ban these ids from coming next. The cache follows later."""
        self.sequence.go_back(keep, ban)
        self.proposal = None
        if self.drafter:
            self.drafter.go_back(keep)

    def review(self, taken: Decision) -> None:
        """Teach the drafter a token that was taken, inspect it, and check the limit."""
        if self.is_running and self.drafter:
            self.drafter.learn(self.sequence.tokens[-1])
        if self.is_running:
            self.inspect(taken)
        if self.is_running and self.room < 0:
            self.reach_limit()

    def inspect(self, taken: Decision) -> None:
        """Look at a token that was taken. A subclass may end the answer here, or go back."""

    def reach_limit(self) -> None:
        """End the answer because it has no room for another token."""
        self.sequence.finish_reason = "length"

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """Keep an exception as this answer's `error`, so that it ends no other."""
        try:
            yield
        except Exception as error:
            self.error = error
