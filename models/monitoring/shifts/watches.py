"""Counts views and searches in blocks, and says what has moved."""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple, Self

import msgspec
import numpy as np

from models.arrays import Array
from models.monitoring.shifts.blocks import COHORTS, Blocks, Change, Gauges
from models.monitoring.shifts.moves import Kind, Move
from models.monitoring.shifts.themes import FOLLOWED, Themes, name_in, notable
from models.monitoring.sightings import Sightings

VIEWS = 500  # in a block
SEARCHES = 50  # likewise, of those that were offered a tightening

_COLD = 2  # blocks, in which neither the model nor the count of themes knows anything
_HEAVIEST = 2  # the most that a cohort's recent views weigh, against the median cohort's
_KEPT = 0.85  # of those, from one block to the next
_SHOWN_DRIFT = 0.1  # if the share of shown slates moves by more, hits cannot be compared


class Column(IntEnum):
    """The themes follow."""

    VIEWS = 0
    ASKED = 1  # views that came after one of the learner's slates
    SHOWN = 2
    FOLLOWED = 3
    SURPRISE = 4
    RARITY = 5


# Apart from themes only what gets worse is watched, so a model that is learning raises nothing.
_NEVER = np.inf
_UNWATCHED = (0, _NEVER, _NEVER, 0)
_VIEW_GAUGES = Gauges.of(
    *[_UNWATCHED] * Column.FOLLOWED,
    (Column.ASKED, _NEVER, 0.02, 0.1),
    (Column.ASKED, 0.5, _NEVER, 0),  # in bits
    (Column.VIEWS, 0.75, _NEVER, 0),
    *[(Column.VIEWS, 0.05, 0.05, 0.25)] * FOLLOWED,
)
_SEARCH_GAUGES = Gauges.of(_UNWATCHED, (0, _NEVER, 0.05, 0.25))
_KINDS: dict[int, Kind] = {
    Column.FOLLOWED: "usefulness",
    Column.SURPRISE: "surprise",
    Column.RARITY: "rarity",
}


class Finding(NamedTuple):
    move: Move
    change: Change


class Block(NamedTuple):
    rows: Array
    start: int
    end: int


def _blocks(rows: Array, size: int) -> tuple[Iterator[Block], Array]:
    """The whole blocks, and the rows that are left."""
    whole = len(rows) // size * size
    blocks = rows[:whole].reshape(-1, size)
    starts, ends = blocks["time"].min(axis=1).tolist(), blocks["time"].max(axis=1).tolist()
    return map(Block, blocks, starts, ends), rows[whole:]


class ViewWatch(msgspec.Struct):
    history: Blocks
    themes: Themes
    loads: Array  # each cohort's recent views
    waiting: bytes = b""  # less than a block
    names: dict[int, str] = {}  # of the notable themes among those
    blocks: int = 0

    @classmethod
    def new(cls) -> Self:
        return cls(Blocks.of(len(Column) + FOLLOWED), Themes.none(), np.zeros(COHORTS))

    def take(self, sightings: Sightings) -> tuple[Iterator[Block], Mapping[int, str]]:
        """The blocks that these complete, and the names that they need."""
        blocks, left = _blocks(Sightings(self.waiting + sightings.packed_views).views, VIEWS)
        names = self.names | sightings.names
        self.waiting = left.tobytes()
        self.names = {key: name_in(names, key) for key in notable(left["themes"].ravel())}
        return blocks, names

    def add(self, block: Block, names: Mapping[int, str]) -> None:
        sums = self._count(block.rows, names)
        self.blocks += 1
        if self.blocks > _COLD:
            self.history.add(sums, block.start, block.end)

    def findings(self, age: int | None = None) -> list[Finding]:
        """Given the `age` of a shift in blocks, whatever moved with it."""
        changes = self.history.changes(_VIEW_GAUGES.lenient() if age else _VIEW_GAUGES, age)
        return [Finding(self._move(it), it) for it in changes if not self._comes_of_showing(it)]

    def _count(self, views: Array, names: Mapping[int, str]) -> Array:
        """By column and cohort."""
        cohorts, themes = (views["cohort"] % COHORTS).astype(int), views["themes"].ravel()
        [filled] = (themes != 0).nonzero()
        keys, owners = themes[filled], cohorts[filled // views["themes"].shape[1]]
        places = self.themes.places(keys)
        if self._follow(notable(keys[places < 0]), names):
            places = self.themes.places(keys)
        cells = (places + 1) * COHORTS + owners
        of_themes = np.bincount(cells, minlength=(FOLLOWED + 1) * COHORTS)[COHORTS:]
        asked = views["continued"] & ~views["held_out"]
        measures = (
            None,
            asked,
            asked & views["shown"],
            asked & views["followed"],
            asked * views["surprise"],
            self.themes.rarity(views["themes"][:, 0]),
        )
        rows = [*(np.bincount(cohorts, it, COHORTS) for it in measures), of_themes]
        sums = np.concatenate(rows).reshape(-1, COHORTS)
        weights = self._weigh(sums[Column.VIEWS])
        self.themes.count(keys, weights[owners], float(weights @ sums[Column.VIEWS]))
        return np.asarray(sums * weights)

    def _weigh(self, views: Array) -> Array:
        """Of each cohort. At full weight a crawler's would scatter enough to hide any shift."""
        self.loads = _KEPT * self.loads + views
        most = _HEAVIEST * max(np.sort(self.loads)[COHORTS // 2], VIEWS / COHORTS)
        return np.asarray(most / np.maximum(self.loads, most))

    def _follow(self, candidates: Mapping[int, int], names: Mapping[int, str]) -> bool:
        """Let themes that are much viewed now take the places of those that have long been less."""
        if not candidates:
            return False
        themes, history, first = self.themes, self.history, len(Column)
        spans = np.array([history.totals[-2:].sum(axis=0), history.hourly.sum(axis=0)])
        shares = (spans[:, first:] / np.maximum(spans[:, :1], 1)).max(axis=0)
        claims = np.maximum(shares, themes.shares(themes.keys))
        changed = False
        weakest = claims.argsort(kind="stable").tolist()
        for place, (key, count) in zip(weakest, candidates.items(), strict=False):
            if count / VIEWS > 2 * claims[place]:
                themes.follow(place, key, name_in(names, key))
                history.assume(first + place, themes.shares(themes.keys)[place])
                changed = True
        return changed

    def _comes_of_showing(self, change: Change) -> bool:
        """Being shown makes a slate more followed, and the next view less of a surprise."""
        totals = self.history.around(change)
        before, after = totals[:, Column.SHOWN] / np.maximum(totals[:, Column.ASKED], 1)
        affected = change.column in (Column.FOLLOWED, Column.SURPRISE)
        return affected and abs(after - before) > _SHOWN_DRIFT

    def _move(self, change: Change) -> Move:
        kind = _KINDS.get(change.column, "theme")
        theme = self.themes.names[change.column - len(Column)] if kind == "theme" else ""
        return Move(kind, change.before, change.after, theme)


class SearchWatch(msgspec.Struct):
    history: Blocks
    waiting: bytes = b""
    blocks: int = 0

    @classmethod
    def new(cls) -> Self:
        return cls(Blocks.of(2))

    def take(self, sightings: Sightings) -> Iterator[Block]:
        searches = Sightings(packed_searches=self.waiting + sightings.packed_searches).searches
        blocks, left = _blocks(searches[searches["offered"] > 0], SEARCHES)
        self.waiting = left.tobytes()
        return blocks

    def add(self, block: Block) -> None:
        """Searches name no visitor, so each is taken to be independent of the others."""
        cohorts = (self.blocks * SEARCHES + np.arange(SEARCHES)) % COHORTS
        sums = [np.bincount(cohorts, block.rows[it], COHORTS) for it in ("offered", "accepted")]
        self.blocks += 1
        self.history.add(np.array(sums), block.start, block.end)

    def findings(self, age: int | None = None) -> list[Finding]:
        changes = self.history.changes(_SEARCH_GAUGES, age)
        return [Finding(Move("acceptance", it.before, it.after), it) for it in changes]
