"""A streaming recommender that learns from every click.

`Recommender` learns in your own process, and `Client` talks to a running service.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from trodden.models.errors import FormatError, InputError, ServiceError, TroddenError

if TYPE_CHECKING:
    from trodden.client import ApiError, Client
    from trodden.recommender import Recommender
    from trodden.values import RecommendedItem

__all__ = [
    "ApiError",
    "Client",
    "FormatError",
    "InputError",
    "RecommendedItem",
    "Recommender",
    "ServiceError",
    "TroddenError",
]

# Every command passes through this file, and a client has no use for numba, so these load on use.
_MODULES = {
    "ApiError": "client",
    "Client": "client",
    "RecommendedItem": "values",
    "Recommender": "recommender",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'trodden' has no attribute {name!r}")
        return getattr(import_module(f"trodden.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
