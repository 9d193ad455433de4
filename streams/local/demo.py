"""Simulated visitors and searchers who keep the sample shop busy through the HTTP API."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from itertools import count, cycle
from random import random
from typing import Any
from uuid import uuid4

import aiohttp
import msgspec

from trodden.models.evaluation.searchers import Searchers
from trodden.models.evaluation.shop import SHELVES, Shop, Shopper
from trodden.models.evaluation.visits import buys, next_move
from trodden.models.ontology.records import Listing
from trodden.models.tightening.policy import TighteningPolicy
from trodden.streams.admin.loading import Loader, loading
from trodden.streams.catalogue.index import SearchIndex
from trodden.streams.config.secrets import read_keys
from trodden.streams.config.settings import read_settings
from trodden.streams.config.site import Site
from trodden.streams.schemas.items import Item
from trodden.streams.store.kafka.consumer import mirror
from trodden.streams.store.kafka.policies import versions_in
from trodden.streams.store.kafka.topics import Topic
from trodden.streams.store.outages import forever
from trodden.streams.store.redis.buttons import Button, presses_after
from trodden.streams.store.redis.database import Database

_VISITORS, _SEARCHERS = 200, 40  # at once
_DWELL = 0.4  # mean seconds on a page
_UNSHOWN = 0.35  # the share of visits whose pages show no slate
_VISITS = 5  # by each visitor
_LIVELY = 600  # seconds after the start or a button; then the shop is ten times quieter
_REPORT_INTERVAL = 10  # seconds
_ORDER_WAIT = 5000  # milliseconds


class Scenario:
    """The shop and its searchers, as the buttons have left them.

    They depend on the orders alone, so a restart that obeys them all again changes nothing.
    """

    def __init__(self) -> None:
        self.shop = Shop()
        items = list(map(_as_item, self.shop.products.values()))
        self.searchers = Searchers(SearchIndex(items).finder, len(items))
        self._favourites, self._last_id = cycle(reversed(SHELVES)), "0"

    async def catch_up(self, database: Database, wait: int | None = None) -> bool:
        """Obey the new orders, and say if there were any. `wait` is in milliseconds."""
        orders = await presses_after(database, self._last_id, wait)
        for order_id, order in orders.items():
            self._last_id = order_id
            self._obey(order)
        return bool(orders)

    def _obey(self, order: Button) -> None:
        match order:
            case "shift-tastes":
                self.shop.random.seed(self._last_id)  # visits have drawn from it meanwhile
                self.shop.change_tastes(next(self._favourites))
            case "add-items":
                for department, shelves in SHELVES.items():
                    for shelf in shelves:
                        self.shop.launch(f"{department} > {shelf}", quality=3)
            case mood:
                self.searchers.impatience = 0.8 * (mood == "impatience")


class _Crowd:
    def __init__(self, http: aiohttp.ClientSession, loader: Loader) -> None:
        self._http, self._loader, self._scenario = http, loader, Scenario()
        self._shop, self._searchers = self._scenario.shop, self._scenario.searchers
        self._policy, self._trials = TighteningPolicy(), count(time.time_ns())
        self._listed, self._ordered = 0, time.monotonic()
        self._exploration = read_settings().qtp_exploration
        self.tally = Counter[str]()

    async def obey(self, wait: int | None = _ORDER_WAIT) -> None:
        """Follow the buttons, and list the products that the catalogue has not been sent."""
        if await self._scenario.catch_up(self._loader.database, wait):
            self._ordered = time.monotonic()
        if items := list(map(_as_item, self._shop.products.values()))[self._listed :]:
            await self._loader.load_catalog(items, read_settings().learning.ontology)
            self._listed += len(items)

    async def keep_doing(self, visit: Callable[[str], Awaitable[None]]) -> None:
        while True:
            visitor_id = uuid4().hex
            for _ in range(_VISITS):
                await self._dwell()
                with suppress(aiohttp.ClientError, TimeoutError):  # the web role is restarting
                    await visit(visitor_id)

    async def browse(self, visitor_id: str) -> None:
        path, slate, shown = list[str](), list[str](), random() > _UNSHOWN
        visit = {"visitor_id": visitor_id, "session_id": uuid4().hex}
        shopper, slate_id = Shopper(self._shop, visitor_id), None
        item_id, clicked = next_move(shopper, path, slate)
        while item_id:
            self.tally.update(views=1, clicks=clicked)
            view = visit | {"item_id": item_id}
            if shown:
                named = slate_id if clicked else None
                request = {"recent": path[-5:], "slate_id": named, "reports_clicks": True}
                answer = await self._post("recommend", view | request)
                slate, slate_id = [it["item_id"] for it in answer["items"]], answer["slate_id"]
                self.tally["slates"] += 1
            else:
                await self._post("events", _event("view", view))
            path.append(item_id)
            if buys(self._shop, path):
                await self._post("events", _event("purchase", visit))
            await self._dwell()
            item_id, clicked = next_move(shopper, path, slate)
        await self._post("events", _event("session_end", visit))

    async def search(self, visitor_id: str) -> None:
        """As on a site with a search engine of its own, which follows the policies topic."""
        trial = next(self._trials)
        policy = self._policy.for_session(str(trial), self._exploration)
        moves = map(msgspec.structs.asdict, self._searchers.moves(trial, policy))
        events = [_event(it.pop("kind"), it | {"visitor_id": visitor_id}) for it in moves]
        await self._post("events", events)
        self.tally["searches"] += 1

    async def follow_policy(self) -> None:
        async with aclosing(mirror(self._loader.database.site, Topic.POLICIES)) as tables:
            async for table in tables:
                self._policy = versions_in(table)[-1].policy

    async def _dwell(self) -> None:
        slowness = 1 if time.monotonic() < self._ordered + _LIVELY else 10
        await asyncio.sleep(2 * _DWELL * slowness * random())

    async def _post(self, route: str, body: object) -> Any:
        data = msgspec.json.encode(body)
        async with self._http.post(f"/v1/{route}", data=data, raise_for_status=True) as response:
            return msgspec.json.decode(await response.read())


def _event(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {"id": uuid4().hex, "type": kind, "timestamp": time.time()}


def _as_item(product: Listing) -> Item:
    attributes = product.attributes.copy()
    return Item(
        product.item_id,
        product.title,
        product.categories,
        price=attributes.pop("price", None),
        attributes=attributes,
        url=f"/shop/products/{product.item_id}",
        image=f"/shop/pictures/{product.item_id}",
    )


async def run_visitors(site: Site, url: str) -> None:
    key = {"Authorization": f"Bearer {read_keys().secret}"}
    async with (
        loading(site) as loader,
        aiohttp.ClientSession(url, headers=key) as http,
        asyncio.TaskGroup() as tasks,
    ):
        crowd = _Crowd(http, loader)
        await crowd.obey(wait=None)  # before anyone visits
        for work in crowd.obey, crowd.follow_policy:
            tasks.create_task(forever(work))
        for visit in [crowd.browse] * _VISITORS + [crowd.search] * _SEARCHERS:
            tasks.create_task(crowd.keep_doing(visit))
        while True:
            crowd.tally["slates"] = crowd.tally["clicks"] = 0
            await asyncio.sleep(_REPORT_INTERVAL)
            share = crowd.tally["clicks"] / max(crowd.tally["slates"], 1)
            counts = "{views:>9,} views, {searches:>7,} searches".format_map(crowd.tally)
            print(f"{counts}; {share:4.0%} of the latest slates were clicked", flush=True)
