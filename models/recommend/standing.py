"""Which items may be recommended."""

from enum import IntEnum

from trodden.models.arrays import Array
from trodden.models.kernel import entry_kernel, kernel
from trodden.models.recommend.index import slot_of
from trodden.models.recommend.tables import Tables


class Bar(IntEnum):
    """Bits of `Tables.bars`. An item with none may be in any slate."""

    UNLISTED = 1  # it bars only from live slates, and only once there is a catalogue
    GONE = 2  # out of stock or deleted
    BLOCKED = 4


@entry_kernel
def set_bars(tables: Tables, keys: Array, bar: int, barred: Array) -> None:
    for at, key in enumerate(keys):
        slot = slot_of(tables.item_index, key)
        tables.bars[slot] = tables.bars[slot] & ~bar | bar * barred[at]


@kernel
def bars_in_force(tables: Tables, live: bool) -> int:
    listing = Bar.UNLISTED.value if live and tables.listed[0] > 0 else 0
    return Bar.GONE.value | Bar.BLOCKED.value | listing
