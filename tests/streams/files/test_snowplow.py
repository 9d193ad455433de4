import csv
import io
import json
from decimal import Decimal

import polars as pl
import pytest

from trodden.streams.files.formats.records.snowplow import FIELDS
from trodden.streams.files.logs.log import scan_log
from trodden.streams.schemas.items import Item

ITEMS = [Item("bike", url="/products/bike"), Item("bell", variants=("B-2",))]
SHOP = "com.snowplowanalytics.snowplow.ecommerce"


def event(name, own=None, entities=(), **fields):
    return {
        "collector_tstamp": "2024-01-31 09:40:00.000",
        "event": "unstruct" if own else name,
        "event_name": name,
        "user_id": "ann",
        "user_ipaddress": "203.0.113.9",
        "domain_userid": "d1",
        "domain_sessionid": "s1",
        "page_url": "https://shop.example/products/bike",
        "page_title": '26" wheels',
        "own": own,
        "entities": entities,
    } | fields


def action(kind, *products, **order):
    entities = [(f"{SHOP}/product", it) for it in products] + [(f"{SHOP}/{kind}", order)]
    own = f"{SHOP}/snowplow_ecommerce_action", {"type": kind}
    return event("snowplow_ecommerce_action", own, entities)


BOUGHT = {"id": "bike", "price": 300, "quantity": 1}, {"id": "B-2", "price": 4.5, "quantity": 2}
LINE = {"ti_orderid": "8", "ti_price": "10.25", "ti_quantity": "2", "ti_currency": "EUR"}
EVENTS = [
    event("page_view", entities=[("com.acme/bookPage", {"isbn": "978"})]),
    event("page_ping"),
    action("product_view", {"id": "bell"}),
    action("list_view", *BOUGHT),
    action("add_to_cart", {"id": "bell"}),
    event("add_to_cart", ("com.snowplowanalytics.snowplow/add_to_cart", {"sku": "B-2"})),
    action("transaction", *BOUGHT, transaction_id="7", revenue=305, currency="EUR"),
    action("refund", transaction_id="7", refund_amount=9, currency="EUR"),
    event("transaction", tr_orderid="8", tr_total="46", tr_currency="EUR"),
    event("transaction_item", ti_sku="bike", **LINE),
    event("transaction_item", ti_sku="B-2", **LINE),
    event("event", se_category="film", se_action="watch", se_label="bell"),
]
for second, it in enumerate(EVENTS, 10):
    it |= {"event_id": f"e{second}", "derived_tstamp": f"2024-01-31 09:30:{second}.007"}


def atomic(event):
    return {name: it for name, it in event.items() if name in FIELDS}


def enriched(event):
    def described(schema, data):
        return {"schema": f"iglu:{schema}/jsonschema/1-0-2", "data": data}

    own = event["own"] and json.dumps(described("x/unstruct_event", described(*event["own"])))
    contexts = described("x/contexts", [described(*it) for it in event["entities"]])
    return atomic(event) | {"unstruct_event": own or "", "contexts": json.dumps(contexts)}


def loaded(event, version="1"):
    """As a warehouse has it, with a column for each kind of entity."""

    def column(prefix, schema):
        name = schema.replace(".", "_").replace("/", "_").replace("P", "_p")
        return f"{prefix}_{name}_{version}"

    row = atomic(event)
    for schema, data in event["entities"]:
        row.setdefault(column("contexts", schema), []).append(data)
    if event["own"]:
        row[column("unstruct_event", event["own"][0])] = event["own"][1]
    return row


def snowflake():
    rows = [
        {name.upper(): it if isinstance(it, str) else json.dumps(it) for name, it in row.items()}
        for row in map(loaded, EVENTS)
    ]
    return pl.DataFrame(rows).write_csv(null_value="\\N")


def saved(text, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([*line.split("\t"), ""] for line in text.splitlines())
    return out.getvalue()


STREAM = "".join("\t".join(enriched(it).get(name, "") for name in FIELDS) + "\n" for it in EVENTS)
FORMS = {
    "stream": STREAM,
    "with a header": "\t".join(FIELDS) + "\n" + STREAM,
    "saved as CSV": saved(STREAM, delimiter=";"),
    "in quotes": saved(STREAM, delimiter="\t", quoting=csv.QUOTE_ALL),
    "BigQuery": "\n".join(json.dumps(loaded(it, "1_0_2")) for it in EVENTS),
    "Snowflake": snowflake(),
}


@pytest.mark.parametrize("form", FORMS)
def test_views_carts_and_orders_are_read_and_the_rest_passed_over(write, form):
    log = scan_log(write(FORMS[form]), ITEMS, ["cart"])

    rows = log.whole().rows
    assert rows["item_id"].to_list()[:2] == ["bike", "bell"]
    assert rows["carted"].drop_nulls().to_list() == ["bell", "bell"]
    assert rows["time", "visitor_id", "session_id", "id"].row(0) == (
        1706693410007,
        "d1",
        "s1",
        "e10",
    )
    assert (log.events, log.account.passed_over.total(), log.account.reasons()) == (7, 4, {})
    bought, refunded = log.sales.purchases, log.sales.refunds
    assert (bought.count, bought.lines, bought.items) == (2, 4, {"bike", "bell"})
    assert (bought.money(), refunded.money()) == ({"EUR": Decimal(305 + 41)}, {"EUR": Decimal(9)})


@pytest.mark.parametrize("form", ["stream", "Snowflake"])
def test_any_field_or_entity_may_be_chosen(write, form):
    path = write(FORMS[form])
    book = {"item_id": "contexts_com_acme_book_page_1.isbn", "visitor_id": "user_id"}

    assert scan_log(path, chosen=book).whole().rows["visitor_id", "item_id"].row(0) == (
        "ann",
        "978",
    )
    films = scan_log(path, chosen={"item_id": "se_label"}, types={"watch": "view"})
    assert films.whole().rows["item_id"][-1] == "bell"


def test_a_line_that_was_cut_short_is_rejected(write):
    log = scan_log(write(STREAM[30:] + STREAM[:90]), ITEMS)
    assert [it.line for it in log.account.rejected()] == [1, 13]


def test_an_order_whose_entities_are_broken_is_rejected(write):
    path = write(STREAM.replace('"revenue"', "revenue"))
    assert list(scan_log(path, ITEMS).account.rejected()) == [
        (7, "its contexts is not JSON", str(path))
    ]


def test_a_table_that_is_only_as_wide_as_the_stream_is_none(write):
    header = ["ts", "user", "item", *(f"c{it}" for it in range(len(FIELDS) - 3))]
    assert scan_log(write("\t".join(header) + "\n" + "\t".join("1" * len(FIELDS)))).views == 1


def test_a_table_with_trodden_names_is_read_by_them(write):
    log = scan_log(write("timestamp,visitor_id,item_id,derived_tstamp,domain_userid\n1,v,a,2,d"))
    assert log.whole().rows["time", "visitor_id"].rows() == [(1000, "v")]
