"""What the engine holds of an item."""

import re
from functools import lru_cache
from pathlib import Path

from msgspec import Struct
from tantivy import Index, Schema, SchemaBuilder

from trodden.models.tightening.names import is_private
from trodden.streams.catalogue.words.analysis import SPELLED, STEMMED, code_of, plain, tails_of
from trodden.streams.schemas.items import Item

_LONGEST_VALUE = 300  # characters. A longer cell is prose
_LONGEST_PROSE = 2000  # characters that are read of it
_PROSE = re.compile(r"(?i)desc|body|summary|abstract|content|text$|ingredients|beschreibung")
_UNREAD = re.compile(r"(?i)in[ _-]?stock|availability|.*price")
_MARKUP = re.compile(r"<[^<>]*>|&\w+;|https?://\S+")


class ItemDocument(Struct, gc=False):
    number: int  # of the item's record
    version: int  # of the commit that brought it
    codes: list[str]
    # These are stemmed,
    title: str
    categories: str
    attributes: str
    prose: str
    # and these are as they are spelled, for prefixes and slips.
    title_words: str
    other_words: str
    tails: str


def _schema() -> Schema:
    builder = SchemaBuilder()
    builder.add_unsigned_field("number", indexed=True, fast=True)
    builder.add_unsigned_field("version", fast=True)
    fields = dict.fromkeys(["title", "categories", "attributes", "prose"], "stemmed")
    fields |= dict.fromkeys(["title_words", "other_words", "tails"], "spelled") | {"codes": "raw"}
    for name, tokenizer in fields.items():
        builder.add_text_field(name, tokenizer_name=tokenizer, index_option="basic")
    return builder.build()


SCHEMA = _schema()


def new_engine(folder: Path | None = None) -> Index:
    """In memory, or else in a folder, with any index that is there."""
    if folder:
        folder.mkdir(exist_ok=True)
    return _configured(Index(SCHEMA, str(folder) if folder else None))


def open_engine(folder: Path) -> Index:
    """Raise ValueError if the folder has no whole index."""
    return _configured(Index.open(str(folder)))


def _configured(engine: Index) -> Index:
    engine.register_tokenizer("stemmed", STEMMED)
    engine.register_tokenizer("spelled", SPELLED)
    engine.config_reader("manual")
    return engine


def document_of(item: Item, number: int, version: int) -> ItemDocument:
    values: list[str] = []
    texts: list[str] = []
    for name, cell in item.attributes.items():
        if _is_read(name):
            is_prose = len(cell) > _LONGEST_VALUE or _is_prose(name)
            (texts if is_prose else values).append(cell[:_LONGEST_PROSE])
    title, categories = plain(item.title or item.item_id), plain(item.categories)
    attributes, prose = _unmarked(values), _unmarked(texts)
    codes = list(map(code_of, (item.item_id, *item.variants)))
    spelled = title, f"{categories} {attributes}", tails_of(f"{title} {categories}")
    return ItemDocument(number, version, codes, title, categories, attributes, prose, *spelled)


def _unmarked(cells: list[str]) -> str:
    text = " ".join(cells)
    return plain(_MARKUP.sub(" ", text) if "/" in text or "&" in text or "<" in text else text)


@lru_cache(4096)
def _is_read(name: str) -> bool:
    return not (is_private(name) or _UNREAD.fullmatch(name))


@lru_cache(4096)
def _is_prose(name: str) -> bool:
    return bool(_PROSE.search(name))
