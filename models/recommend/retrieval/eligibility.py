"""Says which items may be in a slate, and takes the others out of the pool."""

from enum import IntEnum

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import entry_kernel, kernel
from trodden.models.recommend.baskets.sales import repurchase_rate
from trodden.models.recommend.hashing import row_of_low_bits
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.visitor.memory import key_of
from trodden.models.times import DAY

_BOUGHT_AGAIN = 0.05  # the least repurchase rate of an item that is offered to its buyers


class Exclusion(IntEnum):
    """Bits of `Tables.exclusions`. An item with none is eligible for any slate."""

    UNLISTED = 1  # it excludes only from live slates, and only once there is a catalogue
    UNAVAILABLE = 2  # out of stock or deleted
    BLOCKED = 4


@kernel
def exclusions_in_force(tables: Tables, live: bool) -> int:
    unlisted = Exclusion.UNLISTED.value if live and tables.catalogue[0].most_listed > 0 else 0
    return Exclusion.UNAVAILABLE.value | Exclusion.BLOCKED.value | unlisted


@kernel
def _is_in_date(tables: Tables, row: int, time: int) -> bool:
    dates = tables.dates[row]
    return bool(dates.published <= time and (dates.expires == 0 or time < dates.expires))


@kernel
def is_eligible(tables: Tables, row: int, live: bool, time: int) -> bool:
    if tables.exclusions[row] & exclusions_in_force(tables, live):
        return False
    return not tables.catalogue[0].has_dates or _is_in_date(tables, row, time)


@kernel
def drop_ineligible(
    tables: Tables, visitor: Record, live: bool, time: int, pool: Record, places: Array
) -> None:
    """What is excluded, out of date or not wanted again gets a retrieval score of 0."""
    excluded = exclusions_in_force(tables, live)
    for place in range(pool.last + 1):
        pool.scores[place] *= not tables.exclusions[pool.items[place]] & excluded
    for place in range(pool.last + 1 if tables.catalogue[0].has_dates else 0):
        pool.scores[place] *= _is_in_date(tables, pool.items[place], time)
    for entry in visitor.memory[: visitor.memory_held]:
        if entry.bought:
            row = row_of_low_bits(tables.item_index, entry.item)
            if places[row] != 0 and not _is_wanted_again(tables, row, entry.day, time):
                pool.scores[places[row]] = 0
    pool.scores[0] = 0


@kernel
def _is_wanted_again(tables: Tables, row: int, bought_on: int, time: int) -> bool:
    """Milk is, from the next day on, and a tent is not."""
    return bool(row and bought_on < time // DAY and repurchase_rate(tables, row) >= _BOUGHT_AGAIN)


@entry_kernel
def keys_not_wanted_again(tables: Tables, visitor: Record, time: int) -> Array:
    keys, count = np.zeros(visitor.memory_held, np.int64), 0
    for entry in visitor.memory[: visitor.memory_held]:
        row = row_of_low_bits(tables.item_index, entry.item)
        if entry.bought and not _is_wanted_again(tables, row, entry.day, time):
            keys[count], count = key_of(tables, entry.item), count + 1
    return keys[:count]
