import json

import polars as pl
import pytest

from trodden.streams.files.logs.log import scan_log
from trodden.streams.schemas.items import Item

FEEDBACK_TYPES = "cart", "purchase"
ITEMS = [Item("bike", url="/products/bike", variants=("B-1",))]
PAGE = "https://shop.example/products/bike?utm=1"


def ga4(name, *item_ids):
    return {
        "event_timestamp": "1706693400007000",
        "event_name": name,
        "event_params": [
            {"key": "page_location", "value": {"string_value": PAGE}},
            {"key": "ga_session_id", "value": {"int_value": "17"}},
        ],
        "user_id": "ann",
        "user_pseudo_id": "1.20",
        "items": [{"item_id": it} for it in item_ids],
    }


def segment(kind, event=None, **properties):
    call = {"type": kind, "anonymousId": "1.20", "userId": "ann", "properties": properties}
    return call | {
        "event": event,
        "messageId": f"{kind} {event}",
        "timestamp": "2024-01-31T09:30:00.007Z",
    }


GA4 = [ga4("page_view"), ga4("view_item", "9"), ga4("add_to_cart", "9"), ga4("purchase", "9", "8")]
GA4 += [ga4("scroll"), ga4("click")]
SEGMENT = [
    segment("page", url=PAGE),
    segment("track", "Product Viewed", product_id=9, sku="B-1"),
    segment("track", "Product Added", product_id=9),
    segment("track", "Order Completed", products=[{"product_id": 9}]),
    segment("identify"),
    segment("track", "Leave"),
]


def written(tmp_path, records):
    (tmp_path / "export").write_text("\n".join(map(json.dumps, records)))
    return tmp_path / "export"


def actions(log):
    return [it.item_id or it.feedback or it.search.kind for it in log.whole().events(0, 9)]


@pytest.mark.parametrize(("records", "cart"), [(GA4, "add_to_cart"), (SEGMENT, "cart")])
def test_views_carts_and_purchases_are_read_and_the_rest_passed_over(tmp_path, records, cart):
    path = written(tmp_path, records)

    log = scan_log(path, ITEMS, FEEDBACK_TYPES)

    assert actions(log) == ["bike", "bike", cart, "purchase"]
    assert set(log.whole().rows["visitor_id", "time"].rows()) == {("1.20", 1706693400007)}
    assert (log.account.passed_over.total(), log.account.reasons().total()) == (2, 0)
    assert actions(scan_log(path, feedback_types=FEEDBACK_TYPES)) == ["9", cart, "purchase"]
    by_user = scan_log(path, chosen={"visitor_id": "user_id" if records is GA4 else "userId"})
    assert set(by_user.whole().rows["visitor_id"]) == {"ann"}


def test_a_site_with_only_pages_has_their_paths_as_items(tmp_path):
    assert actions(scan_log(written(tmp_path, SEGMENT[:1]))) == ["/products/bike"]


def test_ga4_as_parquet_is_the_same_log(tmp_path):
    path = written(tmp_path, GA4)
    pl.read_ndjson(path).cast({"event_timestamp": pl.Int64}).write_parquet(tmp_path / "ga4.parquet")

    log = scan_log(tmp_path / "ga4.parquet", ITEMS, FEEDBACK_TYPES)

    assert log.digest() == scan_log(path, ITEMS, FEEDBACK_TYPES).digest()
    assert set(log.whole().rows["session_id"]) == {"17"}
