"""The HTTP routes."""

import logging
from collections.abc import Iterable
from types import GenericAlias
from typing import Annotated, Any, TypeVar

import msgspec
from litestar import Litestar, MediaType, Request, Response, get, post
from litestar.exceptions import ClientException, HTTPException

from models.errors import InputError
from streams.events import View, complaint, events_beside
from streams.store.outages import OUTAGES
from streams.web.advice import SearchAnswer, SearchRequest
from streams.web.search import SearchDesk
from streams.web.service import Recommendation, RecommendRequest, Service

MAX_BODY = 1 << 20  # bytes
MAX_EVENTS = 1000  # in one request

_INDEX = """Trodden is running.

POST /v1/recommend   {"visitor_id": "v1", "item_id": "a"}
POST /v1/search      {"visitor_id": "v1", "filters": {"colour": "Red"}}
POST /v1/events      {"id": "e1", "type": "view", "visitor_id": "v1", "item_id": "a",
                      "timestamp": "2024-01-31T09:30:00Z"}, or a list of such events
GET  /healthz        whether this process is alive
GET  /readyz         whether it reaches Kafka and Redis
"""

_Body = TypeVar("_Body")
_Request = Request[Any, Any, Any]
_RECOMMEND = msgspec.json.Decoder(RecommendRequest)
_SEARCH = msgspec.json.Decoder(SearchRequest)

_log = logging.getLogger(__name__)


def new_app(service: Service, desk: SearchDesk, deeds: Iterable[str]) -> Litestar:
    event = events_beside(View, deeds)
    several: Any = Annotated[GenericAlias(list, event), msgspec.Meta(max_length=MAX_EVENTS)]
    one_or_several = msgspec.json.Decoder(event | several)

    @post("/v1/recommend", status_code=200)
    async def recommend(request: _Request) -> Recommendation:
        return await service.recommend(await _body(request, _RECOMMEND))

    @post("/v1/search", status_code=200)
    async def search(request: _Request) -> SearchAnswer:
        return await desk.search(await _body(request, _SEARCH))

    @post("/v1/events", status_code=202)
    async def events(request: _Request) -> dict[str, int]:
        body = await _body(request, one_or_several)
        batch = body if isinstance(body, list) else [body]
        await service.record(batch)
        return {"accepted": len(batch)}

    @get("/healthz")
    async def healthz() -> dict[str, str]:
        return {"status": "alive"}

    @get("/readyz")
    async def readyz() -> dict[str, str]:
        await service.check()
        return {"status": "ready"}

    @get("/", media_type=MediaType.TEXT)
    async def index() -> str:
        return _INDEX

    return Litestar(
        [recommend, search, events, healthz, readyz, index],
        exception_handlers={Exception: _error_response},
        request_max_body_size=MAX_BODY,
        openapi_config=None,
        logging_config=None,
    )


async def _body(request: _Request, decoder: msgspec.json.Decoder[_Body]) -> _Body:
    try:
        return decoder.decode(await request.body())
    except (ValueError, RecursionError) as error:
        raise ClientException(complaint(error)) from None


def _error_response(_: _Request, error: Exception) -> Response[dict[str, str]]:
    if isinstance(error, HTTPException):
        return Response({"error": error.detail}, status_code=error.status_code)
    if isinstance(error, InputError):
        return Response({"error": str(error)}, status_code=400)
    if isinstance(error, OUTAGES):
        reason = "Kafka, Redis or the search index is not ready. Send it again, with the same ids."
        return Response({"error": reason}, status_code=503, headers={"Retry-After": "1"})
    _log.error("A request failed.", exc_info=error)
    return Response({"error": "Internal error"}, status_code=500)
