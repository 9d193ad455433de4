"""The one definition of the catalogue's records, for its topic and for HTTP."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple, TypeAlias

from msgspec import Meta, Struct, field, json

from trodden.models.errors import InputError
from trodden.models.ontology.records import ItemFeatures, Listing
from trodden.streams.schemas.events import Id, describe_error

MAX_CATEGORIES = 4096  # characters
MAX_DEPTH = 20  # levels of one category path
MAX_ITEM_BYTES = 256 * 1024
MAX_ATTRIBUTES = 1000  # of one item
MAX_LEVELS = 250  # of all its category paths together
BLOCK_PREFIX = "!blocked:"  # of the key of a BlockRecord, before the item's id

_RESERVED_ID = f"an item's id may not start with `{BLOCK_PREFIX}`, so give it another"
_is_about_stock = lru_cache(4096)(re.compile(r"(?i)in[ _-]?stock|availability").fullmatch)
_SOLD_OUT = re.compile(r"(?i)\s*(out[ _-]?of[ _-]?stock|sold[ _-]?out|false|no|0)\s*")


class Item(Listing, gc=False):
    item_id: Id
    categories: Annotated[str, Meta(max_length=MAX_CATEGORIES)] = ""
    page_of: Annotated[str, Meta(max_length=MAX_CATEGORIES)] = ""
    # `catalog load` works them out; without them, a worker does.
    features: ItemFeatures | None = field(default=None, name="filing")
    url: str | None = None
    image: str | None = None
    price: str | None = None  # as the catalogue writes it, with any currency
    variants: tuple[Id, ...] = ()  # the ids and SKUs by which a log may name the item
    in_stock: bool | None = None  # None leaves it to an attribute in_stock or availability
    format: Literal[1] = 1

    def __post_init__(self) -> None:
        if self.item_id.startswith(BLOCK_PREFIX):  # its record would take the place of a block
            raise ValueError(_RESERVED_ID)
        if (self.categories + self.page_of).count(">") < MAX_DEPTH:
            return
        for name, paths in ("categories", self.categories), ("page_of", self.page_of):
            if any(path.count(">") >= MAX_DEPTH for path in paths.split("|")):
                raise ValueError(f"a path in `{name}` has more than {MAX_DEPTH} levels")

    def is_in_stock(self) -> bool:
        if self.in_stock is not None:
            return self.in_stock
        for name in filter(_is_about_stock, self.attributes):
            if all(map(_SOLD_OUT.fullmatch, self.attributes[name].split("|"))):
                return False
        return True


def check_limits(items: Iterable[Item]) -> None:
    """Refuse to publish an item that is too wide. One that is in the topic is read all the same."""
    for item in items:
        levels = 1 + item.categories.count("|") + item.categories.count(">")
        if len(item.attributes) > MAX_ATTRIBUTES:
            excess = f"{len(item.attributes):,} attributes, and the limit is {MAX_ATTRIBUTES:,}"
        elif levels > MAX_LEVELS:
            excess = f"{levels:,} categories, counting every level, and the limit is {MAX_LEVELS}"
        else:
            continue
        raise InputError(
            f"The item '{item.item_id}' has {excess}, so nothing was changed. Leave some out."
        )


class BlockRecord(Struct):
    """Keeps an item out of sight whatever is loaded later, until a null takes its place."""

    format: Literal[1] = 1


def block_key(item_id: str) -> bytes:
    return (BLOCK_PREFIX + item_id).encode()


class Variants:
    """`products` says which item each variant belongs to, unless several claim it."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self.products: dict[str, str] = {}
        self._disputed: dict[str, set[str]] = {}
        self._of: dict[str, tuple[str, ...]] = {}
        for item in items:
            self.put(item)

    def put(self, item: Item) -> None:
        item_id = item.item_id
        if item_id in self._of:
            self._release(item_id)
        if item.variants:
            self._of[item_id] = item.variants
            for variant in set(item.variants):
                if variant in self.products:
                    self._disputed[variant] = {self.products.pop(variant)}
                if variant in self._disputed:
                    self._disputed[variant].add(item_id)
                else:
                    self.products[variant] = item_id

    def _release(self, item_id: str) -> None:
        for variant in set(self._of.pop(item_id)):
            if not self.products.pop(variant, None):
                self._disputed[variant].remove(item_id)
                if len(self._disputed[variant]) == 1:
                    [self.products[variant]] = self._disputed.pop(variant)


class Deletion(NamedTuple):
    item_id: str


class Blocking(NamedTuple):
    item_id: str
    blocked: bool


class Malformed(NamedTuple):
    """A record that changes nothing. A worker sends it to the dead letters."""

    reason: str


CatalogRecord: TypeAlias = Item | Deletion | Blocking | Malformed


class _Identified(Struct):
    item_id: str


decode_item = json.Decoder(Item).decode


def parse_record(key: bytes | None, value: bytes | None) -> CatalogRecord:
    """What a record of the catalogue topic means, to every reader of it.

    >>> parse_record(b"a", None), parse_record(b"!blocked:a", b"{}")
    (Deletion(item_id='a'), Blocking(item_id='a', blocked=True))
    """
    try:
        return _parse((key or b"").decode(), value)
    except (ValueError, RecursionError) as error:
        return Malformed(describe_error(error))


def _parse(key: str, value: bytes | None) -> CatalogRecord:
    if value is not None and not key.startswith(BLOCK_PREFIX):
        item = decode_item(value)
        return item if item.item_id == key else Malformed("An item's key must be its item_id")
    if not (item_id := key.removeprefix(BLOCK_PREFIX)):
        return Malformed("The key must hold an item's id")
    if item_id == key:
        return Deletion(item_id)
    # Any other value blocks, since to show an item that was meant to be hidden is the worse error.
    with suppress(ValueError, RecursionError):
        if json.decode(value or b"", type=_Identified).item_id == key:
            return Malformed(_RESERVED_ID)
    return Blocking(item_id, value is not None)
