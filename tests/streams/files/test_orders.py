import json
from decimal import Decimal

import msgspec
import polars as pl
import pytest

from trodden.models.errors import InputError
from trodden.models.orders import Order, OrderLine, money_of
from trodden.streams.agents.intake import MAX_EVENT_BYTES
from trodden.streams.cli.summaries import summarise_log
from trodden.streams.files import spool
from trodden.streams.files.formats.tabular import delimited
from trodden.streams.files.logs.log import scan_log
from trodden.streams.schemas.event_types import event_union
from trodden.streams.schemas.events import View
from trodden.streams.schemas.items import Item
from trodden.streams.schemas.orders import MAX_LINES

HEADER = "timestamp,visitor_id,type,order_id,item_id,quantity,price\n"
ORDERS = HEADER + (
    "1706693400,ann,view,,tent,,99\n"
    "1706693410,ann,cart,,tent,1,99\n"
    "1706693460,ann,purchase,7,tent,1,99.90\n"
    "1706693460,bob,purchase,8,peg,10,0.10\n"
    "1706693461,ann,purchase,7,peg,3,0.10\n"
    "1706779800,ann,refund,7,peg,1,0.10\n"
)
RETAIL = (
    "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country\n"
    "501,85A,LANTERN,6,12/13/2010 8:26,2.55,178,France\n"
    "501,71B,HANGER,2,12/13/2010 8:27,3.39,178,France\n"
    "502,85A,LANTERN,1,12/13/2010 9:00,2.55,,France\n"
    "503,71B,HANGER,1,12/13/2010 9:00,3.39,,France\n"
    "C504,85A,LANTERN,-2,12/14/2010 9:41,2.55,178,France\n"
)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("TRODDEN_VISITOR_KEY", "a key for these tests")

    def read(content, items=(), **options):
        (tmp_path / "orders").write_text(content)
        return scan_log(tmp_path / "orders", items, ["cart"], **options)

    return read


def events_of(log):
    return [event for batch in log.whole().batches() for event in batch]


def told(log):
    """Each order's type, id, items, value and currency."""
    return [
        f"{it.feedback} {it.order.order_id} {'+'.join(it.items)} "
        f"{it.order.value and money_of(it.order.value)} {it.order.currency}".strip()
        for it in events_of(log)
        if it.order
    ]


def priced(*prices, currency=""):
    rows = (f"1706693400;ann;{at};a;{price};{currency}\n" for at, price in enumerate(prices))
    return "time;customer;order_id;sku;price;currency\n" + "".join(rows)


def test_the_rows_of_an_order_become_one_event_at_its_first_time(read):
    log = read(ORDERS)

    view, cart, anns, bobs, refund = events_of(log)
    assert (view.item_id, cart.feedback, cart.items) == ("tent", "cart", ["tent"])
    lines = OrderLine("tent", 999_000, "", 1), OrderLine("peg", 3000, "", 3)
    assert (anns.time, anns.items) == (1706693460_000, ["tent", "peg"])
    assert anns.order == Order("7", lines, 1_002_000)
    assert (bobs.visitor_id, bobs.order.value) == ("bob", 10_000)
    assert (refund.feedback, refund.order) == (
        "refund",
        Order("7", (OrderLine("peg", 1000, "", 1),), 1000),
    )
    assert (log.rows, log.events, len(log.items())) == (6, 5, 2)
    purchases, refunds = log.sales.purchases, log.sales.refunds
    assert (purchases.count, purchases.lines, purchases.money()) == (2, 3, {"": Decimal("101.20")})
    assert (refunds.count, refunds.money()) == (1, {"": Decimal("0.10")})


def test_a_worker_reads_from_the_topic_the_orders_that_evaluate_reads(read):
    log = read(ORDERS + "1706779900,ann,add_to_cart,,peg,,\n")
    sent = msgspec.json.encode(log.whole().records())

    received = msgspec.json.decode(sent, type=list[event_union(View, [])])

    assert [it.to_event() for it in received] == events_of(log)
    assert received[-1].item_id == "peg"


def test_with_no_order_id_a_visitors_purchases_of_one_instant_are_an_order(read):
    rows = "1,ann,buy,a\n1,bob,buy,b\n1,ann,buy,c\n2,ann,buy,d\n"
    assert [it.items for it in events_of(read("ts,user,type,item\n" + rows))] == [
        ["a", "c"],
        ["b"],
        ["d"],
    ]


def test_an_order_column_makes_a_file_of_orders_whose_guests_are_their_own_visitors(read):
    log = read(RETAIL)

    assert told(log) == [
        "purchase 501 85A+71B 22.08",
        "purchase 502 85A 2.55",
        "purchase 503 71B 3.39",
        "refund C504 85A 5.10",
    ]
    assert [it.visitor_id for it in events_of(log)] == ["178", "order:502", "order:503", "178"]
    assert read("order_no,order_date,sku\n1,2024-01-31,a\n2,2024-01-31,a\n").visitors == 2


@pytest.mark.parametrize("column", ["price", "order", "email", "quantity", "order_id"])
def test_a_log_of_views_stays_the_same_beside_a_shops_column(read, column):
    cell = "" if column == "order_id" else "5"
    plain = read("ts,user,item\n1,ann@example.com,a\n").digest()
    assert read(f"ts,user,item,{column}\n1,ann@example.com,a,{cell}\n").digest() == plain


@pytest.mark.parametrize(("width", "lines", "events"), [(1, 2 * MAX_LINES + 1, 3), (900, 200, 3)])
def test_a_long_order_becomes_events_that_a_worker_takes(read, width, lines, events):
    items = [f"{at:0{width}}" for at in range(lines)]
    rows = "".join(f"e1,1,ann,7,{it},2,1.5\n" for it in items)
    log = read("id,ts,user,order_id,item,price,order_total\n" + rows)

    parts = events_of(log)

    assert len({it.id for it in parts}) == len(parts) == events
    assert [item for it in parts for item in it.items] == items
    assert {it.order.order_id for it in parts} == {"7"}
    assert sum(it.order.value for it in parts) == 15_000
    assert max(len(msgspec.json.encode(it)) for it in log.whole().records()) <= MAX_EVENT_BYTES
    assert (log.sales.purchases.count, log.rows) == (1, lines)


@pytest.mark.parametrize(
    ("price", "expected"),
    [
        ("1.234,50 €", "1234.50 EUR"),
        ("$12.00", "12.00 USD"),
        ("$1,234.5 CAD", "1234.50 CAD"),
        ("CHF 1'234.50", "1234.50 CHF"),
        ("1\u202f234,5\xa0zł", "1234.50 PLN"),
        ("₹1,23,456", "123456.00 INR"),
        ("£.99", "0.99 GBP"),
        ("12,- €", "12.00 EUR"),
        ("0.125", "0.125"),
        ("1.2345E+03", "1234.50"),
        ("99999999999.9999", "99999999999.9999"),
        ("1,200円", "1200.00 JPY"),
    ],
)
def test_money_is_exact_in_any_spelling(read, price, expected):
    assert told(read(priced(price))) == [f"purchase 0 a {expected}"]


@pytest.mark.parametrize("price", ["-$5", "$-5", "(5.00 USD)", "5,00- $", "−5 usd"])
def test_a_negative_amount_is_a_refund(read, price):
    assert told(read(priced(price))) == ["refund 0 a 5.00 USD"]


def test_the_files_other_numbers_settle_an_ambiguous_one(read):
    assert told(read(priced("1.234", "2,50")))[0] == "purchase 0 a 1234.00"
    assert told(read(priced("1.234", "2.50")))[0] == "purchase 0 a 1.234"
    with pytest.raises(InputError, match=r"orders.*whether 1\.234 on line 2 is 1234"):
        read(priced("1.234", "2"))
    record = {"ts": 1, "user": "ann", "order_id": 0, "sku": "a", "price": 1.234}
    assert told(read(json.dumps(record))) == ["purchase 0 a 1.234"]


def test_a_symbol_of_several_currencies_is_the_columns_or_the_sites(read):
    assert told(read(priced("$5"), currency="CAD")) == ["purchase 0 a 5.00 CAD"]
    assert told(read(priced("5 kr", currency="nok"), currency="SEK")) == ["purchase 0 a 5.00 NOK"]


@pytest.mark.parametrize(
    ("price", "reason"),
    [
        ("free", "the price 'free' is no number"),
        ("1,2,3", "the price '1,2,3' is no number"),
        ("5 kr", "may be any of SEK, NOK, DKK, ISK. Add a column currency"),
        ("1" + "0" * 12, "`price` must be a number from 0"),
    ],
)
def test_a_bad_line_is_rejected_and_the_rest_of_its_order_kept(read, price, reason):
    log = read(priced("5", price).replace(";1;", ";0;"))

    [rejected] = log.account.rejected()
    assert (rejected.line, told(log), log.rows) == (3, ["purchase 0 a 5.00"], 1)
    assert reason in rejected.reason


def test_two_currencies_are_never_added(read):
    log = read(priced("5 €", "$7", "1 €", "2").replace(";1;", ";0;"), currency="EUR")

    assert told(log)[:2] == ["purchase 0 a 5.00 EUR", "purchase 0 a 7.00 USD"]
    assert log.sales.purchases.money() == {"EUR": 8, "USD": 7}
    with pytest.raises(InputError, match=r"'USD and €' is not one code"):
        read(priced("5 €", currency="USD"))


@pytest.mark.parametrize(
    ("column", "cells", "value"),
    [("line_total", "10 10", "20.00"), ("total", "10 5", "15.00"), ("total", "15 15", "15.00")],
)
def test_a_total_is_its_lines_or_the_whole_orders(read, column, cells, value):
    rows = "".join(f"1,ann,7,{it},3,{cell}\n" for it, cell in zip("ab", cells.split(), strict=True))
    assert told(read(f"ts,user,order_id,sku,qty,{column}\n" + rows)) == [f"purchase 7 a+b {value}"]


def test_an_exchange_is_a_purchase_and_then_a_refund(read):
    rows = "1,ann,purchase,7,a,-1,4\n1,ann,purchase,7,b,1,10\n1,ann,purchase,7,,1,2\n"
    assert told(read(HEADER + rows)) == ["purchase 7 b 12.00", "refund 7 a 4.00"]


def test_a_negative_row_of_a_later_day_is_a_refund_on_that_day(read):
    log = read("ts,user,order_id,sku,qty,price,order_total\n1,ann,7,a,2,4,8\n9,ann,7,a,-1,4,8\n")
    assert told(log) == ["purchase 7 a 8.00", "refund 7 a 4.00"]
    assert [it.time for it in events_of(log)] == [1000, 9000]


def test_each_refund_of_an_order_is_an_event_after_its_purchase(read):
    rows = "9,ann,refund,7,,,\n1,ann,refund,7,a,-1,4\n1,ann,purchase,7,a,2,4\n"
    log = read(HEADER + rows)
    assert told(log) == ["purchase 7 a 8.00", "refund 7 a 4.00", "refund 7  None"]
    assert log.sales.refunds.unpriced == 1


def test_a_variant_is_its_product_and_is_remembered(read):
    [event] = events_of(read(priced("5"), [Item("tent", variants=("a",))]))
    assert event.order.lines == (OrderLine("tent", 50_000, "a"),)


def test_an_order_as_the_api_takes_it_is_read_from_json_lines_and_parquet(read, tmp_path):
    items = [{"item_id": "a|b", "quantity": 2, "price": 0.1}, {"item_id": "c", "price": 0.2}]
    record = {"timestamp": 1, "visitor_id": "ann", "type": "purchase", "order_id": "7"}
    record |= {"currency": "eur", "items": items}
    pl.DataFrame([record]).write_parquet(tmp_path / "orders.parquet")
    faulty = record | {"order_id": "8", "items": [*items, {"item_id": "d", "price": "x"}]}

    log = read("\n".join(map(json.dumps, [record, faulty, faulty | {"items": "[1"}])))

    assert told(log) == told(scan_log(tmp_path / "orders.parquet"))
    assert told(log) == ["purchase 7 a|b+c 0.40 EUR"]
    assert [it.line for it in log.account.rejected()] == [2, 3]


def test_an_order_keeps_its_id_in_a_longer_export_in_another_order(read):
    header, *rows = RETAIL.splitlines(keepends=True)
    rival = "500,71B,HANGER,1,12/13/2010 8:26,3.39,178,France\n"
    ids = {it.order.order_id: it.id for it in events_of(read(RETAIL))}

    longer = events_of(read("".join([header, rival, *reversed(rows)])))

    assert ids.items() < {it.order.order_id: it.id for it in longer}.items()


def test_exports_that_overlap_in_a_folder_double_no_line(tmp_path):
    twice = "1,ann,purchase,7,a,1,4\n" * 2
    (tmp_path / "1.csv").write_text(HEADER + twice)
    (tmp_path / "2.csv").write_text(HEADER + twice + "1,ann,purchase,7,b,1,1\n")
    (tmp_path / "3.csv").write_text("ts,user,item\n2,ann,c\n")

    log = scan_log(tmp_path)

    assert (told(log), log.views) == (["purchase 7 a+b 9.00"], 1)
    assert log.account.passed_over == {"rows that repeat an order": 2}


def test_a_log_read_in_small_pieces_has_the_same_orders(read, monkeypatch):
    views = "".join(f"{at},v{at % 7},view,,a,,\n" for at in range(1, 40))
    rows = (f"{at},v{at % 7},purchase,{at},a,1,2\n,,,{at},b,2,3\n" for at in range(40, 80))
    content = HEADER + views + "".join(rows)
    whole = read(content)
    monkeypatch.setattr(delimited, "_CELLS_AT_ONCE", 7 * 12)
    monkeypatch.setattr(spool, "RUN", 20)

    pieces = read(content)

    assert (pieces.digest(), pieces.sales) == (whole.digest(), whole.sales)
    assert pieces.sales.purchases.money() == {"": 40 * 8}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (RETAIL, "Usable rows 5; the orders' 5 rows became 4 events"),
        (RETAIL, "Items 2 Orders 3, with 4 lines Revenue 28.02 in no named currency Refunds 1"),
        (RETAIL, "In the catalogue 50.0% of bought items"),
        (RETAIL.replace("StockCode", "Ref"), "Warning: no order names an item"),
        (RETAIL.replace("3.39,178", ",178"), "no price, and adds nothing, in 1 of the orders"),
        ("ts,user,item,qty\n1,ann,a,2\n", "Warning: the rows have a quantity, but were read as"),
    ],
)
def test_the_summary_tells_of_the_orders(read, capsys, content, words):
    summarise_log(read(content, [Item("85A")]), 1, 0, None)
    assert words in " ".join(capsys.readouterr().err.split())


def test_a_log_with_orders_still_yields_the_digest_of_the_first_release(read):
    assert read(ORDERS).row_by_row().digest() == "f1fce79d91512a8d824833a9cc24ac72"
    assert read(ORDERS).digest() != read(ORDERS.replace("99.90", "99.95")).digest()
    assert read(ORDERS).digest() == read(ORDERS.replace("99.90", "99.9")).digest()
