"""Finds an event's columns in the records that Google Analytics 4, Segment and Snowplow export."""

from collections.abc import Callable
from typing import Any, NamedTuple

from trodden.streams.files.columns import bare
from trodden.streams.files.formats.records.fields import (
    Fields,
    as_json,
    as_object,
    at_path,
    first_given,
)
from trodden.streams.files.formats.records.snowplow import (
    SOURCES,
    is_snowplow,
    read_snowplow,
    snowplow_value,
)

TRACKED = " tracked"  # marks a tracker's rows, most of whose event types are no fault and no use

_SEGMENT_CALLS = "page", "track", "screen", "identify", "group", "alias"
_SEGMENT_ORDERS = "ordercompleted", "orderrefunded", "purchase", "refund"


class Tracker(NamedTuple):
    name: str
    sources: dict[str, str]  # where each column comes from, for the user to see
    read: Callable[[Fields], Fields]
    value_at: Callable[[Fields, str], Any] = at_path  # for a column that the user chooses


def tracker_of(record: Fields) -> Tracker | None:
    if "event_name" in record and isinstance(record.get("event_params"), list):
        return _GA4_ORDER if record["event_name"] in ("purchase", "refund") else _GA4
    fields = record.keys()
    if record.get("type") in _SEGMENT_CALLS and (
        fields & {"anonymousId", "messageId"} or fields >= {"userId", "properties"}
    ):
        event = record.get("event")
        is_order = isinstance(event, str) and bare(event) in _SEGMENT_ORDERS
        return _SEGMENT_ORDER if is_order else _SEGMENT
    return SNOWPLOW if is_snowplow(record) else None


def _parameters(event: Fields) -> dict[str, Fields]:
    pairs = map(as_object, event["event_params"])
    return {str(pair.get("key")): as_object(pair.get("value")) for pair in pairs}


def _ga4(event: Fields) -> Fields:
    values = _parameters(event)
    session, items = values.get("ga_session_id", {}), event.get("items")
    item_id = as_object(items[0]).get("item_id") if items and isinstance(items, list) else None
    return {
        "timestamp": event.get("event_timestamp"),
        "visitor_id": event.get("user_pseudo_id") or event.get("user_id"),
        "type": event["event_name"] or "unnamed",
        "item_id": item_id,
        "url": values.get("page_location", {}).get("string_value"),
        "session_id": session.get("int_value") or session.get("string_value"),
    }


def _ga4_order(event: Fields) -> Fields:
    """A parameter's value is in the one field that suits its type."""
    given = {name: first_given(*it.values()) for name, it in _parameters(event).items()}
    ecommerce = as_object(event.get("ecommerce"))
    value = ecommerce.get("refund_value" if event["event_name"] == "refund" else "purchase_revenue")
    return _ga4(event) | {
        "order_id": first_given(ecommerce.get("transaction_id"), given.get("transaction_id")),
        "items": as_json(event.get("items")),
        "value": first_given(value, given.get("value")),
        "currency": given.get("currency"),
    }


def _segment(call: Fields) -> Fields:
    properties = as_object(call.get("properties"))
    page = as_object(as_object(call.get("context")).get("page"))
    return {
        "timestamp": call.get("timestamp") or call.get("originalTimestamp"),
        "visitor_id": call.get("anonymousId") or call.get("userId"),
        "type": (call.get("event") if call["type"] == "track" else None) or call["type"],
        "item_id": properties.get("product_id"),
        "sku": properties.get("sku"),
        "url": properties.get("url") or properties.get("path") or page.get("url"),
        "id": call.get("messageId"),
    }


def _segment_order(call: Fields) -> Fields:
    """An order's `total` includes shipping and tax. A refund has only that."""
    given = as_object(call.get("properties"))
    value = first_given(given.get("revenue"), given.get("subtotal"))
    products = given.get("products")
    priced = isinstance(products, list) and any("price" in as_object(it) for it in products)
    if "refund" in bare(call["event"]) or not priced:
        value = first_given(value, given.get("total"), given.get("value"))
    return _segment(call) | {
        "order_id": first_given(given.get("order_id"), given.get("orderId")),
        "items": as_json(products),
        "quantity": given.get("quantity"),
        "price": given.get("price"),
        "value": value,
        "currency": given.get("currency"),
    }


SNOWPLOW = Tracker("Snowplow events", SOURCES, read_snowplow, snowplow_value)
_GA4 = Tracker(
    "GA4 export",
    {
        "timestamp": "event_timestamp",
        "visitor_id": "user_pseudo_id",
        "type": "event_name",
        "item_id": "items.item_id",
        "url": "page_location",
        "session_id": "ga_session_id",
    },
    _ga4,
)
_SEGMENT = Tracker(
    "Segment calls",
    {
        "timestamp": "timestamp",
        "visitor_id": "anonymousId",
        "type": "event",
        "item_id": "properties.product_id",
        "sku": "properties.sku",
        "url": "properties.url",
        "id": "messageId",
    },
    _segment,
)
_GA4_ORDER = Tracker(
    _GA4.name, _GA4.sources | {"order_id": "ecommerce.transaction_id", "items": "items"}, _ga4_order
)
_SEGMENT_ORDER = Tracker(
    _SEGMENT.name,
    _SEGMENT.sources | {"order_id": "properties.order_id", "items": "properties.products"},
    _segment_order,
)
