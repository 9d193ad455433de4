"""Says who the visitor of each row is. Neither a word for nobody nor an address is an id."""

import polars as pl

from trodden.streams.files.formats.access_logs.requests import (
    ADDRESS,
    HASHED,
    client_address,
    hashed_clients,
    holds_address,
    keyed_hashes,
    page_views,
)
from trodden.streams.files.formats.records.trackers import TRACKED
from trodden.streams.files.logs.columns import REQUEST_COLUMNS
from trodden.streams.files.table import EMAIL, Table, first_filled

GUEST_ORDER = "order:"  # before the id of an order that is its own visitor

# Any of these could be an item, but no person. "Na", "Nan" and "Nil" are people's names.
_WORDS = "null", "none", "undefined", "unknown", "anonymous", "guest", "(none)", "(unknown)"
NOBODY = [
    *(spelled for word in _WORDS for spelled in (word, word.upper(), word.title())),
    *("nil", "?", "-1", "-1.0", "[object Object]", "00000000-0000-0000-0000-000000000000"),
]
_IDS = "visitor_id", "session_id"
_ONLY_ADDRESSES = rf"^\[?{ADDRESS}\]?(:\d+)?(,|$)"
_METHOD = "(?i)^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|CONNECT|TRACE|PRI|PROPFIND|PURGE)(?: |$)"


def with_visitors(table: Table) -> Table:
    """The visitor is the row's own, or else its session, or else the hash of its address.

    No address is left in the table, so this must come before any row is rejected and listed.
    """
    table = table.blanking(*_IDS, also=NOBODY)
    table = as_guests(table, pl.col("visitor_id") == "")
    found = table.rows.select(holds_address(pl.col(_IDS)).any()).row(0)
    exposed = [name for name, has_address in zip(_IDS, found, strict=True) if has_address]
    logged = pl.any_horizontal((pl.col(REQUEST_COLUMNS) != "").any())
    if exposed or table.rows.select(logged | pl.col("url").str.starts_with("GET ").any()).item():
        table = _from_requests(table)
    for name in exposed:  # the address is only a part of these ids
        holding = table.rows.select(pl.when(holds_address(pl.col(name))).then(name))
        table = table.having(**{name: keyed_hashes(holding[name]).fill_null(table.rows[name])})
    return table._replace(rows=table.rows.drop(REQUEST_COLUMNS))


def as_guests(table: Table, nobody: pl.Expr) -> Table:
    """Make a visitor of each session of nobody's. The prefix keeps session 55 from user 55."""
    guest = nobody & (pl.col("session_id") != "")
    if TRACKED in table.rows.columns:  # GA4's session id is a time, which strangers may share
        guest &= pl.col(TRACKED) == ""
    if not table.rows.select(guest.any()).item():
        return table
    session = "session:" + pl.col("session_id")
    return table.having(visitor_id=pl.when(guest).then(session).otherwise("visitor_id"))


def with_customers(table: Table) -> Table:
    """An order with no customer's id is that of its e-mail address, or else its own visitor."""
    visitor = pl.col("visitor_id")
    by_email = visitor.is_in(["", "0"]) & pl.col("email").str.contains(EMAIL)
    table = table.having(visitor_id=pl.when(by_email).then("email").otherwise(visitor))
    return as_own_visitors(table, visitor == "")


def as_own_visitors(table: Table, nobody: pl.Expr) -> Table:
    """Make a visitor of each order of nobody's."""
    order = first_filled("order_id", "id")
    own = pl.when(nobody & (order != "")).then(GUEST_ORDER + order)
    return table.having(visitor_id=own.otherwise("visitor_id"))


def without_emails(ids: pl.Series) -> pl.Series:
    """An id that holds an e-mail address becomes the keyed hash of its lower case."""
    emails = ids.to_frame().select(pl.when(pl.first().str.contains(EMAIL)).then(pl.first()))
    return keyed_hashes(emails.to_series().str.to_lowercase()).fill_null(ids)


def is_implausible(events: int, total: int) -> bool:
    """Whether they are too many for one person: half of 100 events, or 0.5% of a million."""
    return bool(events > 5 * total**0.5)


def _from_requests(table: Table) -> Table:
    """Treat the rows that a web server logged as the lines of an access log are treated."""
    visitor, url, agent = pl.col("visitor_id"), pl.col("url"), pl.col("user_agent")
    table = table.blanking("ip")
    is_address = visitor.str.contains(_ONLY_ADDRESSES)
    peer = pl.when(is_address).then(visitor).when(pl.col("ip") != "").then("ip")
    chain = pl.concat_str("forwarded_for", peer, separator=" ", ignore_nulls=True)
    client = pl.coalesce(client_address(chain), peer)
    method = pl.coalesce(pl.col("method", "url").str.extract(_METHOD)).str.to_uppercase()
    is_status = pl.col("status").str.contains(r"^[1-5]\d\d(\.0)?$") | method.is_not_null()
    query = pl.when(~pl.col("url_query").is_in(["", "-"])).then("?" + pl.col("url_query"))
    requests = table.rows.with_columns(
        ip=pl.when(is_address | (visitor == "")).then(client),
        # No agent is the mark of a crawler, unless the server logs none at all.
        user_agent=pl.when((agent != "").any()).then(agent),
        method=method,
        status=pl.when(is_status & (pl.col("status") != "")).then("status"),
        url=url.str.replace(r"^[A-Z]+ (\S+)( HTTP/\S+)?$", "$1") + query.fill_null(""),
    )
    logged = pl.any_horizontal(pl.col("ip", "method", "status").is_not_null())
    # Elastic's `event` is an object about the line, and may hold the line itself.
    typed = ~(logged & pl.col("type").str.starts_with("{"))
    requests = requests.with_columns(type=pl.when(typed).then("type").otherwise(pl.lit("")))
    rows = page_views(requests, table.account, logged & (pl.col("type") == ""))
    hashes = hashed_clients(rows)
    if hashes.count():
        table.account.columns["visitor_id", HASHED] = None
    return Table(rows, table.account).having(visitor_id=hashes.fill_null(rows["visitor_id"]))
