"""The one definition of the catalogue's records, for its topic and for HTTP."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Literal

from msgspec import Meta, Struct, json

from models.ontology.records import Filing, Listing
from streams.events import Id

MAX_CATEGORIES = 4096  # characters
MAX_DEPTH = 20  # levels of one category path
MAX_ITEM_BYTES = 256 * 1024
BLOCK_PREFIX = b"!blocked:"  # of the key of a Block, before the item's id

_STOCK = re.compile(r"(?i)in[ _-]?stock|availability")
_SOLD_OUT = re.compile(r"(?i)\s*(out[ _-]?of[ _-]?stock|sold[ _-]?out|false|no|0)\s*")


class Item(Listing):
    item_id: Id
    categories: Annotated[str, Meta(max_length=MAX_CATEGORIES)] = ""
    page_of: Annotated[str, Meta(max_length=MAX_CATEGORIES)] = ""
    filing: Filing | None = None  # `catalog load` works it out; without it, a worker does
    url: str | None = None
    image: str | None = None
    price: str | None = None  # as the catalogue writes it, with any currency
    variants: tuple[Id, ...] = ()  # the ids and SKUs by which a log may name the item
    in_stock: bool | None = None  # None leaves it to an attribute in_stock or availability
    format: Literal[1] = 1

    def __post_init__(self) -> None:
        for name, paths in ("categories", self.categories), ("page_of", self.page_of):
            if any(path.count(">") >= MAX_DEPTH for path in paths.split("|")):
                raise ValueError(f"a path in `{name}` has more than {MAX_DEPTH} levels")

    def is_in_stock(self) -> bool:
        if self.in_stock is not None:
            return self.in_stock
        cells = (text for name, text in self.attributes.items() if _STOCK.fullmatch(name))
        return not any(all(map(_SOLD_OUT.fullmatch, cell.split("|"))) for cell in cells)


class Block(Struct):
    """Keeps an item out of sight whatever is loaded later, until a null takes its place."""

    format: Literal[1] = 1


def block_key(item_id: str) -> bytes:
    return BLOCK_PREFIX + item_id.encode()


def products_by_variant(items: Sequence[Item]) -> dict[str, str]:
    """Leaves out a variant that several items claim, or that is an item's own id."""
    claims = Counter(name for item in items for name in {item.item_id, *item.variants})
    return {it: item.item_id for item in items for it in item.variants if claims[it] == 1}


def items_in(records: Iterable[bytes]) -> Iterator[Item]:
    decode = json.Decoder(Item).decode
    for record in records:
        with suppress(ValueError, RecursionError):  # a Block, or a worker's dead letter
            yield decode(record)
