"""Reads the page views in an Apache or nginx access log. No address leaves this module."""

import re
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import islice

import polars as pl

from streams.files.account import LINE, Account

_AT_ONCE = 100_000
_QUOTED = r'(?:[^"\\]|\\.)*'
_ADDRESS = r"\d+(?:\.\d+){3}|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F.:]*"
_ENTRY = (
    r"^(?:\S+ )?(?P<address>\S+) \S+ \S+ \[(?P<time>\d\d/\w{3}/\d{4}:[\d:]{8} [+-]\d{4})\] "
    rf'"(?P<request>{_QUOTED})" (?P<status>\d{{3}}) \S+'
    rf'(?: "{_QUOTED}" "(?P<agent>{_QUOTED})"(?: "(?P<client>{_ADDRESS})[,"])?|\s*$)'
)
_ASSET = (
    r"(?i)^[^?#]*\.(css|m?js|map|json|xml|txt|rss|atom|webmanifest|png|jpe?g|gif|svg|ico|webp|avif"
    r"|bmp|woff2?|ttf|otf|eot|mp[34]|webm|ogg|wasm|pdf|zip|gz)([?#]|$)"
)
_CRAWLER = (
    r"(?i)^-?$|bot\b|crawl|spider|slurp|scrap|fetch|monitor|preview|headless|lighthouse|pingdom"
    r"|https?://|externalhit|googleother|^(curl|wget|python|java|go-http|libwww|apache|node|axios)"
)
_PHONE = "(?i)cubot"  # a make that only sounds like a crawler
_SOURCES = {
    "timestamp": "time",
    "visitor_id": "a keyed hash of address and agent",
    "url": "request",
}


def is_access_log(head: Sequence[str]) -> bool:
    return any(re.match(_ENTRY, line) for line in head)


def access_chunks(lines: Iterable[str], key: bytes, account: Account) -> Iterator[pl.DataFrame]:
    account.understood("access log", _SOURCES, _SOURCES.values())
    remaining, first = iter(lines), account.origin + 1
    while chunk := list(islice(remaining, _AT_ONCE)):
        texts = pl.Series(chunk).str.strip_chars()
        entries = texts.str.extract_groups(_ENTRY).struct.unnest()
        entries = entries.with_columns((pl.int_range(pl.len()) + first).alias(LINE))
        entries, first = entries.filter(texts != ""), first + len(chunk)
        for line in entries.filter(pl.col("status").is_null())[LINE]:
            account.reject_line(line, "it is not in the common or combined log format")
        yield _views(_pages(entries.drop_nulls("status"), account), key)


def _pages(entries: pl.DataFrame, account: Account) -> pl.DataFrame:
    entries = entries.with_columns(url=pl.col("request").str.extract(r"^GET (\S+)"))
    agent = pl.col("agent")
    for unwanted, what in [
        (pl.col("url").is_null(), "requests other than GET"),
        (~pl.col("status").str.contains("^2|304"), "errors and redirects"),
        (pl.col("url").str.contains(_ASSET), "assets"),
        (agent.str.contains(_CRAWLER) & ~agent.str.contains(_PHONE), "requests by crawlers"),
    ]:
        entries = account.pass_over(entries, unwanted, what)
    return entries


def _views(pages: pl.DataFrame, key: bytes) -> pl.DataFrame:
    # Behind a proxy every request has the proxy's address, and X-Forwarded-For has the client's.
    who = pl.concat_str(pl.coalesce("client", "address"), "agent", separator=" ", ignore_nulls=True)
    hashes = {
        it: blake2b(it.encode(), key=key, digest_size=16).hexdigest()
        for it in pages.select(who.unique()).to_series()
    }
    visitor = who.replace_strict(hashes, default=None, return_dtype=pl.String)
    timestamp = pl.col("time").str.replace(":", " ")
    return pages.select(LINE, "url", timestamp=timestamp, visitor_id=visitor)
