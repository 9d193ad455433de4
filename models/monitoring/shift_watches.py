"""Counts views and searches in blocks, and says what has moved after each block."""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import Literal, NamedTuple, Self

import msgspec
import numpy as np

from models.arrays import Array
from models.monitoring.shift_history import COHORTS, Change, Gauges, History
from models.monitoring.shift_themes import FOLLOWED, Themes, name_in, notable
from models.monitoring.sightings import Sightings

VIEWS = 250  # in a block
SEARCHES = 50  # likewise, of those that were offered a tightening

_COLD = 4  # blocks. On the first, neither the model nor the count of themes knows anything
_SHOWN_DRIFT = 0.1  # if the share of shown slates moves by more, hits cannot be compared


class Column(IntEnum):
    """The themes follow."""

    VIEWS = 0
    ASKED = 1  # views that came after one of the learner's slates
    SHOWN = 2
    FOLLOWED = 3
    SURPRISE = 4
    RARITY = 5


def _gauges(*rows: tuple[int, float, float, float]) -> Gauges:
    return Gauges(*map(np.array, zip(*rows, strict=True)))


_UNWATCHED = (0, np.inf, np.inf, 0)
# Only what gets worse is watched, so a model that is learning raises nothing.
_VIEW_GAUGES = _gauges(
    *[_UNWATCHED] * 3,
    (Column.ASKED, np.inf, 0.02, 0.1),
    (Column.ASKED, 0.5, np.inf, 0),
    (Column.VIEWS, 0.75, np.inf, 0),
    *[(Column.VIEWS, 0.05, 0.05, 0.25)] * FOLLOWED,
)
_SEARCH_GAUGES = _gauges(_UNWATCHED, (0, np.inf, 0.05, 0.25))
_KINDS: dict[int, "Kind"] = {
    Column.FOLLOWED: "usefulness",
    Column.SURPRISE: "surprise",
    Column.RARITY: "rarity",
}

Kind = Literal["theme", "rarity", "usefulness", "surprise", "acceptance"]


class Move(msgspec.Struct):
    kind: Kind
    theme: str
    before: float
    after: float


class Finding(NamedTuple):
    moves: list[Move]  # the most certain first
    change: Change  # of the first
    began: int


class Block(NamedTuple):
    rows: Array
    start: int
    end: int


def _blocks(rows: Array, size: int) -> tuple[Iterator[Block], Array]:
    """The whole blocks, and the rows that are left."""
    whole = len(rows) // size * size
    blocks = rows[:whole].reshape(-1, size)
    starts, ends = blocks["time"].min(axis=1).tolist(), blocks["time"].max(axis=1).tolist()
    return map(Block, blocks, starts, ends), rows[whole:].copy()


class ViewWatch(msgspec.Struct):
    history: History
    themes: Themes
    waiting: bytes = b""  # less than a block
    names: dict[int, str] = {}  # of the notable themes among those
    blocks: int = 0

    @classmethod
    def new(cls) -> Self:
        return cls(History.of(len(Column) + FOLLOWED), Themes.none())

    def take(self, sightings: Sightings) -> tuple[Iterator[Block], Mapping[int, str]]:
        """The blocks that these complete, and the names that they need."""
        views = Sightings(self.waiting + sightings.packed_views).views
        blocks, left = _blocks(views, VIEWS)
        names = self.names | sightings.names
        self.waiting = left.tobytes()
        self.names = {key: name_in(names, key) for key in notable(left["themes"])}
        return blocks, names

    def look(self, block: Block, names: Mapping[int, str]) -> Finding | None:
        sums = self._count(block.rows, names)
        self.blocks += 1
        if self.blocks <= _COLD:
            return None
        self.history.add(sums, block.start, block.end)
        changes = list(filter(self._is_the_visitors, self.history.changes(_VIEW_GAUGES)))
        if not changes:
            return None
        return Finding(
            list(map(self._move, changes)), changes[0], self.history.starts[changes[0].cut]
        )

    def _count(self, views: Array, names: Mapping[int, str]) -> Array:
        cohorts, themes = (views["cohort"] % COHORTS).astype(int), views["themes"].ravel()
        filled = np.flatnonzero(themes)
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
        self.themes.count(keys, len(views))
        sums = [*(np.bincount(cohorts, it, COHORTS) for it in measures), of_themes]
        return np.concatenate(sums).reshape(-1, COHORTS)

    def _follow(self, candidates: Mapping[int, int], names: Mapping[int, str]) -> bool:
        """Let themes that are much viewed now take the places of those that have long been less."""
        if not candidates:
            return False
        themes, history, first = self.themes, self.history, len(Column)
        spans = np.array([history.totals[-4:].sum(axis=0), history.hourly.sum(axis=0)])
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

    def _is_the_visitors(self, change: Change) -> bool:
        """Being shown makes a slate more followed, and the next view less of a surprise."""
        if change.column not in (Column.FOLLOWED, Column.SURPRISE):
            return True
        before, after = (
            it[Column.SHOWN] / max(it[Column.ASKED], 1) for it in self.history.around(change)
        )
        return bool(abs(after - before) <= _SHOWN_DRIFT)

    def _move(self, change: Change) -> Move:
        kind = _KINDS.get(change.column, "theme")
        theme = self.themes.names[change.column - len(Column)] if kind == "theme" else ""
        return Move(kind, theme, change.before, change.after)


class SearchWatch(msgspec.Struct):
    history: History
    waiting: bytes = b""
    blocks: int = 0

    @classmethod
    def new(cls) -> Self:
        return cls(History.of(2))

    def take(self, sightings: Sightings) -> Iterator[Block]:
        searches = Sightings(packed_searches=self.waiting + sightings.packed_searches).searches
        blocks, left = _blocks(searches[searches["offered"] > 0], SEARCHES)
        self.waiting = left.tobytes()
        return blocks

    def look(self, block: Block) -> Finding | None:
        """Searches name no visitor, so each is taken to be independent of the others."""
        cohorts = (self.blocks * SEARCHES + np.arange(SEARCHES)) % COHORTS
        sums = [np.bincount(cohorts, block.rows[it], COHORTS) for it in ("offered", "accepted")]
        self.blocks += 1
        self.history.add(np.array(sums), block.start, block.end)
        for change in self.history.changes(_SEARCH_GAUGES):
            move = Move("acceptance", "", change.before, change.after)
            return Finding([move], change, self.history.starts[change.cut])
        return None
