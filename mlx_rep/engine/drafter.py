"""Guessing the next few tokens of an answer."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from mlx_rep.engine.guessers import Continuations, Counting, ExpectedText, Guess, Guesser, Speller
from mlx_rep.models import pauses
from mlx_rep.models.preparing import ModelInput
from mlx_rep.models.token_classes import TokenClasses
from mlx_rep.sampling import device

# A guess must beat its price by this share of a pass, since its chance is only an estimate.
_MARGIN = 0.15
_CERTAIN = 0.97  # With a guess this likely, the other guessers aren't asked.
_PRIOR_WEIGHT = 3  # Tries that a guess's prior counts for, beside its record.
_MEMORY = 0.99  # What a record keeps of its weight at each try, so that it follows the text.
_CONTEXT = 256  # Tokens that a guesser is shown.
_RECENT = 48  # Tokens, about, that `accuracy` is a mean over.


class Price(NamedTuple):
    """What guesses add to a pass, as shares of a pass over one token.

    A pass with any guess at all costs `opening` more, and then `each` for every guess.
    """

    opening: float
    each: float


# Measured: a second token moves every product from BLAS's vector kernel to its matrix kernel.
CPU_PRICE = Price(opening=0.7, each=0.07)
# From the shapes of MLX's Metal kernels, on the chips where they cost most.
GPU_PRICE = Price(opening=0.0, each=0.5)


def price_of_guesses(in_a_batch: bool = False) -> Price:
    """Return this device's price, from a table and not a clock, so that a run repeats itself."""
    price = CPU_PRICE if device.is_cpu() else GPU_PRICE
    return price._replace(opening=0.0) if in_a_batch else price


class Drafter:
    """Holds the guessers, and a record of how often each kind of guess has been right.

    Every guesser is scored on every token, drafted or not, which costs the model nothing. So drafts
    grow while guesses are right, and stop while they aren't.
    """

    def __init__(
        self, source: ModelInput, classes: TokenClasses | None = None, predicted: str | None = None
    ) -> None:
        self._tokens = [t for t, is_media in zip(source.tokens, source.media) if not is_media]
        self._start = len(self._tokens)
        self._said = _indexed("said", self._tokens)
        self._expected = Continuations("expected")
        self._guessers: list[Guesser] = [self._said]
        self._records: dict[Hashable, tuple[float, float]] = {}  # Hits and tries.
        self.accuracy = 0.0  # How often the best guess has lately been right.
        if classes:
            speller = Speller(classes)
            if predicted:
                self.expect(classes.encode(predicted))
                self._guessers.append(ExpectedText(predicted, speller))
            self._guessers.append(Counting(speller))

    def expect(self, tokens: list[int]) -> None:
        """Hint at tokens that may come, perhaps as the very start of the answer."""
        if self._expected not in self._guessers:
            self._guessers.insert(0, self._expected)
        tokens = self._tokens[: self._start][-4:] + tokens
        for at in range(1, len(tokens)):
            self._expected.learn(tokens, at)
            pauses.pause()

    def add(self, guesser: Guesser) -> None:
        self._guessers.append(guesser)

    def learn(self, token: int) -> None:
        """Score each guesser on the token that really came, and take the token in."""
        best = 0.0, False  # The likeliest guess's chance, and whether it was right.
        for guesser in self._guessers:
            if guess := guesser.guess(self._tokens):
                is_right = guess.token == token
                best = max(best, (self._chance(guess), is_right))
                hits, tries = self._records.get(guess.evidence, (0, 0))
                self._records[guess.evidence] = _MEMORY * hits + is_right, _MEMORY * tries + 1
        self.accuracy += (best[1] - self.accuracy) / _RECENT
        self.skip([token])

    def skip(self, tokens: list[int]) -> None:
        """Take in tokens that were forced, without scoring any guess on them."""
        for token in tokens:
            self._tokens.append(token)
            self._said.learn(self._tokens, len(self._tokens) - 1)

    def go_back(self, keep: int) -> None:
        """Forget all but the first `keep` tokens of the answer. The records stay."""
        del self._tokens[self._start + keep :]

    def draft(self, most: int, price: Price, after: int | None = None) -> list[int]:
        """Up to `most` tokens that follow those learnt, and then `after` if that is given.

        A guess that is reached and right saves a pass. Only guesses that pay their price are made.
        """
        context = self._tokens[-_CONTEXT:] + ([] if after is None else [after])
        start = len(context)
        reached = 1.0
        gain = 0.0
        while len(context) - start < most:
            chance, token = self._best(context)
            reached *= chance
            if reached < price.each + _MARGIN:
                break
            gain += reached - price.each
            context.append(token)
        return context[start:] if gain > price.opening else []

    def _best(self, context: list[int]) -> tuple[float, int]:
        """The likeliest guess's chance, and its token."""
        best = 0.0, 0
        for guesser in self._guessers:
            if best[0] < _CERTAIN and (guess := guesser.guess(context)):
                best = max(best, (self._chance(guess), guess.token))
        return best

    def _chance(self, guess: Guess) -> float:
        """Estimate how likely a guess is, from its prior and the record of its kind."""
        hits, tries = self._records.get(guess.evidence, (0, 0))
        return (hits + _PRIOR_WEIGHT * guess.prior) / (tries + _PRIOR_WEIGHT)


def _indexed(name: str, tokens: list[int]) -> Continuations:
    index = Continuations(name)
    for at in range(1, len(tokens)):
        index.learn(tokens, at)
        pauses.pause()
    return index
