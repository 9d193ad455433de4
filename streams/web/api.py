"""The HTTP application: the routes behind their gate, the open pages, and errors."""

import logging
from collections.abc import Sequence
from importlib.metadata import distribution
from importlib.resources import files
from typing import Any
from urllib.parse import unquote

import msgspec
from litestar import Litestar, Response, get, route
from litestar.config.cors import CORSConfig
from litestar.exceptions import ClientException, HTTPException
from litestar.handlers import HTTPRouteHandler
from litestar.static_files import create_static_files_router
from litestar.types import ControllerRouterHandler

from models.errors import InputError
from streams.events import Id, complaint
from streams.store.outages import OUTAGES
from streams.web.gate import TOKEN_HEADER, AnyRequest, Gate
from streams.web.openapi import Failure, document_of
from streams.web.routes import Route
from streams.web.service import Service

MAX_BODY = 1 << 20  # bytes

_SWAGGER = str(distribution("swagger-ui-py").locate_file("swagger_ui/static"))

_log = logging.getLogger(__name__)


def new_app(
    service: Service, gate: Gate, routes: Sequence[Route], more: Sequence[ControllerRouterHandler]
) -> Litestar:
    @get("/healthz")
    async def healthz() -> dict[str, str]:
        return {"status": "alive"}

    @get("/readyz")
    async def readyz() -> dict[str, str]:
        await service.check()
        return {"status": "ready"}

    beside = files(__package__)
    pages: list[ControllerRouterHandler] = [
        _fixed("/docs", (beside / "docs.html").read_bytes(), "text/html"),
        _fixed("/v1/trodden.js", (beside / "trodden.js").read_bytes(), "text/javascript"),
        _fixed("/openapi.json", msgspec.json.encode(document_of(routes)), "application/json"),
        create_static_files_router("/swagger", [_SWAGGER]),
    ]
    return Litestar(
        [*(_handler(gate, it) for it in routes), healthz, readyz, *pages, *more],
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


def _fixed(path: str, content: bytes, media_type: str) -> HTTPRouteHandler:
    async def page() -> Response[bytes]:
        return Response(content, media_type=media_type, headers={"Cache-Control": "max-age=600"})

    return get(path)(page)


def _handler(gate: Gate, it: Route) -> HTTPRouteHandler:
    decode, prefix = msgspec.json.Decoder(it.body).decode, it.path.removesuffix("{id}")

    async def handle(request: AnyRequest) -> Response[Any]:
        caller = gate.admit(request)
        arguments: list[object] = [caller] if it.public else []
        if not it.public:
            caller.require_trust("This route")
        try:
            if prefix != it.path:  # the router would tidy the slashes of an id that is a URL
                named = unquote(request.scope["raw_path"].decode()).removeprefix(prefix)
                arguments.append(msgspec.convert(named, Id))
            if it.body:
                arguments.append(decode(await request.body()))
        except (ValueError, RecursionError) as error:
            raise ClientException(complaint(error)) from None
        return Response(await it.answer(*arguments), status_code=it.status)

    path = it.path.replace("{id}", "{id:path}")
    return route(path, http_method=[it.method], status_code=it.status)(handle)  # type: ignore[list-item]


def _error_response(_: AnyRequest, error: Exception) -> Response[Failure]:
    if isinstance(error, HTTPException):
        return Response(Failure(error.detail), status_code=error.status_code, headers=error.headers)
    if isinstance(error, InputError):
        return Response(Failure(str(error)), status_code=400)
    if isinstance(error, OUTAGES):
        reason = "Kafka, Redis or the search index is not ready. Send it again, with the same ids."
        return Response(Failure(reason), status_code=503, headers={"Retry-After": "1"})
    _log.error("A request failed.", exc_info=error)
    return Response(Failure("Internal error"), status_code=500)
