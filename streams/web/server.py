"""The web role."""

import asyncio
import socket
import sys

from trodden.streams.catalogue.view import CatalogueView
from trodden.streams.config.settings import Learning
from trodden.streams.config.site import Site
from trodden.streams.schemas.events import feedback_types_in
from trodden.streams.store.kafka.policies import read_versions
from trodden.streams.store.kafka.topics import ensure_topics
from trodden.streams.store.outages import forever
from trodden.streams.store.redis.presence import stay_present
from trodden.streams.web.api import new_app
from trodden.streams.web.connections import serve_until_cancelled
from trodden.streams.web.endpoints.recommend import RecommendEndpoint
from trodden.streams.web.endpoints.search import SearchEndpoint
from trodden.streams.web.gate import Gate
from trodden.streams.web.monitor.routes import guard_of, monitor_routes
from trodden.streams.web.monitor.timing import Timing
from trodden.streams.web.routes import routes_of
from trodden.streams.web.service import serving
from trodden.streams.web.shop.pages import shop_routes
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
    async with serving(site, learning.config) as service, asyncio.TaskGroup() as tasks:
        catalogue, throttle = CatalogueView(site), Throttle(learning.config.rewards)
        desk = SearchEndpoint(service, catalogue, throttle, await read_versions(site), exploration)
        for follow in service.follow, desk.follow_policy, catalogue.follow, catalogue.keep_indexed:
            tasks.create_task(forever(follow))
        tasks.create_task(forever(service.recorder.keep_sending))
        tasks.create_task(forever(lambda: stay_present(service.database, "web")))
        await catalogue.loaded.wait()  # or it would offer what is blocked
        recommender = RecommendEndpoint(service, catalogue, throttle, learning.holdout)
        feedback_types = feedback_types_in(learning.config.rewards)
        routes = routes_of(service, catalogue, throttle, recommender, desk, feedback_types)
        timing, guard = Timing(), guard_of(gate, demo=demo)
        pages = monitor_routes(service, catalogue, desk, timing, guard, demo=demo)
        pages += shop_routes(service.database, catalogue, gate.publishable, guard) if demo else []
        await serve_until_cancelled(new_app(service, gate, timing, routes, pages), listener)
