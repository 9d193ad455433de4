"""Sends records into the input topics and watches the workers apply them."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import islice

from msgspec.structs import replace

from trodden.models.ontology.catalogue import filings_of
from trodden.models.ontology.records import Recipe
from trodden.streams.items import Deletion, Item, check_limits, parse_record
from trodden.streams.settings import Site
from trodden.streams.store.database import Database, connected
from trodden.streams.store.parcels import Parcels, Sender, encode, sending
from trodden.streams.store.positions import lag
from trodden.streams.store.presence import running_workers
from trodden.streams.store.reading import read_to_end
from trodden.streams.store.topics import CATALOG, Lane, Topic, end_offsets, ensure_topics, lanes_of

_POLL = 0.02  # seconds
_PATIENCE = 10  # seconds of waiting before looking whether there is a worker at all
_AT_ONCE = 8192  # items
_CORPUS = 20_000  # items; a smaller file has its words weighed beside the latest loaded before it

_log = logging.getLogger(__name__)


class Feed:
    def __init__(self, database: Database, sender: Sender, topic_ids: Mapping[Topic, str]) -> None:
        self.database, self._sender, self._topic_ids = database, sender, topic_ids
        self._ends: dict[Lane, int] = {}

    async def survey(self) -> None:
        """Learn what the topics hold already."""
        site, lanes = self.database.site, lanes_of(Topic.CATALOG, Topic.REPLAY)
        self._ends = await asyncio.to_thread(end_offsets, site, lanes)

    async def send(self, parcels: Parcels) -> None:
        self._ends |= await self._sender.send(parcels)

    async def send_catalog(
        self, items: Sequence[Item], recipe: Recipe, *, whole: bool = False
    ) -> None:
        """File the items in the ontology, and publish each. `whole` says that no other stays."""
        check_limits(items)
        beside = await self._latest_items(_CORPUS - len(items)) if items and not whole else []
        filed = zip(items, filings_of(items, recipe, beside), strict=True)
        records = ((it.item_id.encode(), encode(replace(it, filing=at)), ()) for it, at in filed)
        while part := await asyncio.to_thread(lambda: list(islice(records, _AT_ONCE))):
            await self.send({CATALOG: [*part]})

    async def _latest_items(self, most: int) -> list[Item]:
        latest: dict[str, Item] = {}
        if most > 0 and self._ends[CATALOG]:
            starts = {CATALOG: self._ends[CATALOG] - most}
            async for records in read_to_end(self.database.site, starts):
                for record in records:
                    match parse_record(record.key, record.value):
                        case Item(item_id) as item:
                            latest[item_id] = item
                        case Deletion(item_id):
                            latest.pop(item_id, None)
        return list(latest.values())

    async def lead(self, topic: Topic) -> int:
        """How many of the topic's records the workers have yet to apply."""
        ends = {lane: end for lane, end in self._ends.items() if lane.topic is topic}
        return sum((await lag(self.database, self._topic_ids, ends)).values())

    async def wait_until(self, done: Callable[[], Awaitable[bool]]) -> None:
        look_at = time.monotonic() + _PATIENCE
        while not await done():
            await asyncio.sleep(_POLL)
            if time.monotonic() > look_at:
                look_at += 6 * _PATIENCE
                if not await running_workers(self.database):
                    _log.warning("Waiting for a worker. Start `trodden up` or `trodden worker`.")

    async def load_catalog(
        self, items: Sequence[Item], recipe: Recipe, deleted: Sequence[str] | None = None
    ) -> None:
        """Return once these items, and any before them, are in the model.

        `deleted`, if it is given, are all the catalogue's other items.
        """

        async def applied() -> bool:
            return await self.lead(Topic.CATALOG) == 0

        await self.send_catalog(items, recipe, whole=deleted is not None)
        if deleted:
            await self.send({CATALOG: [(item_id.encode(), None, ()) for item_id in deleted]})
        await self.wait_until(applied)


@asynccontextmanager
async def feeding(site: Site) -> AsyncIterator[Feed]:
    topic_ids = await asyncio.to_thread(ensure_topics, site)
    async with connected(site) as database, sending(site) as sender:
        feed = Feed(database, sender, topic_ids)
        await feed.survey()
        yield feed
