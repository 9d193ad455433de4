"""The web role."""

import asyncio
import socket
import sys

from trodden.streams.events import deeds_in
from trodden.streams.learning import Learning
from trodden.streams.settings import Site
from trodden.streams.store.outages import forever
from trodden.streams.store.policies import read_versions
from trodden.streams.store.presence import stay_present
from trodden.streams.store.topics import ensure_topics
from trodden.streams.web.api import new_app
from trodden.streams.web.connections import serve_until_cancelled
from trodden.streams.web.gate import Gate
from trodden.streams.web.monitor.guard import guard_of
from trodden.streams.web.monitor.routes import monitor_routes
from trodden.streams.web.monitor.timing import Timing
from trodden.streams.web.recommending import Recommender
from trodden.streams.web.routes import routes_of
from trodden.streams.web.search import SearchDesk
from trodden.streams.web.service import serving
from trodden.streams.web.shop.pages import shop_routes
from trodden.streams.web.stock import Stock
from trodden.streams.web.throttle import Throttle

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
