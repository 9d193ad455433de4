"""Reads the items of an RSS or Atom product feed as records."""

import re
from collections.abc import Iterator
from typing import IO
from xml.parsers import expat

import polars as pl

from trodden.models.errors import InputError
from trodden.streams.files.account import Account
from trodden.streams.files.columns import ColumnNames
from trodden.streams.files.formats.records.fields import Numbered
from trodden.streams.files.formats.records.rows import record_chunks
from trodden.streams.files.formats.sources import OpenFile

_PROSE = "title", "description", "summary", "content"  # which may hold XHTML


def is_feed(file: OpenFile) -> bool:
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*<(\?xml|rss|feed)", file.start))


def feed_chunks(file: OpenFile, columns: ColumnNames, account: Account) -> Iterator[pl.DataFrame]:
    return record_chunks(_records(file.stream), "XML feed", columns, account)


def _records(stream: IO[bytes]) -> Iterator[Numbered]:
    """Expat is used directly, because ElementTree does not tell an element's line."""
    parser = expat.ParserCreate()
    records: list[Numbered] = []
    within: list[str] = []  # the open elements, from the item down
    texts: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        if not within and _local(tag) in ("item", "entry"):
            records.append((parser.CurrentLineNumber, {}))
        elif not within:
            return
        within.append(tag)
        if len(within) == 2:
            # Atom gives a link in an attribute, and has other kinds of link than to the page.
            is_page = attributes.get("rel", "alternate") == "alternate"
            texts[:] = [attributes.get("href", "") if is_page else ""]
        else:
            texts.append(" ")

    def end(_: str) -> None:
        if len(within) == 2 and (text := "".join(texts).strip()):
            records[-1][1].setdefault(within[1], []).append(text)
        if len(within) < 2 or _local(within[1]) not in _PROSE:
            texts.clear()  # or the price within a <shipping> would be that field's text
        del within[-1:]

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = texts.append
    try:
        parser.ParseFile(stream)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(f"it is not well-formed XML ({error}). Export it again.") from None
    if not records:
        raise InputError("it has no <item> or <entry>. XML must be an RSS or Atom product feed.")
    for line, fields in records:
        tags = sorted(fields, key=lambda tag: ":" in tag)  # so that g:id prevails over Atom's id
        record = {_local(tag): fields[tag] for tag in tags}
        if "product_type" in record:
            record.pop("category", None)  # RSS's own, which would be read in its place
        yield line, record


def _local(tag: str) -> str:
    return tag.rpartition(":")[2]
