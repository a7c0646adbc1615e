"""What turns a run's pages into results."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import TypeVar

from mlx_rep.inputs.documents import PageAddress, PageOpener, expand
from mlx_rep.inputs.prompts import Images, as_sources
from mlx_rep.inputs.sources import Source
from mlx_rep.result import Result
from mlx_rep.runs.config import RunConfig
from mlx_rep.runs.identity import Identity

Value = TypeVar("Value")


class PageWorker(ABC):
    """Asks about each page, or reads it."""

    def __init__(self, config: RunConfig) -> None:
        self.config = config
        self.takes_video = False
        self.opener = PageOpener(config.passwords)
        self.on_step: Callable[[int], object] = lambda _: None  # Given the tokens in hand.
        self.on_load: Callable[[], object] = lambda: None  # For a model that loads on the way.

    @abstractmethod
    def fingerprint(self) -> Identity:
        """What tells its model's weights from others, once that is loaded."""

    @abstractmethod
    def finished(
        self, pages: Iterable[PageAddress], one_at_a_time: bool = False
    ) -> Iterator[tuple[int, Result]]:
        """Yield each page's place in `pages` and its result, as they come."""

    def results(self, images: Images) -> Iterator[Result]:
        """Yield a result for each page of these inputs: in order, lazily, and unsaved."""
        sources = as_sources(images)
        # An iterator's next image may not exist until the last one has been answered.
        one_at_a_time = isinstance(sources, Iterator)
        with closing(self.opener):
            for result in in_order(self.finished(self._addresses(sources), one_at_a_time)):
                if result.error:
                    warnings.warn(result.error, stacklevel=2)
                yield result

    def _addresses(self, sources: Iterable[Source]) -> Iterable[PageAddress]:
        for source in sources:
            for file in expand(source, videos=self.takes_video):
                yield from self.opener.addresses(file, self.config.ranges)


def in_order(numbered: Iterable[tuple[int, Value]]) -> Iterator[Value]:
    """Yield values that are numbered from 0, each as soon as those before it have come."""
    early: dict[int, Value] = {}
    wanted = 0
    for number, value in numbered:
        early[number] = value
        while wanted in early:
            yield early.pop(wanted)
            wanted += 1
