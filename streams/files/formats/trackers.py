"""Finds an event's columns in the nested records that Google Analytics 4 and Segment export."""

from collections.abc import Callable
from typing import Any, NamedTuple

Record = dict[str, Any]

TRACKED = " tracked"  # marks a tracker's rows, most of whose event types are no fault and no use

_SEGMENT_CALLS = "page", "track", "screen", "identify", "group", "alias"


class Tracker(NamedTuple):
    name: str
    sources: dict[str, str]  # where each column comes from, for the user to see
    read: Callable[[Record], Record]


def tracker_of(record: Record) -> Tracker | None:
    if "event_name" in record and isinstance(record.get("event_params"), list):
        return _GA4
    fields = record.keys()
    if record.get("type") in _SEGMENT_CALLS and (
        fields & {"anonymousId", "messageId"} or fields >= {"userId", "properties"}
    ):
        return _SEGMENT
    return None


def _object(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def _ga4(event: Record) -> Record:
    pairs = map(_object, event["event_params"])
    values = {str(pair.get("key")): _object(pair.get("value")) for pair in pairs}
    session, items = values.get("ga_session_id", {}), event.get("items")
    item_id = _object(items[0]).get("item_id") if items and isinstance(items, list) else None
    return {
        "timestamp": event.get("event_timestamp"),
        "visitor_id": event.get("user_pseudo_id") or event.get("user_id"),
        "type": event["event_name"] or "unnamed",
        "item_id": item_id,
        "url": values.get("page_location", {}).get("string_value"),
        "session_id": session.get("int_value") or session.get("string_value"),
    }


def _segment(call: Record) -> Record:
    properties = _object(call.get("properties"))
    page = _object(_object(call.get("context")).get("page"))
    return {
        "timestamp": call.get("timestamp") or call.get("originalTimestamp"),
        "visitor_id": call.get("anonymousId") or call.get("userId"),
        "type": (call.get("event") if call["type"] == "track" else None) or call["type"],
        "item_id": properties.get("product_id"),
        "sku": properties.get("sku"),
        "url": properties.get("url") or properties.get("path") or page.get("url"),
        "id": call.get("messageId"),
    }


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
