"""Sends records into the input topics, and waits until the workers have applied them."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import islice

from msgspec.structs import replace

from trodden.models.errors import InputError
from trodden.models.ontology.catalogue import features_of
from trodden.models.ontology.records import ItemFeatures, OntologyConfig
from trodden.streams.config.site import Site
from trodden.streams.schemas.items import Deletion, Item, check_limits, parse_record
from trodden.streams.store.kafka.consumer import read_to_end
from trodden.streams.store.kafka.producer import (
    OutgoingRecord,
    Producer,
    RecordBatches,
    encode,
    producing,
)
from trodden.streams.store.kafka.topics import (
    CATALOG,
    Partition,
    Topic,
    end_offsets,
    ensure_topics,
    partitions_of,
)
from trodden.streams.store.redis.checkpoint import lag
from trodden.streams.store.redis.database import Database, connected
from trodden.streams.store.redis.presence import running_workers

_POLL = 0.02  # seconds
_WORKER_CHECK = 10  # seconds of waiting before checking that there is a worker at all
_AT_ONCE = 8192  # items
_CORPUS = 20_000  # items; a smaller file's words are weighed together with the latest loaded

_log = logging.getLogger(__name__)


class Loader:
    def __init__(
        self, database: Database, producer: Producer, topic_ids: Mapping[Topic, str]
    ) -> None:
        self.database, self._producer, self._topic_ids = database, producer, topic_ids
        self._ends: dict[Partition, int] = {}

    async def fetch_offsets(self) -> None:
        """Learn what the topics hold already."""
        site = self.database.site
        partitions = partitions_of(site, Topic.CATALOG, Topic.REPLAY)
        self._ends = await asyncio.to_thread(end_offsets, site, partitions)

    async def send(self, batches: RecordBatches) -> None:
        self._ends |= await self._producer.send(batches)

    async def send_catalog(
        self, items: Sequence[Item], ontology: OntologyConfig, *, whole: bool = False
    ) -> None:
        """Publish each item with its features. `whole` says that no other item stays."""
        check_limits(items)
        others = await self._latest_items(_CORPUS - len(items)) if items and not whole else []
        records = map(_record, items, features_of(items, ontology, others))
        while part := await asyncio.to_thread(lambda: list(islice(records, _AT_ONCE))):
            await self.send({CATALOG: part})

    async def _latest_items(self, most: int) -> list[Item]:
        if most <= 0 or not self._ends[CATALOG]:
            return []
        return [*(await listed_items(self.database.site, self._ends[CATALOG] - most)).values()]

    async def lag_of(self, topic: Topic) -> int:
        """How many of the topic's records the workers have yet to apply."""
        ends = {partition: end for partition, end in self._ends.items() if partition.topic is topic}
        return sum((await lag(self.database, self._topic_ids, ends)).values())

    async def wait_until(self, done: Callable[[], Awaitable[bool]]) -> None:
        check_at = time.monotonic() + _WORKER_CHECK
        while not await done():
            await asyncio.sleep(_POLL)
            if time.monotonic() > check_at:
                check_at += 6 * _WORKER_CHECK
                if not await running_workers(self.database):
                    _log.warning("Waiting for a worker. Start `trodden up` or `trodden worker`.")

    async def load_catalog(
        self, items: Sequence[Item], ontology: OntologyConfig, deleted: Sequence[str] | None = None
    ) -> None:
        """Return once these items, and any before them, are in the model.

        `deleted`, if it is given, are all the catalogue's other items.
        """

        async def applied() -> bool:
            return await self.lag_of(Topic.CATALOG) == 0

        await self.send_catalog(items, ontology, whole=deleted is not None)
        if deleted:
            await self.send({CATALOG: [(item_id.encode(), None, ()) for item_id in deleted]})
        await self.wait_until(applied)


def _record(item: Item, features: ItemFeatures) -> OutgoingRecord:
    return item.item_id.encode(), encode(replace(item, features=features)), ()


@asynccontextmanager
async def loading(site: Site) -> AsyncIterator[Loader]:
    topic_ids = await asyncio.to_thread(ensure_topics, site)
    async with connected(site) as database, producing(site) as producer:
        loader = Loader(database, producer, topic_ids)
        await loader.fetch_offsets()
        yield loader


async def listed_items(site: Site, start: int = 0, *, names_only: bool = False) -> dict[str, Item]:
    """The site's catalogue by id, or as much of it as the topic has from an offset on.

    With `names_only` an item has just its id, URL and variants, so that a million fit in memory.
    None has its features or its embedding.
    """
    listed: dict[str, Item] = {}
    async for records in read_to_end(site, {CATALOG: start}):
        for record in records:
            match parse_record(record.key, record.value):
                case Item(item_id) as item if names_only:
                    listed[item_id] = Item(item_id, url=item.url, variants=item.variants)
                case Item(item_id) as item:
                    listed[item_id] = replace(item, features=None, embedding=())
                case Deletion(item_id):
                    listed.pop(item_id, None)
    return listed


async def left_out(site: Site, items: Sequence[Item], *, force: bool) -> list[str]:
    """Unless forced, refuse to lose most of the catalogue, which a wrong file would do."""
    listed = await listed_items(site, names_only=True)
    missing = sorted(listed.keys() - {item.item_id for item in items})
    if 2 * len(missing) > len(listed) and not force:
        raise InputError(
            f"That would delete {len(missing):,} of the catalogue's {len(listed):,} items, "
            "so nothing was changed. Check the file, or add --force."
        )
    return missing
