"""Recognises a log's columns and event types, by Trodden's names for them or by usual ones."""

import re
import shlex
from collections.abc import Mapping, Sequence

import polars as pl

from trodden.models.errors import InputError
from trodden.streams.files.columns import ColumnNames, Doubt, bare, either
from trodden.streams.files.formats.records.trackers import TRACKED
from trodden.streams.files.logs.moves import COLUMNS as SEARCH_COLUMNS
from trodden.streams.files.logs.moves import KINDS
from trodden.streams.files.orders.columns import (
    BESIDE_ORDERS,
    ORDER_NAMES,
    SHOPIFY,
    SHOPIFY_MARK,
    VAGUE_VALUES,
)
from trodden.streams.files.table import Table, quoting

# As nginx, Caddy, Traefik, Cloudflare, Google Cloud, Elastic and the W3C call them.
# A log may have several, so no two are equally good. A name with a dot is a path in a record.
_REQUEST_NAMES = {
    "ip": """request.client_ip client_ip client.ip ip_address remote_addr remote_ip remote_address
        request.remote_ip request.remote_addr httpRequest.remoteIp source.ip ClientHost ClientAddr
        remote_host remote c-ip""",
    "forwarded_for": """http_x_forwarded_for x_forwarded_for xff request.headers.X-Forwarded-For
        request_X-Forwarded-For http_cf_connecting_ip http_x_real_ip x_real_ip
        cs(X-Forwarded-For)""",
    "user_agent": """http_user_agent request.headers.User-Agent request_User-Agent
        ClientRequestUserAgent httpRequest.userAgent user_agent.original ua agent cs(User-Agent)""",
    "method": """request.method http_method ClientRequestMethod httpRequest.requestMethod
        http.request.method verb cs-method""",
    "status": """status_code http_status response_status response_code DownstreamStatus
        EdgeResponseStatus httpRequest.status http.response.status_code response code sc-status""",
    "url_query": "cs-uri-query",
}
_TARGET_NAMES = """request.uri request_url RequestPath ClientRequestURI httpRequest.requestUrl
    url.original path url.path ClientRequestPath uri request cs-uri-stem cs-uri"""
# Beside a URL or a better name these are details of a page, such as an affiliate's `aid`.
_KINDS_OF_ITEM = """movie_id film_id video_id episode_id book_id track_id song_id game_id news_id
    story_id post_id recipe_id course_id listing_id job_id asin isbn aid"""

REQUEST_COLUMNS = tuple(_REQUEST_NAMES)


class LogColumns(ColumnNames):
    """A header's other columns say whether it may be a web server's, or have orders."""

    def matched(self, header: Sequence[str]) -> tuple[list[str], list[Doubt]]:
        """Only a log of pages, or one that names no visitor and no order, is a web server's.

        In any other, a column such as `status` means something else, and no address is needed.
        """
        columns = self._for_orders(header)
        unread = dict.fromkeys(REQUEST_COLUMNS, "") | dict(columns.chosen)
        names, doubts = columns._replace(chosen=unread).matched(header)
        if not {"item_id", "sku", "url"} & {*names}:
            columns = columns._replace(usual={**columns.usual, "item_id": [_KINDS_OF_ITEM]})
            names, doubts = columns._replace(chosen=unread).matched(header)
        if {"visitor_id", "order_id"} & {*names} and ("url" not in names or "item_id" in names):
            return names, doubts
        return columns.matched(header)

    def missing_from(self, names: Sequence[str]) -> list[str]:
        """A file with types may have no views, so its lack of items is no fault by itself."""
        given, columns = set(names), ColumnNames(*self)
        if given & {"ip", "forwarded_for", "order_id"}:
            columns = columns._replace(required=["timestamp"])
        missing = columns.missing_from(names)
        named = {"item_id", "sku", "url", "order_id", "items", "count", "filters"} & {
            *given,
            *missing,
        }
        return missing + ["item_id"] * (not named and (bool(missing) or "type" not in given))

    def _for_orders(self, header: Sequence[str]) -> ColumnNames:
        columns, given = ColumnNames(*self), set(map(bare, header))

        def has(name: str) -> bool:
            return any(given & it for it in columns.spellings(name))

        if bare(SHOPIFY_MARK) in given:
            taken = set(map(bare, filter(None, self.chosen.values())))
            own = {name: it for name, it in SHOPIFY.items() if bare(it) not in taken}
            if "order_id" not in self.chosen:
                own["order_name"] = ""
            return columns._replace(chosen=own | dict(self.chosen))
        if not has("order_id") and not has("type"):
            unread = dict.fromkeys(ORDER_NAMES.keys() - {"quantity"}, "")  # that draws a warning
            return columns._replace(chosen=unread | dict(self.chosen))
        more = {name: it.split() for name, it in BESIDE_ORDERS.items() if has("order_id")}
        more["value"] = [] if has("price") else [*VAGUE_VALUES]
        usual = {name: [*self.usual[name], *names] for name, names in more.items()}
        return columns._replace(usual={**self.usual, **usual})


LOG_COLUMNS = LogColumns(
    ("timestamp", "visitor_id"),
    (
        *("item_id", "sku", "url", "id", "event_id", "type", "session_id", "day", "consent"),
        *SEARCH_COLUMNS,
        *REQUEST_COLUMNS,
        *ORDER_NAMES,
    ),
    {
        "timestamp": [
            "ts event_time event_timestamp event_ts datetime occurred_at viewed_at",
            "StartUTC",
            "time created_at",
            "timeframe",
            "date event_date",
            *("time_iso8601", "time_local", "msec", "EdgeStartTimestamp", "start_time"),
            *("derived_tstamp", "collector_tstamp"),
        ],
        "visitor_id": [
            "visitor anonymous_id user_pseudo_id client_id cookie_id",
            "user_id customer_id member_id uid",
            "user customer",
            "session_id session",
        ],
        "item_id": ["product_id article_id content_id page_id", "sku variant_id", "item product"],
        "sku": ["variant_id"],
        "url": ["page_url page_location", "page_path", *_TARGET_NAMES.split()],
        "id": ["event_id message_id"],
        # What `id` leaves. An export's `id` is often its row's number, and then this came live.
        "event_id": ["message_id", "insert_id", "event_uuid"],
        "type": ["event_type", "event event_name", "action"],
        "session_id": ["session user_session visit_id ga_session_id"],
        "day": ["date", "event_date"],
        **{name: names.split() for name, names in _REQUEST_NAMES.items()},
        **ORDER_NAMES,
    },
)

_TYPE_NAMES = {
    "view": "page page_view view_item product_view product_viewed item_view viewed detail click "
    "views page_views clicks",
    "cart": "product_added added_to_cart add_to_basket carts",
    "purchase": "order_completed transaction order buy purchased sale orders purchases",
    "refund": "order_refunded refunded return returned",
    "download": "file_download",
    "rating": "product_reviewed",
}
# A tracker's `click` leads off the site, and its other names of ours are a site's own events.
_NOT_A_TRACKERS = {"click", "clicks", "track", *KINDS} - {"add_to_cart"}
_ADVISED_ON = 12  # types
OTHER_KINDS = "events that are neither views nor rewarded"


def kinds_of(feedback_types: Sequence[str]) -> dict[str, str]:
    """Trodden's name for each type, by its bare spellings. Orders count, rewarded or not."""
    own = ["view", "session_end", *KINDS, *feedback_types, "purchase", "refund"]
    kinds = {
        bare(it): kind for kind in _TYPE_NAMES.keys() & own for it in _TYPE_NAMES[kind].split()
    }
    return kinds | {bare(kind): kind for kind in own}


def foreign_types(feedback_types: Sequence[str]) -> set[str]:
    """In lower case, the names of ours that mean something else in a tracker's events."""
    return _NOT_A_TRACKERS - {*feedback_types}


def with_types(
    table: Table, feedback_types: Sequence[str], meanings: Mapping[str, str] = {}
) -> Table:
    """Spell `type` as Trodden does, and add `feedback`: the type if it earns a reward, or null.

    `meanings` are the user's: Trodden's type for each of the log's, or "" to pass it over.
    """
    kinds, feedback_types = kinds_of(feedback_types), [*feedback_types, "purchase", "refund"]
    meant = meant_kinds(meanings, kinds)
    kinds |= meant
    spelled = {it: kinds.get(bare(it)) if it else "view" for it in table.rows["type"].unique()}
    kind = pl.col("type").replace_strict(spelled, default=None, return_dtype=pl.String)
    table = table.having(kind=kind)
    if "" in meant.values():
        table = table.passing_over(pl.col("kind").eq_missing(""), "events that --type leaves out")
    unknown = pl.col("kind").is_null()
    if TRACKED in table.rows.columns:
        foreign = pl.col("type").str.to_lowercase().is_in(foreign_types(feedback_types))
        foreign &= ~pl.col("type").is_in([it for it in spelled if bare(it) in meant])
        unwanted = (pl.col(TRACKED) != "") & (unknown | foreign)
        table = table.passing_over(unwanted, OTHER_KINDS)
    found = table.account.unknown_types
    for name in sorted(table.rows["type"].filter(table.rows["kind"].is_null()).unique()):
        if len(found) < _ADVISED_ON and re.fullmatch(r"\w[\w -]{0,39}", name):
            found[name] = None
    complaint = "is not view, session_end, a search event or named in TRODDEN_REWARDS"
    table = table.without(unknown, quoting("type", complaint))
    feedback = pl.when(pl.col("kind").is_in(list(feedback_types))).then("kind")
    return table.having(type=pl.col("kind"), feedback=feedback)


def advice_on(unknown_types: Sequence[str]) -> str:
    options = " ".join(f"--type {shlex.quote(f'{it}=view')}" for it in unknown_types)
    rewards = ",".join(re.sub("[ -]", "_", it) + "=2" for it in unknown_types)
    return (
        f"no row of the type {either(unknown_types)} was read. Say what each means, as with "
        f"{options} (or =cart, or =purchase, or just = to pass it over). "
        f"Or give it a reward of its own, as with TRODDEN_REWARDS={rewards}"
    )


def meant_kinds(meanings: Mapping[str, str], kinds: Mapping[str, str]) -> dict[str, str]:
    if unknown := [it for it in meanings.values() if it and bare(it) not in kinds]:
        raise InputError(
            f"--type knows no type {either(unknown)}. "
            f"Give one of {', '.join(sorted(set(kinds.values())))}, or name it in TRODDEN_REWARDS."
        )
    return {bare(name): it and kinds[bare(it)] for name, it in meanings.items()}
