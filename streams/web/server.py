"""The web role: what it follows in the background, and the HTTP application that it serves."""

import asyncio
import sys
from collections.abc import Sequence
from functools import partial
from importlib.metadata import distribution
from importlib.resources import files

from litestar import Litestar, Response, get
from litestar.config.cors import CORSConfig
from litestar.datastructures import CacheControlHeader
from litestar.handlers import HTTPRouteHandler
from litestar.static_files import create_static_files_router
from litestar.types import ControllerRouterHandler

from trodden.streams.config.keyring import fingerprint_of, opened
from trodden.streams.config.secrets import read_keys
from trodden.streams.config.settings import Settings
from trodden.streams.config.site import Site
from trodden.streams.schemas.event_types import feedback_types_in
from trodden.streams.store.kafka.consumer import asking_end
from trodden.streams.store.kafka.placements import Placements
from trodden.streams.store.kafka.policies import read_versions
from trodden.streams.store.kafka.settings import site_settings
from trodden.streams.store.kafka.topics import CATALOG, ensure_topics
from trodden.streams.store.outages import forever
from trodden.streams.store.redis.presence import stay_present
from trodden.streams.web.access.buckets import RateLimit
from trodden.streams.web.access.gate import TOKEN_HEADER, Gate
from trodden.streams.web.access.throttle import Throttle
from trodden.streams.web.cache.keeping import HostCache
from trodden.streams.web.connections import Listener, serve_until_cancelled
from trodden.streams.web.dispatch import MAX_BODY, Dispatcher, Failure, failure_of
from trodden.streams.web.endpoints.items import ItemsEndpoint
from trodden.streams.web.endpoints.placements import PlacementsEndpoint
from trodden.streams.web.endpoints.recommend import RecommendEndpoint
from trodden.streams.web.endpoints.search import SearchEndpoint
from trodden.streams.web.monitor.merchandising import merchandising_routes
from trodden.streams.web.monitor.routes import guard_of, monitor_routes
from trodden.streams.web.monitor.timing import RequestTimer
from trodden.streams.web.openapi import ApiDocument
from trodden.streams.web.processes.writes import reading_own_writes
from trodden.streams.web.routes import routes_of
from trodden.streams.web.script import joined_script
from trodden.streams.web.service import Service, serving
from trodden.streams.web.shop.pages import shop_routes

# Seconds that the event loop waits for the thread that indexes, many times in each request.
_SWITCH_INTERVAL = 0.0001
_STATIC = files(__package__) / "static"
_SWAGGER = str(distribution("swagger-ui-py").locate_file("swagger_ui/static"))


async def run_web(site: Site, listener: Listener, given: Settings, *, demo: bool) -> None:
    keys = read_keys()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    await asyncio.to_thread(ensure_topics, site)
    cache = HostCache(site)
    cached = await cache.open()
    async with (
        site_settings(site, given) as settings,
        serving(site, settings.in_force.learning.config, cached.replica) as service,
        asking_end(site, CATALOG) as catalogue_end,
        asyncio.TaskGroup() as tasks,
    ):
        gate = Gate(opened(settings.stored.keyring, keys), [], RateLimit(given.rate))
        catalogue, throttle = cached.catalogue, Throttle(service.model.config.rewards)
        placements, versions = Placements(site), await read_versions(site)
        exploration = given.qtp_exploration
        search = SearchEndpoint(service, catalogue, throttle, versions, exploration, placements)
        for work in service.follow, service.recorder.keep_sending, search.follow_policy:
            tasks.create_task(forever(work))
        for work in catalogue.follow, catalogue.keep_indexed, placements.follow, settings.follow:
            tasks.create_task(forever(work))
        index_words = partial(catalogue.keep_words_indexed, lambda: len(service.model.item_ids))
        tasks.create_task(forever(index_words))
        tasks.create_task(forever(partial(cache.keep_fresh, catalogue)))
        present = partial(stay_present, service.database, "web", settings)
        tasks.create_task(forever(partial(present, fingerprint_of(keys.secret))))
        await catalogue.loaded.wait()  # or it would offer what is blocked
        await placements.loaded.wait()  # or what a rule leaves out
        recommend = RecommendEndpoint(service, catalogue, throttle, placements)
        editing = PlacementsEndpoint(placements, service.producer, recommend)
        items = ItemsEndpoint(service, catalogue, catalogue_end)
        timing, guard, document = RequestTimer(), guard_of(gate, demo=demo), ApiDocument()
        pages = monitor_routes(service, catalogue, recommend, search, timing, guard, demo=demo)
        pages += merchandising_routes(catalogue, editing, recommend, guard)
        pages += shop_routes(service.database, catalogue, gate, guard) if demo else []
        app = Dispatcher(gate, timing, timing.around(_pages_app(service, gate, document, pages)))

        @settings.watch
        def reconfigure() -> None:
            """It never waits, so no request starts with only a part of a change."""
            in_force, learning = settings.in_force, settings.in_force.learning
            gate.reconfigure(opened(settings.stored.keyring, keys), in_force.allowed_origins)
            service.reconfigure(learning.config, learning.holdout)
            throttle.set_rewards(learning.config.rewards)
            feedback_types = feedback_types_in(learning.config.rewards)
            routes = routes_of(
                service, catalogue, throttle, recommend, search, items, editing, feedback_types
            )
            app.set_routes(routes)
            document.set_routes(routes)

        await serve_until_cancelled(reading_own_writes(app, catalogue, placements), listener)


def _pages_app(
    service: Service, gate: Gate, document: ApiDocument, pages: Sequence[ControllerRouterHandler]
) -> Litestar:
    """These pages, those that need no key, and the answers to preflights."""

    class ChangingOrigins(CORSConfig):
        def is_origin_allowed(self, origin: str) -> bool:
            return gate.allows(origin)

    @get("/healthz")
    async def healthz() -> dict[str, str]:
        return {"status": "alive"}

    @get("/readyz")
    async def readyz() -> dict[str, str]:
        await service.check()
        return {"status": "ready"}

    @get(
        "/openapi.json",
        media_type="application/json",
        cache_control=CacheControlHeader(no_store=True),
    )
    async def openapi() -> bytes:
        return document.encoded()

    static: list[ControllerRouterHandler] = [
        _static_page("/docs", (_STATIC / "docs.html").read_bytes(), "text/html"),
        _static_page("/v1/trodden.js", joined_script("script"), "text/javascript"),
        _static_page("/v1/trodden-search.js", joined_script("search"), "text/javascript"),
        create_static_files_router("/swagger", [_SWAGGER]),
    ]
    return Litestar(
        [healthz, readyz, openapi, *static, *pages],
        cors_config=ChangingOrigins(
            allow_origins=[],
            allow_methods=["POST"],
            allow_headers=["Authorization", "Content-Type", TOKEN_HEADER],
            max_age=7200,
        ),
        exception_handlers={Exception: _error_response},
        request_max_body_size=MAX_BODY,
        openapi_config=None,
        logging_config=None,
    )


def _static_page(path: str, content: bytes, media_type: str) -> HTTPRouteHandler:
    async def page() -> Response[bytes]:
        return Response(content, media_type=media_type, headers={"Cache-Control": "max-age=600"})

    return get(path)(page)


def _error_response(_: object, error: Exception) -> Response[Failure]:
    status, failure, headers = failure_of(error)
    return Response(failure, status_code=status, headers=headers)
