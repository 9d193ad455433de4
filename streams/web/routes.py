"""The table of the API's routes, from which both the handlers and the OpenAPI document are made."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from types import GenericAlias
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from trodden.streams.catalogue.view import CatalogueView
from trodden.streams.schemas.events import View, event_union
from trodden.streams.web.endpoints.events import MAX_EVENTS, Accepted, record_events
from trodden.streams.web.endpoints.items import Eligibility, Items, ItemsEndpoint, Listed
from trodden.streams.web.endpoints.recommend import (
    Recommendation,
    RecommendEndpoint,
    RecommendRequest,
)
from trodden.streams.web.endpoints.search import SearchAnswer, SearchEndpoint, SearchRequest
from trodden.streams.web.endpoints.visitors import Erased, Export, erase_visitor, export_visitor
from trodden.streams.web.service import Service
from trodden.streams.web.throttle import Throttle


class ApiRoute(NamedTuple):
    """`handler` is given the caller if the route is public, any id in the path, and any body."""

    method: str
    path: str
    summary: str
    handler: Callable[..., Awaitable[object]]
    body: Any
    response: type
    status: int = 200
    public: bool = False  # the publishable key may call it


def routes_of(
    service: Service,
    catalogue: CatalogueView,
    throttle: Throttle,
    recommend: RecommendEndpoint,
    search: SearchEndpoint,
    feedback_types: Iterable[str],
) -> list[ApiRoute]:
    event, items = event_union(View, feedback_types), ItemsEndpoint(service, catalogue)
    events = event | Annotated[GenericAlias(list, event), Meta(max_length=MAX_EVENTS)]
    record = partial(record_events, service, catalogue, throttle)
    export, erase = partial(export_visitor, service), partial(erase_visitor, service)
    item, visitor = "/v1/items/{id}", "/v1/visitors/{id}"
    slate = RecommendRequest, Recommendation
    public = [
        ApiRoute("POST", "/v1/recommend", "Get a slate", recommend.recommend, *slate),
        ApiRoute("POST", "/v1/events", "Record events", record, events, Accepted, 202),
        ApiRoute("POST", "/v1/search", "Search", search.search, SearchRequest, SearchAnswer),
    ]
    return [
        *(route._replace(public=True) for route in public),
        ApiRoute("POST", "/v1/items", "Add or replace items", items.put, Items, Accepted, 202),
        ApiRoute("GET", item, "Look at an item", items.get, None, Listed),
        ApiRoute("PATCH", item, "Change stock or block", items.patch, Eligibility, Accepted, 202),
        ApiRoute("DELETE", item, "Delete an item", items.delete, None, Accepted, 202),
        ApiRoute("GET", visitor, "Export a visitor", export, None, Export),
        ApiRoute("DELETE", visitor, "Erase a visitor", erase, None, Erased),
    ]
