"""Finds the items that a new catalogue leaves out."""

from collections.abc import Sequence

from models.errors import InputError
from streams.items import Item, item_in
from streams.settings import Site
from streams.store.reading import read_to_end
from streams.store.topics import CATALOG


async def left_out(site: Site, items: Sequence[Item], *, force: bool) -> list[str]:
    """Unless forced, refuse to lose most of the catalogue, which a wrong file would do."""
    staying, leaving = dict.fromkeys((item.item_id for item in items), False), dict[str, bool]()
    async for records in read_to_end(site, {CATALOG: 0}):
        for record in records:  # each dict says whether an item is listed now
            if (item_id := record.key.decode(errors="replace")) in staying:
                staying[item_id] = record.value is not None
            else:
                leaving[item_id] = item_in(record.value) is not None
    missing = sorted(item_id for item_id, is_listed in leaving.items() if is_listed)
    listed = len(missing) + sum(staying.values())
    if 2 * len(missing) > listed and not force:
        raise InputError(
            f"That would delete {len(missing):,} of the catalogue's {listed:,} items, "
            "so nothing was changed. Check the file, or add --force."
        )
    return missing
