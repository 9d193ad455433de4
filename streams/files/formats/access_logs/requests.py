"""Turns a web server's requests into page views, with a keyed hash in place of each address."""

from hashlib import blake2b

import polars as pl

from trodden.streams.config.secrets import visitor_key
from trodden.streams.files.account import Account

_IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_HEX = "0-9a-fA-F"  # Python reads these patterns too, and knows no [:xdigit:]
_GROUP = f"[{_HEX}]{{1,4}}"
# Those in use start with 2, 3, f or ::, so an id such as shop-1::42 is none.
_IPV6 = f"(?:{_GROUP}:){{7}}{_GROUP}|(?:[23fF][{_HEX}]{{3}}(?::{_GROUP})*:|:):[{_HEX}:.]*"
_EDGE = "[^0-9a-zA-Z.]"
_PRIVATE = r"(?i)^(::ffff:)?(10|127|192\.168|172\.(1[6-9]|2\d|3[01]))\.|^(::1$|f[cde]..:)"
_ASSET = (
    r"(?i)^[^?#]*\.(css|m?js|map|json|xml|txt|rss|atom|webmanifest|png|jpe?g|gif|svg|ico|webp|avif"
    r"|bmp|woff2?|ttf|otf|eot|mp[34]|webm|ogg|wasm|pdf|zip|gz|axd)([?#]|$)"
)
_CRAWLER = (
    r"(?i)^-?$|bot\b|crawl|spider|slurp|scrap|fetch|monitor|preview|headless|lighthouse|pingdom"
    r"|https?://|externalhit|googleother|^(curl|wget|python|java|go-http|libwww|apache|node|axios)"
    r"|health.?check|kube-probe|googlehc"
)
_PHONE = "(?i)cubot"  # a make that only sounds like a crawler

ADDRESS = f"(?:{_IPV6}|{_IPV4})"
HOLDS_ADDRESS = f"(?:^|{_EDGE}){ADDRESS}(?:$|[^0-9a-zA-Z])"
HASHED = "a keyed hash of address and agent"


def holds_address(text: pl.Expr) -> pl.Expr:
    """Even as a part of it, as in the cookie 203.0.113.9.1706693400."""
    return text.str.contains(HOLDS_ADDRESS)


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


def keyed_hash(text: str, key: bytes) -> str:
    return blake2b(text.encode(), key=key, digest_size=16).hexdigest()


def keyed_hashes(texts: pl.Series) -> pl.Series:
    """Null stays null. The key is not made until there is something to hash."""
    distinct = texts.drop_nulls().unique()
    if distinct.is_empty():
        return texts
    key = visitor_key()
    hashes = [keyed_hash(it, key) for it in distinct]
    return texts.replace_strict(distinct, hashes, default=None, return_dtype=pl.String)


def _first_address(text: pl.Expr) -> pl.Expr:
    return text.str.extract(f"(?:^|{_EDGE})({ADDRESS})(?:$|{_EDGE})")


def page_views(rows: pl.DataFrame, account: Account, is_request: pl.Expr) -> pl.DataFrame:
    """Pass over the requests that showed no page to a person."""
    agent = pl.col("user_agent")
    for unwanted, what in [
        (pl.col("method") != "GET", "requests other than GET"),
        (~pl.col("status").str.contains("^2|304"), "errors and redirects"),
        (pl.col("url").str.contains(_ASSET), "assets"),
        (agent.str.contains(_CRAWLER) & ~agent.str.contains(_PHONE), "requests by crawlers"),
    ]:
        rows = account.pass_over(rows, is_request & unwanted, what)
    return rows


def hashed_clients(rows: pl.DataFrame) -> pl.Series:
    """A visitor id for each request, or null for one with no address."""
    client = pl.concat_str("ip", "user_agent", separator=" ", ignore_nulls=True)
    return keyed_hashes(rows.select(pl.when(pl.col("ip").is_not_null()).then(client)).to_series())
