"""Finds IP addresses in text, and replaces text by its keyed hash."""

from hashlib import blake2b

import polars as pl

from trodden.streams.files.secret import visitor_key

_IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_GROUP = "[[:xdigit:]]{1,4}"
# Those in use start with 2, 3, f or ::, so an id such as shop-1::42 is none.
_IPV6 = f"(?:{_GROUP}:){{7}}{_GROUP}|(?:[23fF][[:xdigit:]]{{3}}(?::{_GROUP})*:|:):[[:xdigit:]:.]*"
_EDGE = "[^[:alnum:].]"
_PRIVATE = r"(?i)^(::ffff:)?(10|127|192\.168|172\.(1[6-9]|2\d|3[01]))\.|^(::1$|f[cde]..:)"

ADDRESS = f"(?:{_IPV6}|{_IPV4})"


def holds_address(text: pl.Expr) -> pl.Expr:
    """Even as a part of it, as in the cookie 203.0.113.9.1706693400."""
    return text.str.contains(f"(?:^|{_EDGE}){ADDRESS}(?:$|[^[:alnum:]])")


def client_address(chain: pl.Expr, more: pl.Expr | None = None) -> pl.Expr:
    """The first public address in the chain or else in `more`, or else the chain's first.

    X-Forwarded-For lists the client and then its proxies. A private address is usually a load
    balancer's, and otherwise one that many offices use. The result has no port, and may be null.
    """
    first = _first_address(chain)
    text = chain if more is None else pl.concat_str(chain, more, separator=" ", ignore_nulls=True)
    undecided = pl.when(first.str.contains(_PRIVATE).fill_null(True)).then(text)
    addresses = undecided.str.extract_all("[[:alnum:].:]+").list.eval(_first_address(pl.element()))
    public = addresses.list.filter(~pl.element().str.contains(_PRIVATE))
    return pl.coalesce(public.list.first(), first)


def keyed_hashes(texts: pl.Series) -> pl.Series:
    """Null stays null. The key is not made until there is something to hash."""
    distinct = texts.drop_nulls().unique()
    if distinct.is_empty():
        return texts
    key = visitor_key()
    hashes = [blake2b(it.encode(), key=key, digest_size=16).hexdigest() for it in distinct]
    return texts.replace_strict(distinct, hashes, default=None, return_dtype=pl.String)


def _first_address(text: pl.Expr) -> pl.Expr:
    return text.str.extract(f"(?:^|{_EDGE})({ADDRESS})(?:$|{_EDGE})")
