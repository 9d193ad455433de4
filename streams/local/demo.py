"""Simulated visitors who browse the sample shop through the HTTP API."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from random import random
from uuid import uuid4

import aiohttp
import msgspec

from models.evaluation.shop import Shop
from models.evaluation.visits import buys, next_view
from models.recommend.visitor import HISTORY
from streams.items import Item
from streams.jobs.feeding import feeding
from streams.keys import read_keys
from streams.learning import read_learning
from streams.settings import Site

_CROWD = 50  # visitors at once
_DWELL = 0.5  # mean seconds on a page
_REPORT_INTERVAL = 5  # seconds


async def run_visitors(site: Site, url: str) -> None:
    shop, tally = Shop(), Counter[str]()
    async with feeding(site) as feed:
        products = list(shop.products.values())
        await feed.load_catalog(
            msgspec.convert(products, list[Item], from_attributes=True), read_learning().recipe
        )

    async def keep_visiting() -> None:
        while True:
            with suppress(aiohttp.ClientError, TimeoutError):  # the web role is restarting
                await _visit(shop, http, tally)
            await asyncio.sleep(_DWELL * random())

    key = {"Authorization": f"Bearer {read_keys().secret}"}
    async with aiohttp.ClientSession(url, headers=key) as http, asyncio.TaskGroup() as tasks:
        for _ in range(_CROWD):
            tasks.create_task(keep_visiting())
        while True:
            tally["clicks"] = tally["followed"] = 0
            await asyncio.sleep(_REPORT_INTERVAL)
            share = tally["followed"] / max(tally["clicks"], 1)
            counts = "{views:>9,} views, {purchases:>5,} purchases".format_map(tally)
            print(f"{counts}; {share:4.0%} of the latest clicks were recommended", flush=True)


async def _visit(shop: Shop, http: aiohttp.ClientSession, tally: Counter[str]) -> None:
    visitor_id, path, slate = uuid4().hex, list[str](), list[str]()
    while item_id := next_view(shop, path, slate):
        tally.update(views=1, clicks=bool(path), followed=item_id in slate)
        request = {"visitor_id": visitor_id, "item_id": item_id, "recent": path[-HISTORY:]}
        async with http.post("/v1/recommend", json=request, raise_for_status=True) as response:
            slate = [item["item_id"] for item in (await response.json())["items"]]
        path.append(item_id)
        if buys(shop, path):
            tally["purchases"] += 1
            event = {"id": uuid4().hex, "type": "purchase", "visitor_id": visitor_id}
            async with http.post(
                "/v1/events", json=event | {"timestamp": time.time()}, raise_for_status=True
            ):
                pass
        await asyncio.sleep(2 * _DWELL * random())
