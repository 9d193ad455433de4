"""Reads the stream of deltas and their prediction records, and says how far those are complete."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
import numpy as np

from trodden.models.arrays import Array
from trodden.models.monitoring.predictions import PredictionRecords
from trodden.models.recommend.model.delta import ModelDelta, decode_delta
from trodden.models.times import NEVER
from trodden.streams.schemas.events import Source
from trodden.streams.store.kafka.topics import SOURCES, fetch_offsets
from trodden.streams.store.redis.checkpoint import stored_positions
from trodden.streams.store.redis.database import Database

NO_DELTA = "0-0"
ENOUGH = 100_000  # views for one call

_PAGE = 64  # deltas read at a time

_log = logging.getLogger(__name__)


class _Format1(msgspec.Struct):
    """It had the delta and the prediction records together in one field of the entry."""

    sightings: PredictionRecords


def delta_in(entry: Mapping[bytes, bytes]) -> ModelDelta:
    return decode_delta(entry.get(b"delta") or entry[b"lesson"])


def predictions_in(entry: Mapping[bytes, bytes]) -> PredictionRecords:
    if b"rollback" in entry:
        return PredictionRecords()
    if b"lesson" in entry:
        return msgspec.msgpack.decode(entry[b"lesson"], type=_Format1).sightings
    return msgspec.msgpack.decode(entry[b"predictions"], type=PredictionRecords)


class CommittedPredictions(NamedTuple):
    predictions: PredictionRecords
    learned: Array  # when each view was committed, in epoch milliseconds


async def predictions_after(
    database: Database, delta_id: str
) -> tuple[str, dict[Source, CommittedPredictions]]:
    """The id of the last delta read, and the prediction records up to it."""
    parts, views = defaultdict[Source, list[tuple[PredictionRecords, int]]](list), 0
    while views < ENOUGH:
        entries = await database.redis.xrange(database.keys.deltas, f"({delta_id}", count=_PAGE)
        for entry_id, fields in entries:
            if delta_id not in (fields[b"after"].decode(), NO_DELTA):
                _log.warning("The history has a gap: deltas were trimmed before they were read.")
            delta_id, records = entry_id.decode(), predictions_in(fields)
            if records.packed_views or records.packed_searches or records.zero_results:
                committed = int(delta_id.partition("-")[0])
                parts["live" if records.live else "replay"].append((records, committed))
                views += len(records.views)
        if len(entries) < _PAGE:
            break
    return delta_id, {source: _joined(*zip(*it, strict=True)) for source, it in parts.items()}


async def watermarks(database: Database) -> dict[Source, int]:
    """The time up to which all workers have applied their events. One may be far ahead."""
    reached = dict.fromkeys(SOURCES.values(), NEVER)
    if len(set((await database.table(database.keys.owners)).values())) > 1:
        offsets = await asyncio.to_thread(fetch_offsets, database.site)
        positions = await stored_positions(database, offsets.topic_ids, offsets.ends)
        for topic, source in SOURCES.items():
            behind = (
                it.ingestion_time % NEVER  # which is that of an earlier replay's end
                for partition, it in positions.items()
                if partition.topic is topic and it.offset < offsets.ends[partition]
            )
            reached[source] = min(behind, default=NEVER)
    return reached


def _joined(parts: tuple[PredictionRecords, ...], times: tuple[int, ...]) -> CommittedPredictions:
    return CommittedPredictions(
        PredictionRecords.joined(parts), np.repeat(times, [len(it.views) for it in parts])
    )
