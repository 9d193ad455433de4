"""The table of the API's routes, from which both the handlers and the OpenAPI document are made."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from types import GenericAlias
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from trodden.streams.catalogue.view import CatalogueView
from trodden.streams.schemas.events import View, events_beside
from trodden.streams.web.advice import SearchAnswer, SearchRequest
from trodden.streams.web.endpoints.events import MAX_EVENTS, Accepted, record_events
from trodden.streams.web.endpoints.items import Eligibility, Items, ItemsEndpoint, Listed
from trodden.streams.web.endpoints.recommend import RecommendEndpoint
from trodden.streams.web.endpoints.search import SearchEndpoint
from trodden.streams.web.endpoints.visitors import Erased, Export, erase_visitor, export_visitor
from trodden.streams.web.offers import Recommendation, RecommendRequest
from trodden.streams.web.service import Service
from trodden.streams.web.throttle import Throttle


class Route(NamedTuple):
    """`answer` is given the caller if the route is public, any id in the path, and any body."""

    method: str
    path: str
    summary: str
    answer: Callable[..., Awaitable[object]]
    body: Any
    response: type
    status: int = 200
    public: bool = False  # the publishable key may call it


def routes_of(
    service: Service,
    catalogue: CatalogueView,
    throttle: Throttle,
    recommender: RecommendEndpoint,
    desk: SearchEndpoint,
    feedback_types: Iterable[str],
) -> list[Route]:
    event, items = events_beside(View, feedback_types), ItemsEndpoint(service, catalogue)
    events = event | Annotated[GenericAlias(list, event), Meta(max_length=MAX_EVENTS)]
    record = partial(record_events, service, catalogue, throttle)
    export, erase = partial(export_visitor, service), partial(erase_visitor, service)
    item, visitor = "/v1/items/{id}", "/v1/visitors/{id}"
    public = [
        Route(
            "POST",
            "/v1/recommend",
            "Get a slate",
            recommender.recommend,
            RecommendRequest,
            Recommendation,
        ),
        Route("POST", "/v1/events", "Record events", record, events, Accepted, 202),
        Route("POST", "/v1/search", "Search", desk.search, SearchRequest, SearchAnswer),
    ]
    return [
        *(route._replace(public=True) for route in public),
        Route("POST", "/v1/items", "Add or replace items", items.put, Items, Accepted, 202),
        Route("GET", item, "Look at an item", items.get, None, Listed),
        Route("PATCH", item, "Change stock or block", items.change, Eligibility, Accepted, 202),
        Route("DELETE", item, "Delete an item", items.delete, None, Accepted, 202),
        Route("GET", visitor, "Export a visitor", export, None, Export),
        Route("DELETE", visitor, "Erase a visitor", erase, None, Erased),
    ]
