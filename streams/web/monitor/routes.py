"""The dashboard's page, the routes that it reads, /metrics, and who may see them."""

import asyncio
from importlib.metadata import distribution
from importlib.resources import files
from typing import Annotated, Any

from litestar import Response, Router, get
from litestar.connection import ASGIConnection
from litestar.datastructures import CacheControlHeader
from litestar.exceptions import ServiceUnavailableException
from litestar.handlers import BaseRouteHandler
from litestar.params import FromQuery, QueryParameter
from litestar.static_files import create_static_files_router
from litestar.types import ControllerRouterHandler, Guard
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from trodden.models.monitoring.trends import Popularity, trends_in
from trodden.models.times import DAY
from trodden.streams.catalogue.view import CatalogueView
from trodden.streams.jobs.review import stored_review
from trodden.streams.schemas.events import MAX_ID, Source, milliseconds_now
from trodden.streams.store.capacity import local_disk
from trodden.streams.store.outages import OUTAGES
from trodden.streams.store.redis.history import History, read_replay_score
from trodden.streams.store.redis.zero_results import read_zero_results
from trodden.streams.web.access.gate import Gate, is_same_origin
from trodden.streams.web.endpoints.recommend import RecommendEndpoint
from trodden.streams.web.endpoints.search import SearchEndpoint
from trodden.streams.web.monitor.curves import (
    learning_curves,
    main_source,
    service_curves,
    start_of,
)
from trodden.streams.web.monitor.dead_letters import DeadLetterGroup, dead_letter_reasons
from trodden.streams.web.monitor.lookup import Found, latest_visitor, look_up, title_of
from trodden.streams.web.monitor.metrics import scrape
from trodden.streams.web.monitor.overview import HealthReader, read_overview
from trodden.streams.web.monitor.timing import RequestTimer
from trodden.streams.web.monitor.verdicts import Performance, verdicts
from trodden.streams.web.round_trips import SERVER_TIMEOUT
from trodden.streams.web.service import Service

# Whatever an item's title holds, no script runs but those served from here.
SAFE_PAGE = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"
}

_QUERIES_LISTED = 12
_STATIC = files(__package__) / "static"
_CHARTS = distribution("chartkick").locate_file("chartkick/django/static/chartkick")


def monitor_routes(
    service: Service,
    catalogue: CatalogueView,
    recommend: RecommendEndpoint,
    search: SearchEndpoint,
    timing: RequestTimer,
    guard: Guard,
    *,
    demo: bool,
) -> list[ControllerRouterHandler]:
    database, page = service.database, (_STATIC / "index.html").read_bytes()
    health = HealthReader(database)

    @get("/", media_type="text/html", response_headers=SAFE_PAGE)
    async def dashboard() -> bytes:
        return page

    @get("/dashboard/now")
    async def now(
        span: Annotated[int, QueryParameter(ge=0, le=10**10)],
        source: FromQuery[Source | None] = None,
    ) -> dict[str, Any]:
        try:
            async with asyncio.timeout(SERVER_TIMEOUT):
                return await figures(source or await main_source(database), span)
        except OUTAGES:
            text = ". ".join(filter(None, ["Redis does not answer", local_disk()]))
            raise ServiceUnavailableException(text) from None

    async def figures(source: Source, span: int) -> dict[str, Any]:
        counts = await database.counts()
        overview = await read_overview(database, service.model, counts, await health.read())
        learning = await learning_curves(database, source, span)
        performance = Performance(
            learning.sums,
            await History(database, source).last_week(),
            service.holdout.trial_among(overview.trials) if source == "live" else None,
            [it for it in overview.alarms if it.kind == "shift" and it.source == source],
            start_of(learning.end, span),
        )
        zero_results = await read_zero_results(database, milliseconds_now() // DAY)
        return {
            "demo": demo,
            "source": source,
            "verdicts": verdicts(overview, performance),
            "overview": overview,
            "lag": overview.health.lag if overview.health.is_fresh() else None,
            "learning": learning,
            "service": await service_curves(database, span),
            "tightening": await stored_review(database, search.versions),
            "zero_results": zero_results.commonest(_QUERIES_LISTED),
            "latency": timing.slate_latency(),
            "replay_score": await read_replay_score(database),
            "replayed": await History(database, "replay").latest() is not None,
            "watched": await History(database, "live").latest() is not None,
        }

    @get("/dashboard/trends")
    async def trends() -> dict[str, Any]:
        concepts, items = await asyncio.to_thread(trends_in, Popularity.of(service.model))
        titles = {it.name: title_of(catalogue, it.name) for it in items.rising + items.falling}
        return {"concepts": concepts, "items": items, "titles": titles}

    @get("/dashboard/dead-letters")
    async def dead_letters() -> list[DeadLetterGroup]:
        return await dead_letter_reasons(database.site)

    @get("/dashboard/look-up")
    async def found(
        name: Annotated[str, QueryParameter(min_length=1, max_length=MAX_ID)],
    ) -> list[Found]:
        return await look_up(service, catalogue, recommend, name)

    @get("/dashboard/latest-visitor")
    async def latest() -> list[str]:
        return await latest_visitor(database)

    @get("/metrics")
    async def metrics() -> Response[bytes]:
        shared = await scrape(database, health, service.model, search.versions[-1].number)
        text = generate_latest(shared) + generate_latest(timing.registry)
        return Response(text, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    guarded = [now, trends, dead_letters, found, latest, metrics]
    unstored, checked = CacheControlHeader(no_store=True), CacheControlHeader(no_cache=True)
    return [
        dashboard,
        Router("/", route_handlers=guarded, guards=[guard], cache_control=unstored),
        create_static_files_router("/static", [str(_STATIC), str(_CHARTS)], cache_control=checked),
    ]


_OWN_MACHINE = b"127.0.0.1", b"localhost"


def guard_of(gate: Gate, *, demo: bool) -> Guard:
    """The demo asks for no key, unless a request may come from another site's page."""

    async def guard(request: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
        headers = dict(request.scope["headers"])
        # Another site may have pointed its name at this machine, or have a browser call it.
        is_local = headers.get(b"host", b"").partition(b":")[0] in _OWN_MACHINE
        if not (demo and is_local and is_same_origin(headers)):
            gate.admit(headers, request.client).require_trust("This route")

    return guard
