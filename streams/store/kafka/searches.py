"""The log of search sessions."""

import asyncio
from contextlib import suppress
from operator import attrgetter

import msgspec

from trodden.models.tightening.evidence import MAX_SESSIONS, Evidence, weigh
from trodden.models.tightening.mdp import Thresholds
from trodden.models.tightening.search import Trail
from trodden.streams.config.site import Site
from trodden.streams.store.kafka.consumer import read_to_end
from trodden.streams.store.kafka.topics import Partition, Topic, end_offsets

# Live and replayed sessions are kept apart, so that in each partition the latest come last.
LOGS = {Topic.EVENTS: Partition(Topic.SEARCHES, 0), Topic.REPLAY: Partition(Topic.SEARCHES, 1)}

_decode = msgspec.json.Decoder(Trail).decode


async def log_ends(site: Site) -> dict[Partition, int]:
    return await asyncio.to_thread(end_offsets, site, LOGS.values())


async def gather_evidence(site: Site, thresholds: Thresholds) -> Evidence:
    """Sessions fade by when they happened, so replayed history does not displace live ones."""
    starts = {partition: end - MAX_SESSIONS for partition, end in (await log_ends(site)).items()}
    trails = {}  # by id, since a session is logged again if its worker dies at the wrong moment
    async for records in read_to_end(site, starts):
        for record in records:
            with suppress(msgspec.DecodeError):
                trail = _decode(record.value or b"")
                trails[trail.id] = trail
    oldest_first = sorted(trails.values(), key=attrgetter("ended"))
    return await asyncio.to_thread(weigh, oldest_first[-MAX_SESSIONS:], thresholds)
