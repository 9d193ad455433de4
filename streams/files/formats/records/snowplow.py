"""Finds an event's columns in Snowplow's enriched events, as a stream or a warehouse has them."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from trodden.streams.files.formats.records.fields import (
    Fields,
    as_json,
    as_object,
    at_path,
    first_given,
)

# The enriched stream has no header line. These are its fields, in their order.
_FIELDS = """app_id platform etl_tstamp collector_tstamp dvce_created_tstamp event event_id txn_id
    name_tracker v_tracker v_collector v_etl user_id user_ipaddress user_fingerprint domain_userid
    domain_sessionidx network_userid geo_country geo_region geo_city geo_zipcode geo_latitude
    geo_longitude geo_region_name ip_isp ip_organization ip_domain ip_netspeed page_url page_title
    page_referrer page_urlscheme page_urlhost page_urlport page_urlpath page_urlquery
    page_urlfragment refr_urlscheme refr_urlhost refr_urlport refr_urlpath refr_urlquery
    refr_urlfragment refr_medium refr_source refr_term mkt_medium mkt_source mkt_term mkt_content
    mkt_campaign contexts se_category se_action se_label se_property se_value unstruct_event
    tr_orderid tr_affiliation tr_total tr_tax tr_shipping tr_city tr_state tr_country ti_orderid
    ti_sku ti_name ti_category ti_price ti_quantity pp_xoffset_min pp_xoffset_max pp_yoffset_min
    pp_yoffset_max useragent br_name br_family br_version br_type br_renderengine br_lang
    br_features_pdf br_features_flash br_features_java br_features_director br_features_quicktime
    br_features_realplayer br_features_windowsmedia br_features_gears br_features_silverlight
    br_cookies br_colordepth br_viewwidth br_viewheight os_name os_family os_manufacturer
    os_timezone dvce_type dvce_ismobile dvce_screenwidth dvce_screenheight doc_charset doc_width
    doc_height tr_currency tr_total_base tr_tax_base tr_shipping_base ti_currency ti_price_base
    base_currency geo_timezone mkt_clickid mkt_network etl_tags dvce_sent_tstamp refr_domain_userid
    refr_device_tstamp derived_contexts domain_sessionid derived_tstamp event_vendor event_name
    event_format event_version event_fingerprint true_tstamp"""
FIELDS = _FIELDS.split()

SOURCES = {
    "timestamp": "derived_tstamp",
    "visitor_id": "domain_userid",
    "type": "event_name",
    "url": "page_url",
    "session_id": "domain_sessionid",
    "id": "event_id",
}

_TIMES = {"derived_tstamp", "collector_tstamp"}
_MARKS = {"domain_userid", "network_userid", "event_vendor", "v_tracker"}
_UNREAD = re.compile(r"(br|doc|dvce|etl|geo|ip|mkt|os|pp|refr|tr|page_url(?!path$|$)\w+)(_|$)")
_ALL = tuple(range(len(FIELDS)))
_COLLECTED = FIELDS.index("collector_tstamp")
_KINDS = "page_view", "page_ping", "struct", "unstruct", "transaction", "transaction_item"
_ENTITIES = "contexts", "unstruct_event", "derived_contexts"
_ECOMMERCE = "com_snowplowanalytics_snowplow_ecommerce"
_ACTION = f"unstruct_event_{_ECOMMERCE}_snowplow_ecommerce_action_1"
_ADD_TO_CART = "unstruct_event_com_snowplowanalytics_snowplow_add_to_cart_1"
_PRODUCTS = f"contexts_{_ECOMMERCE}_product_1"
# The entity of each action that is an order, and its amount.
_ORDERS = {
    "transaction": (f"contexts_{_ECOMMERCE}_transaction_1", "revenue"),
    "refund": (f"contexts_{_ECOMMERCE}_refund_1", "refund_amount"),
}


def is_snowplow(record: Fields) -> bool:
    """A table to which a query has given Trodden's names is none, whatever else it has kept."""
    return _is_snowplow(tuple(record))


@lru_cache(1024)
def _is_snowplow(fields: tuple[str, ...]) -> bool:
    given = set(map(_spelled, fields))
    return bool(given & _TIMES and given & _MARKS) and not given & {"timestamp", "visitor_id"}


@lru_cache(4096)
def _spelled(field: str) -> str:
    """Snowflake writes the names of its columns in capitals, and a report may have spaces."""
    return re.sub(r"\W+", "_", field.strip().lower())


def wanted_fields(header: Sequence[str], paths: Iterable[str]) -> tuple[int, ...]:
    """The places of those that may be read, given the user's `paths`. Most fields never are."""
    chosen = {_spelled(path.partition(".")[0]) for path in paths}
    names = enumerate(map(_spelled, header))
    return tuple(at for at, name in names if name in chosen or not _UNREAD.match(name))


def enriched_record(line: str, places: tuple[int, ...] = _ALL) -> Fields | None:
    """The fields of a line of the enriched stream, or None if it is no such line."""
    cells = line.rstrip("\r\n").split("\t")
    if len(cells) != len(FIELDS) or not cells[_COLLECTED][:1].isdigit():
        return None
    return {FIELDS[at]: cells[at] for at in places}


def is_enriched_row(cells: Sequence[str]) -> bool:
    """Whether a row is an event of the stream, and not merely as wide as one."""
    is_as_wide = len(cells) >= len(FIELDS) and not "".join(cells[len(FIELDS) :]).strip()
    return is_as_wide and cells[FIELDS.index("event")].strip() in _KINDS


def is_enriched_header(line: str) -> bool:
    return list(map(_spelled, line.split("\t"))) == FIELDS


def read_snowplow(record: Fields) -> Fields:
    """A ValueError says that the entities of an event that needs them cannot be read."""
    event = _in_lower_case(record)
    get = event.get
    kind = get("event_name") or get("event")
    columns = {
        "timestamp": get("derived_tstamp") or get("collector_tstamp"),
        "visitor_id": get("domain_userid") or get("user_id") or get("network_userid"),
        "type": kind,
        "item_id": first_given(get("item_id"), get("product_id")),  # which a query may have added
        "sku": get("sku"),
        "url": get("page_url") or get("page_urlpath"),
        "session_id": get("domain_sessionid"),
        "id": get("event_id"),
    }
    if kind in ("event", "struct"):  # its action may be a view of anything on the page
        return columns | {"type": get("se_action") or kind, "url": None}
    if kind == "transaction":  # each of its lines follows, and the total would count them twice
        return columns | {"type": "transaction_total"}
    if kind == "transaction_item":
        return columns | _transaction_item(event)
    if kind in ("snowplow_ecommerce_action", "add_to_cart", "unstruct"):
        return columns | _ecommerce(_entities(event))
    return columns


def snowplow_value(record: Fields, path: str) -> Any:
    """A path may lead into an entity by its warehouse name, as in `contexts_com_acme_book_1.id`."""
    event, (field, dot, rest) = _in_lower_case(record), path.partition(".")
    field = _spelled(field)
    return at_path(_entities(event) if field.startswith(_ENTITIES) else event, field + dot + rest)


def _in_lower_case(record: Fields) -> Fields:
    if "derived_tstamp" in record or "collector_tstamp" in record:
        return record
    return {_spelled(name): it for name, it in record.items()}


def _transaction_item(event: Fields) -> Fields:
    fields = {"order_id": "orderid", "item_name": "name"}
    fields |= {it: it for it in ("sku", "quantity", "price", "currency")}
    return {name: event.get(f"ti_{it}") for name, it in fields.items()} | {"type": "purchase"}


def _ecommerce(entities: Fields) -> Fields:
    if sku := at_path(entities, f"{_ADD_TO_CART}.sku"):
        return {"type": "add_to_cart", "sku": sku}
    if not isinstance(action := at_path(entities, f"{_ACTION}.type"), str):
        return {}
    if action not in _ORDERS:
        return {"type": action, "item_id": at_path(entities, f"{_PRODUCTS}.id")}
    order, amount = _ORDERS[action]
    return {
        "type": action,
        "order_id": at_path(entities, f"{order}.transaction_id"),
        "items": as_json(entities.get(_PRODUCTS)),
        "value": at_path(entities, f"{order}.{amount}"),
        "currency": at_path(entities, f"{order}.currency"),
    }


def _entities(event: Fields) -> Fields:
    """By the names of their columns in a warehouse, where BigQuery's end in a whole version."""
    found: Fields = {}
    for field in _entity_fields(tuple(event)):
        if not (value := _decoded(field, event[field])):
            continue
        if field not in _ENTITIES:
            found[re.sub(r"(_\d+)_\d+_\d+$", r"\1", field)] = value
        elif field == "unstruct_event":
            found |= _described("unstruct_event", [as_object(value).get("data")])
        elif isinstance(listed := as_object(value).get("data"), list):
            found |= _described("contexts", listed)
    return found


@lru_cache(64)
def _entity_fields(fields: tuple[str, ...]) -> list[str]:
    return [it for it in fields if it.startswith(_ENTITIES)]


def _described(prefix: str, entities: Iterable[object]) -> dict[str, list[object]]:
    found: dict[str, list[object]] = {}
    for entity in map(as_object, entities):
        name = _column_name(str(entity.get("schema")))
        found.setdefault(f"{prefix}_{name}", []).append(entity.get("data"))
    return found


@lru_cache(1024)
def _column_name(schema: str) -> str:
    """
    >>> _column_name("iglu:com.acme/bookPage/jsonschema/1-0-2")
    'com_acme_book_page_1'
    """
    named = re.sub(r"^iglu:(.*)/jsonschema(/\d+)-.*", r"\1\2", schema)
    return re.sub(r"\W|(?<=[a-z\d])(?=[A-Z])", "_", named).lower()


def _decoded(field: str, value: object) -> object:
    """A table has an entity as JSON in a cell, which some exports of the stream put in quotes."""
    if value and isinstance(value, str):
        value = value[1:-1].replace('""', '"') if value.startswith('"{""') else value
        try:
            return msgspec.json.decode(value)
        except (msgspec.DecodeError, RecursionError):
            raise ValueError(f"its {field[:100]} is not JSON") from None
    return value
