"""Writes a site into a file as it was at one model delta, while the workers go on."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from trodden.models.errors import ServiceError
from trodden.streams.admin.archive import BackupManifest, Key, Keys, Records, writing
from trodden.streams.config.site import Site
from trodden.streams.schemas.events import milliseconds_now
from trodden.streams.store.kafka.consumer import read_to_end, table_of
from trodden.streams.store.kafka.snapshots import Snapshot
from trodden.streams.store.kafka.topics import (
    Partition,
    PartitionOffsets,
    Topic,
    ensure_topics,
    fetch_offsets,
    partitions_of,
)
from trodden.streams.store.redis.checkpoint import read_positions
from trodden.streams.store.redis.database import Database, connected
from trodden.streams.store.redis.locks import exclusively
from trodden.streams.store.replica import load_replica

_COPIED = Topic.CATALOG, Topic.POLICIES, Topic.SEARCHES, Topic.ALARMS, Topic.PLACEMENTS
_LEASE = 60  # seconds for which commits go on keeping states for a backup that was killed


async def back_up(site: Site, path: Path) -> BackupManifest:
    with writing(path) as write:
        await asyncio.to_thread(ensure_topics, site)
        async with connected(site) as database, exclusively(database, "backup", wait=True):
            replica = await load_replica(database)
            # These come first, since neither may be ahead of the model.
            history, bookmarks = [await _read_family(database, it) for it in ("watch", "replay")]
            seen = await asyncio.to_thread(fetch_offsets, site)

            kept, now = database.keys.backup, milliseconds_now()
            await replica.catch_up()
            snapshot = await replica.snapshot(
                ("DEL", kept), ("HSET", kept, "", now), ("EXPIRE", kept, _LEASE)
            )
            try:
                if not snapshot:
                    raise ServiceError("The site has learned nothing yet, or is being rebuilt.")
                async for names in database.pages_of("visitor"):
                    write(Keys(await _states_at_start(database, names)))
            finally:
                await database.redis.unlink(kept)
            async for names in database.pages_of("merged"):
                write(Keys(await _read(database, names)))

        write(Keys(history + bookmarks * _has_applied_replays(site, snapshot, seen)))
        origin = seen.topic_ids[Topic.ERASURES]
        write(manifest := BackupManifest(site.name, origin, now, snapshot, site.partitions))
        for partition in partitions_of(site, *_COPIED):
            async for records in read_to_end(site, {partition: 0}):
                write(Records(partition, [(it.key, it.value) for it in records]))
        for topic in Topic.SETTINGS, Topic.ERASURES:  # only their latest values
            write(Records(Partition(topic, 0), list((await table_of(site, topic)).items())))
    return manifest


def _has_applied_replays(site: Site, snapshot: Snapshot, seen: PartitionOffsets) -> bool:
    """If not, a replay that resumed from its bookmark would leave out what was on its way."""
    applied = read_positions(snapshot.positions, seen.topic_ids, partitions_of(site, Topic.REPLAY))
    return all(position.offset >= seen.ends[partition] for partition, position in applied.items())


async def _read_family(database: Database, family: str) -> list[Key]:
    """Without the jobs role's heartbeat, whose age would raise an alarm after a restore."""
    pages, heartbeat = database.pages_of(family), database.keys.vitals.encode()
    return await _read(database, [it async for names in pages for it in names if it != heartbeat])


async def _read(database: Database, names: Sequence[bytes]) -> list[Key]:
    """Unlike DUMP's, these values can go into any version of Redis."""
    asking, reading = database.redis.pipeline(), database.redis.pipeline()
    for name in names:
        asking.type(name)
    for name, kind in zip(names, await asking.execute(), strict=True):
        if kind == b"zset":
            reading.zrange(name, 0, -1, withscores=True)
        elif kind == b"hash":
            reading.hgetall(name)
        else:
            reading.get(name)
        reading.pexpiretime(name)
    found = await reading.execute()
    return _keys(database, names, found[::2], found[1::2])


async def _states_at_start(database: Database, names: Sequence[bytes]) -> list[Key]:
    """A commit keeps each state that it replaces in the hash `backup`, as long as that exists."""
    kept = database.keys.backup
    transaction = database.redis.pipeline().expire(kept, _LEASE).hmget(kept, names).mget(names)
    for name in names:
        transaction.pexpiretime(name)
    leased, earlier, current, *expiries = await transaction.execute()
    if not leased:
        raise ServiceError("Redis was wiped, or the backup stalled for a minute. Run it again.")
    states = [now if then is None else then for then, now in zip(earlier, current, strict=True)]
    return _keys(database, names, states, expiries)


def _keys(
    database: Database, names: Sequence[bytes], values: Sequence[bytes], expiries: Sequence[int]
) -> list[Key]:
    return [
        Key(name.decode().removeprefix(database.keys.prefix), value, expires)
        for name, value, expires in zip(names, values, expiries, strict=True)
        if value and expires >= -1  # or else it has just been deleted
    ]
