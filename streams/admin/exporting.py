"""Fills one placement for many visitors or items, as the API would, and records nothing."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import polars as pl

from trodden.models.errors import InputError
from trodden.models.placements.definition import Placement
from trodden.models.placements.pages import PageFiller
from trodden.models.placements.slate import UNEXPLORED, PageSpec, SlateSpec
from trodden.models.recommend.event import STRATEGIES, Event
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.visitor.storage import with_imported
from trodden.streams.catalogue.view import CatalogueView
from trodden.streams.config.holdout import Holdout
from trodden.streams.config.settings import Learning
from trodden.streams.config.site import Site
from trodden.streams.files.logs.visitors import without_emails
from trodden.streams.schemas.events import milliseconds_now
from trodden.streams.schemas.slates import Offer
from trodden.streams.store.kafka.placements import Placements
from trodden.streams.store.kafka.topics import ensure_topics
from trodden.streams.store.outages import cancel
from trodden.streams.store.redis.database import Database, connected
from trodden.streams.store.replica import load_replica


class SlateExporter:
    def __init__(
        self,
        database: Database,
        model: Model,
        catalogue: CatalogueView,
        placement: Placement,
        holdout: Holdout,
    ) -> None:
        self._database, self._model, self._catalogue = database, model, catalogue
        self.placement, self._holdout, self._filler = placement, holdout, PageFiller()
        self.unknown = 0  # of the visitors so far

    def item_ids(self) -> list[str]:
        """Even those that are out of stock, since their pages need slates too."""
        if self._catalogue.has_had_items() or self._model.has_had_catalogue():
            return self._catalogue.item_ids()
        return list(filter(None, self._model.item_ids.values()))

    def for_items(self, item_ids: Sequence[str], limit: int) -> list[list[Offer]]:
        """As a new visitor gets them on each item's page."""
        now = milliseconds_now()
        return self._offers([PageSpec([self._spec(it, limit, now)]) for it in item_ids], now)

    async def for_visitors(self, visitor_ids: list[str], limit: int) -> list[list[Offer]]:
        """As each gets them on a page with no item."""
        visitors, holdout = await self._as_stored(visitor_ids), self._holdout
        self.unknown += sum(state is None for _, state in visitors)
        slates = [self._spec("", limit, now := milliseconds_now())]
        pages = [
            PageSpec(
                slates, state, by_baseline=holdout.baseline != "same" and holdout.holds_out(who)
            )
            for who, state in visitors
        ]
        return self._offers(pages, now)

    async def _as_stored(self, visitor_ids: list[str]) -> list[tuple[str, bytes | None]]:
        """Each one's id and state. Orders may know a customer by a hash of their e-mail address."""
        hashed = without_emails(pl.Series(visitor_ids)).to_list()
        names = list(dict.fromkeys(visitor_ids + hashed))
        stored = await self._database.live_and_replayed(names)
        states = dict(zip(names, with_imported(self._model.tables, *stored), strict=True))
        found = (it if states[it] else given for given, it in zip(visitor_ids, hashed, strict=True))
        return [(who, states[who]) for who in found]

    def _spec(self, item_id: str, limit: int, now: int) -> SlateSpec:
        request, placement = Event(UNEXPLORED, "", item_id, now, now, live=True), self.placement
        request.strategy, request.window = STRATEGIES[placement.strategy], placement.window_hours
        return SlateSpec(placement, request, limit)

    def _offers(self, pages: Sequence[PageSpec], now: int) -> list[list[Offer]]:
        catalogue, names = self._catalogue, self.placement.attributes
        filled = self._filler.fill(self._model, catalogue.table, pages, now)
        return [catalogue.offers.of(slate, names, catalogue.columns) for [slate] in filled]


@asynccontextmanager
async def exporting(site: Site, learning: Learning, name: str) -> AsyncIterator[SlateExporter]:
    """With the model, the catalogue and the named placement as they are now."""
    await asyncio.to_thread(ensure_topics, site)
    placements, catalogue = Placements(site), CatalogueView(site)
    await _read_once(placements)
    if name not in placements:
        raise InputError(
            f"The site has no placement named '{name}'. It has {', '.join(placements)}."
        )
    await _read_once(catalogue)
    async with connected(site) as database:
        model = (await load_replica(database, learning.config)).model
        yield SlateExporter(database, model, catalogue, placements[name], learning.holdout)


async def _read_once(follower: Placements | CatalogueView) -> None:
    async with asyncio.TaskGroup() as tasks:
        following = tasks.create_task(follower.follow())
        await follower.loaded.wait()
        await cancel(following)
