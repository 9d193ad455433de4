"""Runs Trodden and its peers over one log under the same protocol."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import chain

import numpy as np
from msgspec import Struct

from trodden.models.arrays import Array
from trodden.models.evaluation.baselines import sequential_rules, vstan
from trodden.models.evaluation.baselines.counting import item_to_item, top_from_category
from trodden.models.evaluation.baselines.tuning import tuned
from trodden.models.evaluation.dataset import Dataset, rankings_in
from trodden.models.evaluation.offline import OfflineLearner
from trodden.models.evaluation.past import Past, past_of, places_of
from trodden.models.evaluation.scores import Marks, Score, score, slices_of
from trodden.models.monitoring.shifts.detector import Shift, ShiftDetector
from trodden.models.pipeline import BatchResult
from trodden.models.recommend.config import LearnerConfig, Policy
from trodden.models.recommend.event import Event
from trodden.models.recommend.hashing import keys_of
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.visitor.record import SLATE_SIZE

BASELINES: dict[str, Callable[[Past, Array], Array]] = {
    "sequential_rules": lambda past, asked: tuned(
        sequential_rules.SequentialRules(past), sequential_rules.GRID, 12_000, past, asked
    ),
    "vstan": lambda past, asked: tuned(vstan.Vstan(past), vstan.GRID, 5000, past, asked),
    "item_to_item": item_to_item,
    "top_n_category": top_from_category,
}

_EPOCH = datetime.fromtimestamp(0, UTC)
_POINTS = 40  # of a curve
_CURVE_VIEWS = 60_000  # at most so many before the exam are marked for it


class ReportedShift(Struct):
    """A shift as it is reported."""

    timestamp: datetime  # when it was raised
    began: datetime
    description: str
    aftermath: str
    outcome: str
    before: float | None
    lowest: float | None
    level: float | None
    views: int | None

    @classmethod
    def of(cls, shift: Shift) -> "ReportedShift":
        raised, began = (_EPOCH + timedelta(milliseconds=it) for it in (shift.raised, shift.began))
        figures = shift.before, shift.lowest, shift.level, shift.views
        return cls(raised, began, shift.description, shift.aftermath(), shift.outcome, *figures)


class Evaluation(Struct):
    scored: int
    slices: dict[str, int]  # how many scored views each has
    methods: dict[str, Score]  # Trodden comes first
    views: int
    start: int  # the number of views before the exam
    curves: dict[str, list[tuple[int, float]]]  # views so far, and usefulness about then
    shifts: list[ReportedShift]


class WatchedLearner(OfflineLearner):
    """Looks out for shifts, as the running service does."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._detector = ShiftDetector()
        self.shifts: dict[int, Shift] = {}

    def learn(self, events: Sequence[Event]) -> BatchResult:
        processed = super().learn(events)
        self.shifts |= {it.number: it for it in self._detector.observe(processed.predictions)}
        return processed


def _unheard(_: int) -> None:
    pass


def _paper_policies(trial: Dataset) -> Iterator[Policy]:
    """The variants to which the catalogue gives anything to recommend."""
    if any(it.page_of for it in trial.features.values()):
        yield Policy.PAPER
    if any(it.concepts for it in trial.features.values()):
        yield Policy.PAPER_SHARED


class Comparison:
    """`thorough` adds curves, a copy frozen at the exam's start, and the paper's policy."""

    def __init__(self, trial: Dataset, config: LearnerConfig, *, thorough: bool = False) -> None:
        self._trial, self._rules, self._thorough = trial, config, thorough
        self._past = past_of(trial.encoded, trial.split, trial.catalogue)
        following = self._past.following()
        self._start = int(np.searchsorted(trial.split.views, trial.split.start))
        answerable = np.flatnonzero(following >= 0)
        earlier, later = answerable[answerable < self._start], answerable[answerable >= self._start]
        sample = earlier[:: 1 + len(earlier) // _CURVE_VIEWS] if thorough else earlier[:0]
        self._asked, self._unscored = np.append(sample, later), len(sample)
        self._answers = self._past.keys[self._past.items[following[self._asked]]]
        self._rivals = [it for it in _paper_policies(trial) if thorough and it is not config.policy]
        self._done = 0
        self._on_progress: Callable[[int], None] = _unheard

        rows = len(trial.encoded)
        self.work = rows * (1 + len(self._rivals)) + thorough * (rows - trial.split.start)  # events
        self.model = Model(config)
        self._learner = WatchedLearner(self.model)
        self.slates = np.zeros((rows, SLATE_SIZE), np.int64)  # Trodden's, by event

    def run(self, on_progress: Callable[[int], None] = _unheard) -> Evaluation:
        """`on_progress` hears how much of `work` is done."""
        self._on_progress = on_progress
        shelved = any(item.categories for item in self._trial.catalogue)
        names = [name for name in BASELINES if shelved or name != "top_n_category"]
        with ThreadPoolExecutor(2) as beside:  # their kernels release the GIL
            peers = beside.map(self._mark_peer, names)
            marks = self._mark_trodden()
            marks |= {it.name.lower(): self._mark_policy(it) for it in self._rivals}
            marks |= zip(names, peers, strict=True)
        return self._outcome(marks)

    def _mark_peer(self, name: str) -> Marks:
        rankings = self._past.keys[BASELINES[name](self._past, self._asked)]
        return Marks(places_of(self._answers, rankings), rankings[:, :SLATE_SIZE].copy())

    def _mark_trodden(self) -> dict[str, Marks]:
        trial, learner = self._trial, self._learner
        before = self._mark(self._noted(trial.warm_up(learner), 0), 0)
        tests = {"trodden": self._noted(trial.run_test(learner), trial.split.start)}
        if self._thorough:
            tests["frozen"] = trial.run_test(learner.copy(self._rules._replace(frozen=True)))
        return {name: before.then(self._mark(it, trial.split.start)) for name, it in tests.items()}

    def _mark_policy(self, policy: Policy) -> Marks:
        learner = OfflineLearner(Model(self._rules.under(policy)))
        return self._mark(chain(self._trial.warm_up(learner), self._trial.run_test(learner)), 0)

    def _noted(self, batches: Iterable[Array], row: int) -> Iterator[Array]:
        for results in batches:
            self.slates[row : row + len(results)] = results["slate"]["items"]
            row += len(results)
            yield results

    def _mark(self, batches: Iterable[Array], row: int) -> Marks:
        """Mark the asked views among the learner's results, which start at this row of the log."""
        rows = self._trial.split.views[self._asked]
        places, slates = [np.zeros(0, np.uint8)], [self.slates[:0]]
        for results in batches:
            span = slice(*np.searchsorted(rows, (row, row + len(results))))
            rankings = rankings_in(results[rows[span] - row])
            places.append(places_of(self._answers[span], rankings))
            slates.append(rankings[:, :SLATE_SIZE].copy())
            row, self._done = row + len(results), self._done + len(results)
            self._on_progress(self._done)
        return Marks(np.concatenate(places), np.concatenate(slates))

    def _outcome(self, marks: dict[str, Marks]) -> Evaluation:
        trial, past, views = self._trial, self._past, self._asked[self._unscored :]
        slices = slices_of(past, trial.encoded["visitor"][trial.split.views], views)
        listed = keys_of(item.item_id for item in trial.catalogue)
        scored = {
            name: Marks(*(column[self._unscored :] for column in it)) for name, it in marks.items()
        }
        return Evaluation(
            len(views),
            {name: int(chosen.sum()) for name, chosen in slices.items()},
            score(scored, past.sessions[views], slices, len(np.union1d(listed, past.keys[1:]))),
            len(past.items),
            self._start,
            {name: self._curve(it) for name, it in marks.items() if self._thorough},
            list(map(ReportedShift.of, self._learner.shifts.values())),
        )

    def _curve(self, marks: Marks) -> list[tuple[int, float]]:
        """One of its stretches begins exactly at the exam."""
        width = max(1, len(self._past.items) // _POINTS)
        _, points = np.unique((self._asked - self._start) // width, return_inverse=True)
        views = np.bincount(points)
        middles, shares = (np.bincount(points, it) / views for it in (self._asked, marks.hits()))
        full = views >= views.max(initial=0) / 10  # the ends may be slivers
        return list(zip(middles[full].astype(int).tolist(), shares[full].tolist(), strict=True))
