"""What goes into the ontology, how category paths are read, and what comes out for each item."""

from datetime import UTC, datetime, timedelta
from itertools import accumulate
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta, Struct

ITEM_CONCEPTS = 8  # entries kept of u(c)
ITEM_TERMS = 24
TERM = np.dtype([("key", "<i4"), ("thousandths", "<u2")])  # a word's hash, and its weight
# A word of an item's vector is a little-endian int32. From the top, it holds the word's hash,
# whether the title has it, and its weight before IDF.
WORD_BITS, WEIGHT_BITS = 20, 8
IN_TITLE, WORD_SHIFT = 1 << WEIGHT_BITS, WEIGHT_BITS + 1
EMBEDDING_SIZE = 384  # bytes kept of an embedding

Combine = Literal["mean", "max"]
Similarity = Literal["tfidf", "lsa"]

_Weight = Annotated[float, Meta(ge=0, le=1)]
_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)


class Listing(Struct):
    """An item as the catalogue describes it."""

    item_id: str
    title: str = ""
    categories: str = ""
    attributes: dict[str, str] = {}
    page_of: str = ""  # the category whose page it is
    published: datetime | None = None
    expires: datetime | None = None
    embedding: tuple[float, ...] = ()


class Edge(NamedTuple):
    """An editor's word on one edge. Each end is an item's id or a concept."""

    parent: str
    child: str
    beta: float | None = None  # 0 removes the edge, and None leaves β to the text


class OntologyConfig(NamedTuple):
    """How to build the ontology."""

    combine: Combine = "mean"
    similarity: Similarity = "tfidf"
    edges: tuple[Edge, ...] = ()


class ItemFeatures(Struct, omit_defaults=True, gc=False):
    """An item's place in the ontology, and what it is compared with others by."""

    concepts: Annotated[dict[str, _Weight], Meta(max_length=ITEM_CONCEPTS)] = {}  # u(c)
    elementary: Annotated[list[str], Meta(max_length=ITEM_CONCEPTS)] = []  # those with no parent
    terms: Annotated[bytes, Meta(max_length=ITEM_TERMS * TERM.itemsize)] = b""  # to find its like
    page_of: str = ""  # the concept that the item itself stands for
    # The rest depends on the item alone, so a worker works it out and the topic does not hold it.
    published: int = 0  # epoch milliseconds, or 0 for none
    expires: int = 0
    family: int = 0
    words: bytes = b""
    embedding: bytes = b""  # EMBEDDING_SIZE of int8, or none
    dimensions: int = 0  # of the embedding as it was given


def stored_time(date: datetime | None) -> int:
    """A date with no zone is in UTC. Since 0 stands for none, those before 1970 all become 1.

    >>> stored_time(datetime(1970, 1, 2)), stored_time(datetime(1851, 10, 18)), stored_time(None)
    (86400000, 1, 0)
    """
    if date is None:
        return 0
    return max((date.replace(tzinfo=date.tzinfo or UTC) - _EPOCH) // _MILLISECOND, 1)


CATEGORIES = "categories"  # the feature that searches know them by


def paths_of(categories: str) -> list[list[str]]:
    """The concepts on each path. Spacing makes no difference.

    A concept is named by its whole path, so `Men > Shoes` and `Women > Shoes` are two concepts.

    >>> paths_of("Music>Jazz | Sale")
    [['Music', 'Music > Jazz'], ['Sale']]
    """
    tidy = " ".join(categories.split())
    names = (filter(None, map(str.strip, path.split(">"))) for path in tidy.split("|"))
    return [list(accumulate(path, "{} > {}".format)) for path in names]


def concept_named(path: str) -> str:
    """The ontology's name for the end of the first path, whatever its letter case."""
    return "".join(paths_of(path.casefold())[0][-1:])
