"""A lesson: all that one batch changed in the model, in a form that any replica can apply."""

from collections.abc import Mapping

import msgspec

from models.ontology.categories import concept_vectors
from models.ontology.graph import Combine


class Lesson(msgspec.Struct, frozen=True):
    """Items are named by id or stable key. Nothing in it names a visitor."""

    new_items: list[str] = []
    filings: dict[str, dict[str, float]] = {}  # item id -> u(c), from the catalogue
    transitions: bytes = b""  # an array of traffic.TRANSITION
    changed: bytes = b""  # which weights, as little-endian int32
    changes: bytes = b""  # and what to add to each

    @classmethod
    def of_catalogue(cls, categories: Mapping[str, str], combine: Combine) -> "Lesson":
        """The lesson that files each item under its categories."""
        vectors = concept_vectors(categories.values(), combine)
        return cls(filings=dict(zip(categories, vectors, strict=True)))
