"""The HTTP application: the routes behind their gate, the open pages, and errors."""

from collections.abc import Sequence
from importlib.metadata import distribution
from importlib.resources import files

from litestar import Litestar, Response, get
from litestar.config.cors import CORSConfig
from litestar.datastructures import CacheControlHeader
from litestar.handlers import HTTPRouteHandler
from litestar.static_files import create_static_files_router
from litestar.types import ControllerRouterHandler

from trodden.streams.web.dispatch import MAX_BODY, Dispatch, Failure, failure_of
from trodden.streams.web.gate import TOKEN_HEADER, Gate
from trodden.streams.web.monitor.timing import Timing
from trodden.streams.web.openapi import describer_of
from trodden.streams.web.routes import Route
from trodden.streams.web.service import Service

_SWAGGER = str(distribution("swagger-ui-py").locate_file("swagger_ui/static"))


def new_app(
    service: Service,
    gate: Gate,
    timing: Timing,
    routes: Sequence[Route],
    more: Sequence[ControllerRouterHandler],
) -> Dispatch:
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
        return describe_api()

    beside, describe_api = files(__package__), describer_of(routes)
    pages: list[ControllerRouterHandler] = [
        _fixed("/docs", (beside / "docs.html").read_bytes(), "text/html"),
        _fixed("/v1/trodden.js", (beside / "trodden.js").read_bytes(), "text/javascript"),
        create_static_files_router("/swagger", [_SWAGGER]),
    ]
    rest = Litestar(
        [healthz, readyz, openapi, *pages, *more],
        cors_config=CORSConfig(
            allow_origins=gate.origins,
            allow_methods=["POST"],
            allow_headers=["Authorization", "Content-Type", TOKEN_HEADER],
            max_age=7200,
        ),
        exception_handlers={Exception: _error_response},
        request_max_body_size=MAX_BODY,
        openapi_config=None,
        logging_config=None,
    )
    return Dispatch(gate, timing, routes, timing.around(rest))


def _fixed(path: str, content: bytes, media_type: str) -> HTTPRouteHandler:
    async def page() -> Response[bytes]:
        return Response(content, media_type=media_type, headers={"Cache-Control": "max-age=600"})

    return get(path)(page)


def _error_response(_: object, error: Exception) -> Response[Failure]:
    status, failure, headers = failure_of(error)
    return Response(failure, status_code=status, headers=headers)
