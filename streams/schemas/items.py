"""The one definition of the catalogue's records, for its topic and for HTTP."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from math import hypot
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypeAlias

from msgspec import Meta, Struct, convert, field, json

from trodden.models.errors import InputError
from trodden.models.ontology.records import ItemFeatures, Listing
from trodden.streams.schemas.events import LAST_TIME, Id, describe_error, epoch_milliseconds, moment

MAX_CATEGORIES = 4096  # characters
MAX_DEPTH = 20  # levels of one category path
MAX_ITEM_BYTES = 256 * 1024
MAX_ATTRIBUTES = 1000  # of one item
MAX_LEVELS = 250  # of all its category paths together
MAX_EMBEDDING = 4096  # numbers
BLOCK_PREFIX = "!blocked:"  # of the key of a BlockRecord, before the item's id

_RESERVED_ID = f"an item's id may not start with `{BLOCK_PREFIX}`, so give it another"
_STOCK_NAME = re.compile(r"(?i)((is[\W_]*)?in[\W_]*stock|stock[\W_]*status|availability)\W*")
_SOLD_OUT = re.compile(r"(?i)\s*(out[ _-]?of[ _-]?stock|sold[ _-]?out|discontinued|false|no|0)\s*")
_LARGEST = 3e38  # that 32 bits hold
_LEAST_EPOCH = 1e8  # seconds, in 1973. A smaller number is a year or a duration

if TYPE_CHECKING:
    _Date: TypeAlias = datetime | None
else:  # msgspec has no union of a date and a datetime, so `_datetime_of` reads what it is given
    _SPELLINGS = [{"type": "string", "format": it} for it in ("date-time", "date")]
    _SPELLINGS += [{"type": "number", "minimum": _LEAST_EPOCH}, {"type": "null"}]
    _Date = Annotated[Any, Meta(extra_json_schema={"anyOf": _SPELLINGS})]


class Item(Listing, gc=False, omit_defaults=True):
    item_id: Id
    categories: Annotated[str, Meta(max_length=MAX_CATEGORIES)] = ""
    page_of: Annotated[str, Meta(max_length=MAX_CATEGORIES)] = ""
    published: _Date = None
    expires: _Date = None
    embedding: Annotated[
        tuple[float, ...], Meta(extra_json_schema={"maxItems": MAX_EMBEDDING})
    ] = ()
    # `catalog load` works them out; without them, a worker does.
    features: ItemFeatures | None = field(default=None, name="filing")
    url: str | None = None
    image: str | None = None
    price: str | None = None  # as the catalogue writes it, with any currency
    variants: tuple[Id, ...] = ()  # the ids and SKUs by which a log may name the item
    in_stock: bool | None = None  # None leaves it to an attribute such as `availability`
    format: Literal[1] = field(default_factory=lambda: 1)  # a plain default would be omitted

    def __post_init__(self) -> None:
        if self.item_id.startswith(BLOCK_PREFIX):  # its record would take the place of a block
            raise ValueError(_RESERVED_ID)
        if self.published is not None:
            self.published = _datetime_of("published", self.published)
        if self.expires is not None:
            self.expires = _datetime_of("expires", self.expires)
        if self.embedding:
            _check_embedding(self.embedding)
        if (self.categories + self.page_of).count(">") < MAX_DEPTH:
            return
        for name, paths in ("categories", self.categories), ("page_of", self.page_of):
            if any(path.count(">") >= MAX_DEPTH for path in paths.split("|")):
                raise ValueError(f"a path in `{name}` has more than {MAX_DEPTH} levels")

    def is_in_stock(self) -> bool:
        if self.in_stock is not None:
            return self.in_stock
        for name in _about_stock(*self.attributes):
            if is_sold_out(self.attributes[name]):
                return False
        return True


class NewItem(Item, forbid_unknown_fields=True):
    """An item to add or replace. Any other property of it goes into `attributes`."""


@lru_cache(1024)
def _about_stock(*names: str) -> list[str]:
    return list(filter(_STOCK_NAME.fullmatch, names))


def is_sold_out(cell: str) -> bool:
    """A list has a value for each variant."""
    return all(map(_SOLD_OUT.fullmatch, cell.split("|")))


def _datetime_of(name: str, given: object) -> datetime:
    """It is in UTC. An item that expires on a date is there throughout that day.

    >>> print(_datetime_of("expires", "2024-01-31"), _datetime_of("published", 1706693400))
    2024-02-01 00:00:00+00:00 2024-01-31 09:30:00+00:00
    """
    with suppress(ValueError, OverflowError):
        if isinstance(given, int | float) and given >= _LEAST_EPOCH:
            return moment(int(epoch_milliseconds(given)))
        if isinstance(given, str) and ":" not in given:
            start = datetime.combine(convert(given, date), time(), UTC)
            is_last = start.date() == date.max
            return moment(LAST_TIME) if is_last else start + timedelta(days=name == "expires")
        when = convert(given, datetime)
        return when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)
    raise ValueError(
        f"`{name}` must be a time such as 2024-01-31T09:30:00Z, a date such as 2024-01-31 or an "
        f"epoch number, which {given!r:.40} is not"
    )


def _check_embedding(numbers: tuple[float, ...]) -> None:
    if len(numbers) > MAX_EMBEDDING:
        raise ValueError(
            f"`embedding` has {len(numbers):,} numbers, and the limit is {MAX_EMBEDDING:,}"
        )
    if not hypot(*numbers) < _LARGEST:
        raise ValueError("`embedding` has a number that is NaN, infinite or too large for 32 bits")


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
