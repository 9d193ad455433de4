"""Keeps alarms in Redis, where they can be read while Kafka is away, and in their topic."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec

from trodden.streams.schemas.outputs import Alarm
from trodden.streams.store.kafka.consumer import table_of
from trodden.streams.store.kafka.producer import OutgoingRecord, encode, producing
from trodden.streams.store.kafka.topics import Partition, Topic
from trodden.streams.store.redis.database import Database

KEPT = 200

_log = logging.getLogger(__name__)


async def store_alarms(database: Database, transaction: Any, alarms: Iterable[Alarm]) -> None:
    """Queue the writes that store new or changed alarms, and log each new outcome."""
    stored = database.keys.alarms
    for alarm in alarms:
        earlier = _decoded(filter(None, [await database.redis.hget(stored, alarm.id)]))
        if [it.outcome for it in earlier] != [alarm.outcome]:
            _log.warning("Alarm: %s", alarm, extra={"alarm": alarm.id, "outcome": alarm.outcome})
        transaction.hset(stored, alarm.id, encode(alarm))
        transaction.hset(database.keys.unsent_alarms, alarm.id, encode(alarm))


async def stored_alarms(database: Database) -> list[Alarm]:
    """The latest come first."""
    return _decoded(await database.redis.hvals(database.keys.alarms))


def _decoded(records: Iterable[bytes]) -> list[Alarm]:
    alarms = []
    for record in records:
        with suppress(msgspec.DecodeError):  # anyone may write to the topic
            alarms.append(msgspec.json.decode(record, type=Alarm))
    return sorted(alarms, key=attrgetter("timestamp"), reverse=True)


async def keep_publishing_alarms(database: Database) -> None:
    """Send each change to the topic, at least once, and bring back what a wiped Redis lacks."""
    redis, site, keys = database.redis, database.site, database.keys
    stored, unsent, restored = keys.alarms, keys.unsent_alarms, keys.alarms_restored
    while True:
        if not await redis.exists(restored):
            for alarm in _decoded((await table_of(site, Topic.ALARMS)).values())[:KEPT]:
                await redis.hsetnx(stored, alarm.id, encode(alarm))
            await redis.set(restored, 1)
        if changes := await redis.hgetall(unsent):
            records: list[OutgoingRecord] = [(key, value, ()) for key, value in changes.items()]
            async with producing(site) as producer:
                await producer.send({Partition(Topic.ALARMS, 0): records})
            for key, value in changes.items():
                await redis.eval(_DROP_IF_SAME, 1, unsent, key, value)
            for alarm in (await stored_alarms(database))[KEPT:]:
                await redis.hdel(stored, alarm.id)
        await asyncio.sleep(1)


_DROP_IF_SAME = """
if redis.call("HGET", KEYS[1], ARGV[1]) == ARGV[2] then redis.call("HDEL", KEYS[1], ARGV[1]) end
"""
