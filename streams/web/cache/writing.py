"""Brings the cache up to date. It is a program of its own, so that no request waits for it."""

import asyncio
import gc
import os
import shutil
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from trodden.models.errors import TroddenError
from trodden.models.recommend.config import LearnerConfig
from trodden.streams.catalogue.indexer import release_memory
from trodden.streams.config.site import Site
from trodden.streams.store.kafka.consumer import asking_end
from trodden.streams.store.kafka.snapshots import SNAPSHOTS
from trodden.streams.store.outages import OUTAGES
from trodden.streams.store.redis.database import connected
from trodden.streams.web.cache.files import write_objects
from trodden.streams.web.cache.manifest import (
    MANIFEST,
    Manifest,
    read_manifest,
    release,
    timestamp_before,
    topic_ids,
)
from trodden.streams.web.cache.opening import WORDS, open_cache

_UNUSED = 7 * 24 * 3600  # seconds, after which another site's cache is deleted


async def write_cache(site: Site, folder: Path) -> None:
    """Only for the holder of the folder's lock. Until the last step, the old cache stays whole."""
    _delete_unused(folder)
    draft = Path(tempfile.mkdtemp(dir=folder))
    try:
        manifest = await _write_generation(site, draft)
        (draft / MANIFEST).write_bytes(msgspec.json.encode(manifest))
        (draft / MANIFEST).replace(folder / MANIFEST)
    finally:
        _delete_unused(folder)


async def _write_generation(site: Site, draft: Path) -> Manifest:
    ids, read_at, code = await topic_ids(site), time.time(), release()
    state = await open_cache(site, draft.parent)
    await state.catalogue.catch_up()
    offset = state.catalogue.offset
    last_timestamp = await timestamp_before(site, offset)
    saved = await state.catalogue.saved(draft / WORDS)
    release_memory()  # what indexing has freed would add to the peak, which comes next
    catalogue_files = write_objects(saved, draft, state.generation)
    del saved, state.catalogue  # which makes room for the model
    gc.collect()
    release_memory()
    async with asking_end(site, SNAPSHOTS) as end, connected(site) as database:
        snapshots_end = await end()
        replica = await state.replica(database, LearnerConfig())
    return Manifest(
        release=code,
        topic_ids=ids,
        offset=offset,
        last_timestamp=last_timestamp,
        items=len(replica.model.item_ids),
        snapshots_end=snapshots_end,
        read_at=read_at,
        generation=draft.name,
        catalogue_files=catalogue_files,
        model_files=write_objects((replica.model, replica.delta_id), draft, state.generation),
        written_at=time.time(),
    )


def _delete_unused(folder: Path) -> None:
    """A process that has mapped a file keeps it for as long as it runs."""
    manifest = read_manifest(folder)
    unused = [it for it in folder.iterdir() if not manifest or it.name != manifest.generation]
    with suppress(OSError):
        others = (it for it in folder.parent.iterdir() if it != folder)
        unused += [it for it in others if it.stat().st_mtime < time.time() - _UNUSED]
    for it in filter(Path.is_dir, unused):
        shutil.rmtree(it, ignore_errors=True)


def _end_with_parent() -> None:
    while os.read(0, 1):
        pass
    os._exit(1)


def main() -> None:
    """Its input is one line, and then stays open for as long as its parent lives."""
    site, folder, niceness = msgspec.json.decode(input(), type=tuple[Site, str, int])
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.nice(niceness)
    try:
        asyncio.run(write_cache(site, Path(folder)))
    except (*OUTAGES, TroddenError, ValueError) as error:  # the last is Tantivy's, on a full disk
        sys.exit(str(error) or repr(error))


if __name__ == "__main__":
    main()
