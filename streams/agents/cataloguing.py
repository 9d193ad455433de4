"""Turns the records of the catalogue topic into a model delta."""

from collections.abc import Iterable

from trodden.models.ontology.catalogue import features_of
from trodden.models.ontology.content import with_content
from trodden.models.ontology.records import OntologyConfig
from trodden.models.recommend.model.catalogue import encode_upserts
from trodden.models.recommend.model.delta import ModelDelta
from trodden.models.recommend.model.model import Model
from trodden.streams.agents.intake import Content
from trodden.streams.schemas.events import milliseconds_now
from trodden.streams.schemas.items import Blocking, Deletion, Item
from trodden.streams.store.kafka.consumer import read_to_end
from trodden.streams.store.kafka.topics import CATALOG
from trodden.streams.store.redis.checkpoint import Checkpoint, Lease, PartitionCheckpoint
from trodden.streams.store.redis.database import Database
from trodden.streams.store.replica import Replica

# A counter, so that it is committed with its delta, and goes with it into snapshots and backups.
_MIGRATED = "deletions_migrated"
_SEARCHED_AT_ONCE = 2048  # items, for which events wait


def catalogue_delta(
    contents: Iterable[Content], ontology: OntologyConfig, *, has_more: bool = False
) -> ModelDelta:
    """The last word on each item holds. `has_more` says that later records are waiting."""
    items, deleted, blocked = dict[str, Item](), dict[str, bool](), dict[str, bool]()
    for content in contents:
        if isinstance(content, Item):
            items[content.item_id], deleted[content.item_id] = content, False
        elif isinstance(content, Deletion):
            deleted[content.item_id] = True
        elif isinstance(content, Blocking):
            blocked[content.item_id] = content.blocked
    made = features_of([item for item in items.values() if item.features is None], ontology)
    features = with_content([*items.values()], (it.features or next(made) for it in items.values()))
    return ModelDelta(
        upserts=encode_upserts(features),
        out_of_stock=[item_id for item_id, item in items.items() if not item.is_in_stock()],
        deleted=[item_id for item_id in deleted if deleted[item_id]],
        blocked=blocked,
        time=milliseconds_now() if deleted else 0,  # a delta that changes nothing stays empty
        may_defer=bool(items),
        has_more=has_more and bool(items),
    )


def search_delta(model: Model) -> ModelDelta:
    """Do a part of the search for neighbours that a large load has deferred."""
    item_ids = model.deferred(_SEARCHED_AT_ONCE)
    return ModelDelta(searched=item_ids, time=milliseconds_now() if item_ids else 0)


async def migrate_deletions(database: Database, lease: Lease, replica: Replica) -> None:
    """Once for a site, delete the unavailable items that have no record in the catalogue topic.

    Format 1 marked a deleted item as it did one out of stock, which is never reclaimed. Any record
    that comes after this look is applied after its commit, since the lease holds the partition.
    """
    if CATALOG not in lease.positions or _MIGRATED in await database.counts():
        return
    await replica.catch_up(lease.owner)
    if not (is_gone := {item_id.encode(): True for item_id in sorted(replica.model.unavailable())}):
        return
    async for records in read_to_end(database.site, {CATALOG: 0}):
        is_gone.update((it.key, it.value is None) for it in records if it.key in is_gone)
    delta = ModelDelta(deleted=[key.decode() for key, gone in is_gone.items() if gone])
    checkpoint = Checkpoint({CATALOG: PartitionCheckpoint(lease.positions[CATALOG])}, delta)
    checkpoint.counts[_MIGRATED] = 1
    replica.model.apply(delta)
    replica.note_commit(await lease.commit(checkpoint))
