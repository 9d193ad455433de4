"""The web role."""

import asyncio
import socket
import sys

from streams.events import deeds_in
from streams.learning import Learning
from streams.settings import Site
from streams.store.outages import forever
from streams.store.policies import read_versions
from streams.store.presence import stay_present
from streams.store.topics import ensure_topics
from streams.web.api import new_app
from streams.web.connections import serve_until_cancelled
from streams.web.gate import Gate
from streams.web.monitor.guard import guard_of
from streams.web.monitor.routes import monitor_routes
from streams.web.monitor.timing import Timing
from streams.web.recommending import Recommender
from streams.web.routes import routes_of
from streams.web.search import SearchDesk
from streams.web.service import serving
from streams.web.shop.pages import shop_routes
from streams.web.stock import Stock
from streams.web.throttle import Throttle

# Seconds that the event loop waits for the thread that indexes, many times in each request.
_SWITCH = 0.0001


async def run_web(
    site: Site,
    listener: socket.socket,
    gate: Gate,
    learning: Learning,
    exploration: float,
    *,
    demo: bool,
) -> None:
    sys.setswitchinterval(_SWITCH)
    await asyncio.to_thread(ensure_topics, site)
    async with serving(site, learning.rules) as service, asyncio.TaskGroup() as tasks:
        stock, throttle = Stock(site), Throttle(learning.rules.rewards)
        desk = SearchDesk(service, stock, throttle, await read_versions(site), exploration)
        for follow in service.follow, desk.follow_policy, stock.follow, stock.keep_indexed:
            tasks.create_task(forever(follow))
        tasks.create_task(forever(service.recorder.keep_sending))
        tasks.create_task(forever(lambda: stay_present(service.database, "web")))
        await stock.loaded.wait()  # or it would offer what is blocked
        recommender = Recommender(service, stock, throttle, learning.rollout)
        deeds = deeds_in(learning.rules.rewards)
        routes = routes_of(service, stock, throttle, recommender, desk, deeds)
        timing, guard = Timing(), guard_of(gate, demo=demo)
        pages = monitor_routes(service, stock, desk, timing, guard, demo=demo)
        pages += shop_routes(service.database, stock, gate.publishable, guard) if demo else []
        await serve_until_cancelled(new_app(service, gate, timing, routes, pages), listener)
