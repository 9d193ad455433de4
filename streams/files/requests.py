"""Turns a web server's requests into page views, whatever the format in which it logged them.

A request has the columns ip, user_agent, method, status and url. Null is what was not logged.
"""

import polars as pl

from trodden.streams.files.account import Account
from trodden.streams.files.addresses import keyed_hashes

HASHED = "a keyed hash of address and agent"

_ASSET = (
    r"(?i)^[^?#]*\.(css|m?js|map|json|xml|txt|rss|atom|webmanifest|png|jpe?g|gif|svg|ico|webp|avif"
    r"|bmp|woff2?|ttf|otf|eot|mp[34]|webm|ogg|wasm|pdf|zip|gz)([?#]|$)"
)
_CRAWLER = (
    r"(?i)^-?$|bot\b|crawl|spider|slurp|scrap|fetch|monitor|preview|headless|lighthouse|pingdom"
    r"|https?://|externalhit|googleother|^(curl|wget|python|java|go-http|libwww|apache|node|axios)"
    r"|health.?check|kube-probe|googlehc"
)
_PHONE = "(?i)cubot"  # a make that only sounds like a crawler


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
