"""What a caller is told when a request fails."""

import logging
from collections.abc import Mapping

import msgspec
from litestar.exceptions import HTTPException

from trodden.models.errors import InputError
from trodden.streams.store.outages import OUTAGES

_log = logging.getLogger(__name__)


class Failure(msgspec.Struct):
    error: str


def failure_of(error: Exception) -> tuple[int, Failure, Mapping[str, str]]:
    """The response's status, body and headers."""
    if isinstance(error, HTTPException):
        return error.status_code, Failure(error.detail), error.headers or {}
    if isinstance(error, InputError):
        return 400, Failure(str(error)), {}
    if isinstance(error, OUTAGES):
        reason = "Kafka, Redis or the search index is not ready. Send it again, with the same ids."
        return 503, Failure(reason), {"Retry-After": "1"}
    _log.error("A request failed.", exc_info=error)
    return 500, Failure("Internal error"), {}
