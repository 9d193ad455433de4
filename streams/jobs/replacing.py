"""Finds the items that a new catalogue leaves out."""

from collections.abc import Sequence
from contextlib import aclosing

from models.errors import InputError
from streams.items import Item, items_in
from streams.settings import Site
from streams.store.reading import mirror
from streams.store.topics import Topic


async def left_out(site: Site, items: Sequence[Item], *, force: bool) -> list[str]:
    """Unless forced, refuse to lose most of the catalogue, which a wrong file would do."""
    async with aclosing(mirror(site, Topic.CATALOG)) as tables:
        listed = {item.item_id for item in items_in((await anext(tables)).values())}
    missing = sorted(listed - {item.item_id for item in items})
    if 2 * len(missing) > len(listed) and not force:
        raise InputError(
            f"That would delete {len(missing):,} of the catalogue's {len(listed):,} items, "
            "so nothing was changed. Check the file, or add --force."
        )
    return missing
