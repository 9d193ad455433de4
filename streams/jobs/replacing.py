"""Finds the items that a new catalogue leaves out."""

from collections.abc import Sequence

from trodden.models.errors import InputError
from trodden.streams.items import Deletion, Item, parse_record
from trodden.streams.settings import Site
from trodden.streams.store.reading import read_to_end
from trodden.streams.store.topics import CATALOG


async def left_out(site: Site, items: Sequence[Item], *, force: bool) -> list[str]:
    """Unless forced, refuse to lose most of the catalogue, which a wrong file would do."""
    listed = set[str]()
    async for records in read_to_end(site, {CATALOG: 0}):
        for record in records:
            match parse_record(record.key, record.value):
                case Item(item_id):
                    listed.add(item_id)
                case Deletion(item_id):
                    listed.discard(item_id)
    missing = sorted(listed.difference(item.item_id for item in items))
    if 2 * len(missing) > len(listed) and not force:
        raise InputError(
            f"That would delete {len(missing):,} of the catalogue's {len(listed):,} items, "
            "so nothing was changed. Check the file, or add --force."
        )
    return missing
