"""Describes the routes as an OpenAPI document."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from streams.events import Id
from streams.web.failures import Failure
from streams.web.gate import TOKEN_HEADER
from streams.web.routes import Route

_ERRORS = {
    400: "The request is invalid",
    401: "The key is missing or wrong",
    403: "The key, the origin or the token does not allow this",
    404: "There is no such item or visitor",
    413: "The body is too large",
    429: "Too many requests from this address",
    503: "Kafka or Redis does not answer. Send it again, with the same ids",
}


def document_of(routes: Sequence[Route]) -> dict[str, Any]:
    types = [Failure, Id, *(it for route in routes for it in (route.body, route.response))]
    (failure, an_id, *schemas), components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    paths: dict[str, dict[str, Any]] = {}
    for route, body, response in zip(routes, schemas[::2], schemas[1::2], strict=True):
        responses = {code: _carrying(failure, text) for code, text in _ERRORS.items()}
        operation: dict[str, Any] = {
            "summary": route.summary,
            "tags": ["Either key" if route.public else "The secret key"],
            "responses": {route.status: _carrying(response, "Done")} | responses,
        }
        if route.body:
            operation["requestBody"] = _carrying(body, route.summary) | {"required": True}
        if route.public:
            operation["parameters"] = [{"name": TOKEN_HEADER, "in": "header", "schema": an_id}]
        if "{id}" in route.path:
            operation["parameters"] = [
                {"name": "id", "in": "path", "required": True, "schema": an_id}
            ]
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "Trodden", "version": version("trodden")},
        "paths": paths,
        "security": [{"key": []}],
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _carrying(schema: object, description: str) -> dict[str, object]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
