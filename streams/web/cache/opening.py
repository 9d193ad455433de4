"""Starts a catalogue view and a replica from the cache, as far as that is of use."""

import logging
from contextlib import suppress
from pathlib import Path

from trodden.models.recommend.config import LearnerConfig
from trodden.models.recommend.model.model import Model
from trodden.streams.catalogue.view import CatalogueView
from trodden.streams.config.site import Site
from trodden.streams.store.redis.database import Database
from trodden.streams.store.replica import BrokenChainError, Replica, load_replica
from trodden.streams.web.cache.files import read_objects
from trodden.streams.web.cache.manifest import MANIFEST, Manifest, read_manifest, usable_manifest

WORDS = "words"  # the folder of their index

_log = logging.getLogger(__name__)


class CachedState:
    """With no cache, the view is empty and the replica comes from a snapshot."""

    def __init__(self, site: Site) -> None:
        self.catalogue = CatalogueView(site)
        self.generation: Path | None = None
        self._model: tuple[Model, str] | None = None  # with the id of its last delta

    async def replica(self, database: Database, config: LearnerConfig) -> Replica:
        """A rollback, or the trimming of the deltas, leaves the cached model behind."""
        if self._model and await database.redis.exists(database.keys.head):
            replica = Replica(database, config, None)
            (replica.model, replica.delta_id), self._model = self._model, None
            replica.model.config = config
            with suppress(BrokenChainError):
                await replica.catch_up()
                return replica
            del replica
        self._model = None
        return await load_replica(database, config, only_serving=True)

    def open(self, generation: Path, manifest: Manifest) -> None:
        self._model = read_objects(generation, manifest.model_files)
        self.catalogue.resume(
            read_objects(generation, manifest.catalogue_files), generation / WORDS
        )
        self.generation = generation


async def open_cache(site: Site, folder: Path) -> CachedState:
    while manifest := await usable_manifest(site, folder):
        try:
            state = CachedState(site)
            state.open(folder / manifest.generation, manifest)
        except (OSError, ValueError) as error:
            if read_manifest(folder) == manifest:  # or else it has just been replaced
                _log.warning("Starting without the cache in %s: %s", folder, error)
                with suppress(OSError):
                    (folder / MANIFEST).unlink()  # so that it is written anew
                break
        else:
            return state
    return CachedState(site)
