"""Decides who may see the dashboard's figures and the metrics."""

from typing import Any

from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler
from litestar.types import Guard

from trodden.streams.web.gate import Gate

_OWN_MACHINE = "127.0.0.1", "localhost"


def guard_of(gate: Gate, *, demo: bool) -> Guard:
    """The demo asks for no key, unless another site's name has been pointed at this machine."""

    async def guard(request: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
        if not (demo and request.headers.get("host", "").partition(":")[0] in _OWN_MACHINE):
            gate.admit(dict(request.scope["headers"]), request.client).require_trust("This route")

    return guard
