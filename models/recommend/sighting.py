"""What monitoring is told of a view: what it was about, and who would have foreseen it."""

import numpy as np

from trodden.models.arrays import Record
from trodden.models.kernel import kernel
from trodden.models.recommend.index import slot_of
from trodden.models.recommend.popularity import LONG
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.visitor import SLATE_SIZE

THEMES = 4
COHORTS = 64
MOST_SURPRISE = 10.0  # bits, for a view of an item that was no candidate

SIGHTING = np.dtype(
    [
        ("time", "<i8"),  # by the clock of its topic
        # Keys of the item's strongest concept and of its elementary ones, or else of the item.
        ("themes", "<i8", THEMES),
        ("slate", "<i8", SLATE_SIZE),  # the one that answers it
        ("surprise", "<f4"),  # −log2 p(c|s)
        ("cohort", "u1"),  # visitors are hashed into a few, which are independent of each other
        ("seen", "?"),  # it is a view, and no reload or crawler's repeat
        ("continued", "?"),  # it had a slate before it. The rest say what became of that one
        ("followed", "?"),
        ("shown", "?"),
        ("held_out", "?"),  # the holdout's baseline chose it
        ("by_items", "?"),  # the item-to-item baseline would have held this view
        ("by_category", "?"),  # the most viewed of the category would have
    ]
)


@kernel
def sight(tables: Tables, view: Record, previous: int, sighting: Record) -> None:
    """`previous` is the key of the session's last item, or 0. The view is not yet counted."""
    slot, origin = slot_of(tables.item_index, view.item), slot_of(tables.item_index, previous)
    sighting.seen, sighting.time, sighting.held_out = True, view.clock, view.held_out
    filled = 0
    for concept in tables.items[slot].concepts:
        if concept != 0 and filled < THEMES and (not filled or tables.concepts[concept].elementary):
            sighting.themes[filled] = tables.concepts[concept].key
            filled += 1
    if not filled and slot != 0:
        sighting.themes[0] = view.item
    if slot != 0 and previous != 0:
        popular, shelf = tables.trending[LONG], tables.items[origin].concepts[0]
        row = tables.next_rows[tables.items[origin].row]
        sighting.by_items = _items_above(row, popular, origin, slot) < SLATE_SIZE
        leaders = tables.concepts[shelf].leaders if shelf != 0 else popular
        sighting.by_category = _leaders_above(leaders, origin, slot) < SLATE_SIZE


@kernel
def _items_above(row: Record, popular: Record, origin: int, slot: int) -> int:
    """How many rank before this item: those more often viewed next, and then the popular ones."""
    own, above = np.float32(0), 0
    for entry in range(len(row.items)):
        own += row.counts[entry] * (row.items[entry] == slot)
    for entry in range(len(row.items)):
        above += row.counts[entry] > own
    if own > 0:  # it shares its place with its equals, whom the slot orders
        for entry in range(len(row.items)):
            above += (row.counts[entry] == own) & (row.items[entry] < slot)
    elif above < SLATE_SIZE:
        above += _leaders_above(popular, origin, slot)
    return above


@kernel
def _leaders_above(leaders: Record, origin: int, slot: int) -> int:
    """How many would be recommended before this item: a whole slate, if it is no leader."""
    for place, item in enumerate(leaders.items):
        if item == slot:
            above = 0
            for other, heat in zip(leaders.items, leaders.heat):  # noqa: B905
                above += other != 0 and other != origin and heat > leaders.heat[place]
            return above
    return SLATE_SIZE
