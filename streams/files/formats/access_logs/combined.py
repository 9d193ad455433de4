"""Reads the page views in an Apache or nginx access log. No address leaves this module."""

import re
from collections.abc import Iterator
from itertools import islice

import polars as pl

from trodden.streams.files.account import LINE, Account
from trodden.streams.files.columns import ColumnNames
from trodden.streams.files.formats.access_logs.requests import (
    ADDRESS,
    HASHED,
    client_address,
    hashed_clients,
    page_views,
)
from trodden.streams.files.formats.sources import OpenFile

_AT_ONCE = 100_000
_QUOTED = r'(?:[^"\\]|\\.)*'
# `hosts` is the peer's address, after any virtual host or X-Forwarded-For. `extra` is whatever
# the site has added to the combined format, and `last` a field that it has added to the common.
_ENTRY = (
    r"^(?P<hosts>\S.*?) \S+ \S+ \[(?P<time>\d\d/\w{3}/\d{4}:[\d:]{8} [+-]\d{4})\] "
    rf'"(?P<request>{_QUOTED})" (?P<status>\d{{3}}) \S+'
    rf'(?:(?: \d+)? "{_QUOTED}" "(?P<user_agent>{_QUOTED})"(?P<extra>.*)'
    r'|(?P<last> "[^"]*"| [^"]*)?\s*$)'
)
# It may be an address too, but a client's port is usually higher.
_VIRTUAL_HOST = r"^([\w.-]+|\[\S+\]|::1):\d{1,4} "
# Where nginx's `main` format has it. With a port, it would be an upstream server instead.
_FORWARDED_FOR = rf'^ "((?:unknown, ?)*{ADDRESS}(?:,[^"]*)?)"'
_SOURCES = {"timestamp": "time", "visitor_id": HASHED, "url": "request"}


def is_access_log(file: OpenFile) -> bool:
    return any(re.match(_ENTRY, line) for line in file.head)


def access_chunks(file: OpenFile, _: ColumnNames, account: Account) -> Iterator[pl.DataFrame]:
    account.understood("access log", _SOURCES, _SOURCES.values())
    remaining, first = file.lines(), account.origin + 1
    while chunk := list(islice(remaining, _AT_ONCE)):
        texts = pl.Series(chunk).str.strip_chars()
        entries = texts.str.extract_groups(_ENTRY).struct.unnest()
        entries = entries.with_columns((pl.int_range(pl.len()) + first).alias(LINE))
        entries, first = entries.filter(texts != ""), first + len(chunk)
        for line in entries.filter(pl.col("status").is_null())[LINE]:
            account.reject_line(line, "it is not in the common or combined log format")
        yield _views(entries.drop_nulls("status"), account)


def _views(entries: pl.DataFrame, account: Account) -> pl.DataFrame:
    url = pl.col("request").str.extract(r"^GET (\S+)")
    method = pl.when(pl.col("url").is_null()).then(pl.lit("")).otherwise(pl.lit("GET"))
    requests = entries.with_columns(url=url).with_columns(method=method)
    pages = page_views(requests, account, pl.lit(True)).with_columns(ip=_client())
    return pages.select(LINE, "url", timestamp="time", visitor_id=hashed_clients(pages))


def _client() -> pl.Expr:
    """Behind a proxy every request has the proxy's address, and X-Forwarded-For the client's."""
    hosts, extra = pl.col("hosts").str.replace(_VIRTUAL_HOST, ""), pl.coalesce("extra", "last")
    chain = pl.concat_str(
        extra.str.extract(_FORWARDED_FOR), hosts, separator=" ", ignore_nulls=True
    )
    host_name = hosts.str.extract(r"(\S\S+)$")  # but not the dash that stands for none
    return pl.coalesce(client_address(chain, extra), host_name)
