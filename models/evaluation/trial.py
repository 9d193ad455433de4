"""A log with its catalogue, ready to be run, and Trodden's run through it."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array
from trodden.models.evaluation.offline import OfflineLearner
from trodden.models.evaluation.past import DEPTH
from trodden.models.evaluation.protocol import Exam, set_exam
from trodden.models.ontology.catalogue import file_items
from trodden.models.ontology.records import Filing, Listing, Recipe
from trodden.models.recommend.event import Event
from trodden.models.recommend.model import Model
from trodden.models.recommend.rules import Rules

_BATCH = 4000

Events = Callable[[int, int], Sequence[Event]]  # of a log, from one row up to another


class Trial(NamedTuple):
    events: Events
    encoded: Array
    exam: Exam
    catalogue: Sequence[Listing]
    filings: dict[str, Filing]
    late_filings: dict[str, Filing]  # of the items that are listed when the warm-up ends

    @classmethod
    def of(
        cls, events: Events, encoded: Array, items: Sequence[Listing], recipe: Recipe
    ) -> "Trial":
        return cls(events, encoded, set_exam(encoded), items, file_items(items, recipe), {})

    def warm_up(self, learner: OfflineLearner) -> Iterator[Array]:
        """Learn up to the exam, and yield the results of each batch."""
        learner.model.file(self.filings)
        yield from self._learn(learner, 0, self.exam.start)

    def sit_exam(self, learner: OfflineLearner) -> Iterator[Array]:
        learner.model.file(self.late_filings)
        yield from self._learn(learner, self.exam.start, len(self.encoded))

    def scored_slates(self, rules: Rules) -> Array:
        learner = OfflineLearner(Model(rules))
        batches = chain(self.warm_up(learner), self.sit_exam(learner))
        slates = np.concatenate([results["slate"]["items"].copy() for results in batches])
        return np.asarray(slates[self.exam.scored])

    def _learn(self, learner: OfflineLearner, start: int, end: int) -> Iterator[Array]:
        for first in range(start, end, _BATCH):
            yield learner.learn(self.events(first, min(first + _BATCH, end))).results


def rankings_in(results: Array) -> Array:
    """For each learner.RESULT, the keys of its slate and then of the best other candidates."""
    slates, candidates = results["slate"]["items"], results["candidates"]
    others = candidates * (candidates[:, :, None] != slates[:, None, :]).all(axis=2)
    order = np.argsort(np.where(others, -results["merits"], np.inf), kind="stable")
    return np.hstack([slates, np.take_along_axis(others, order, axis=1)])[:, :DEPTH]
