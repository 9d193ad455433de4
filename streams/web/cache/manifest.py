"""Says which folder of a site's cache is whole, and whether it is of this release and this site."""

import asyncio
import os
import sys
import time
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import msgspec
from xxhash import xxh3_128

from trodden.streams.config.site import Site
from trodden.streams.store.kafka.consumer import asking_end, reading
from trodden.streams.store.kafka.topics import CATALOG, Topic, ensure_topics
from trodden.streams.web.cache.files import CachedFile

MANIFEST = "manifest.json"

_PACKAGE = Path(__file__).parents[3]
_LIBRARIES = "numpy", "tantivy", "msgspec"
_OLDEST = 12 * 3600  # seconds. Kafka forgets a deletion, by its own default after a day


class Manifest(msgspec.Struct):
    release: str
    topic_ids: list[str]
    offset: int  # in the catalogue's topic
    last_timestamp: int | None  # of the record before that
    items: int
    snapshots_end: int  # the end of their topic, before the model was read
    read_at: float  # when the catalogue was, in epoch seconds
    written_at: float
    generation: str  # the folder's name
    catalogue_files: list[CachedFile]
    model_files: list[CachedFile]


@cache
def release() -> str:
    """The cache has no format of its own, so only the very code that wrote it may read it."""
    digest = xxh3_128(" ".join([sys.version, *map(version, _LIBRARIES)]).encode())
    for part in "models", "streams":
        for path in sorted((_PACKAGE / part).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def read_manifest(folder: Path) -> Manifest | None:
    """A pickle can run code, so another user's folder has none."""
    with suppress(OSError, msgspec.DecodeError):
        if folder.stat().st_uid == os.getuid():
            return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    return None


async def usable_manifest(site: Site, folder: Path) -> Manifest | None:
    """If the topic goes on from its catalogue. Whether Redis goes on from its model shows later."""
    found = read_manifest(folder)
    if not found or found.release != release() or found.topic_ids != await topic_ids(site):
        return None
    async with asking_end(site, CATALOG) as catalogue_end:
        end = await catalogue_end()
    if end < found.offset or (end > found.offset and abs(time.time() - found.read_at) > _OLDEST):
        return None
    # Kafka may have lost the topic's end, and given those offsets to other records.
    is_same = await timestamp_before(site, found.offset) in (None, found.last_timestamp)
    return found if is_same else None


async def topic_ids(site: Site) -> list[str]:
    ids = await asyncio.to_thread(ensure_topics, site)
    return [ids[Topic.CATALOG], ids[Topic.SNAPSHOTS]]


async def timestamp_before(site: Site, offset: int) -> int | None:
    """None if compaction has taken that record."""
    if not offset:
        return None
    async with reading(site, {CATALOG: offset - 1}) as consumer:
        for [record] in (await consumer.getmany(timeout_ms=3000, max_records=1)).values():
            if record.offset == offset - 1:
                return int(record.timestamp)
    return None
