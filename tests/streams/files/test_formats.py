import bz2
import gzip
import json
import lzma
import zipfile
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from backports import zstd
from hypothesis import given
from hypothesis import strategies as st

from trodden.models.errors import InputError
from trodden.streams.files.columns import ColumnNames
from trodden.streams.files.logs.log import scan_log
from trodden.streams.files.table import read_table
from trodden.streams.schemas.items import Item

HEADER, FIRST, SECOND = "timestamp,visitor_id,item_id\n", "1706693400,v,007\n", "1706693420,v,7\n"
CLEAN = (HEADER + FIRST + SECOND).encode()
VIEWS = [(1706693400000, "v", "007"), (1706693420000, "v", "7")]


def views(path, *items, **options):
    return scan_log(path, items, **options).whole().rows["time", "visitor_id", "item_id"].rows()


@pytest.mark.parametrize(
    ("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", zstd)]
)
def test_a_compressed_file_is_read_to_its_end_or_refused(write, suffix, codec):
    packed = codec.compress(CLEAN[:40]) + codec.compress(CLEAN[40:])
    assert views(write(packed, f"e.csv.{suffix}")) == VIEWS
    with pytest.raises(InputError, match="Cannot read"):
        views(write(packed[:-9], f"e.csv.{suffix}"))


def test_every_file_of_a_zip_archive_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "e.zip", "w") as archive:
        archive.writestr("logs/a.csv", HEADER + SECOND)
        archive.writestr("logs/b.csv.gz", gzip.compress((HEADER + FIRST).encode()))
        archive.writestr("__MACOSX/a.csv", b"\xff")
    assert views(tmp_path / "e.zip") == VIEWS


def test_a_folder_may_mix_formats_and_a_rejected_row_names_its_file(tmp_path, write):
    write(HEADER + SECOND, "a.csv")
    later = write('{"ts": 1706693400, "user_id": "v", "sku": "007"}\n{"ts": 1}', "day=2/b.jsonl")
    write("", "empty.log")
    write(b"\xff", ".DS_Store")

    assert views(tmp_path) == VIEWS
    assert list(scan_log(tmp_path).account.rejected()) == [(2, "it has no visitor_id", str(later))]


def test_parquet_keeps_the_meaning_of_its_types(tmp_path, write):
    times = [datetime(2024, 1, 31, 10, 30, it, tzinfo=ZoneInfo("Europe/Paris")) for it in (0, 20)]
    rows = pl.DataFrame(
        {"ts": times, "customer": [5.0, 5.0], "sku": ["007", "7"], "more": [[1], []]}
    )
    rows.write_parquet(tmp_path / "part[0]")

    expected = [(time, "5", item) for time, _, item in VIEWS]
    assert views(tmp_path / "part[0]") == expected
    assert views(write(gzip.compress((tmp_path / "part[0]").read_bytes()), "e.gz")) == expected
    with pytest.raises(InputError, match="Cannot read"):
        views(write((tmp_path / "part[0]").read_bytes()[:-20]))


@pytest.mark.parametrize(
    "header", ["ts,user_id,product_id", "Event Time;Customer;SKU", "created_at,sessionId,item"]
)
def test_the_usual_names_are_recognised(write, header):
    rows = (FIRST + SECOND).replace(",", ";" if ";" in header else ",")
    assert views(write(f"{header}\n{rows}")) == VIEWS


def test_a_date_and_a_time_may_have_a_column_each(write):
    assert views(write("Date,Time,User,Item\n2024-01-31,9:30:00,v,007\n")) == VIEWS[:1]


def test_two_equally_likely_columns_need_a_choice(write):
    path = write("ts,user_id,customer_id,Ref,item_id\n1706693400,u,v,007,x\n")

    with pytest.raises(InputError, match=r"'user_id' or 'customer_id'.*--column"):
        views(path)
    assert views(path, chosen={"visitor_id": "Customer ID", "item_id": "ref"}) == VIEWS[:1]
    with pytest.raises(InputError, match="no column nobody among ts, user_id"):
        views(path, chosen={"visitor_id": "nobody"})
    with pytest.raises(InputError, match="cannot set 'who'"):
        views(path, chosen={"who": "user_id"})


def test_a_chosen_column_may_be_nested(write):
    path = write(json.dumps({"ts": 1706693400, "who": {"id": "v"}, "sku": "007"}))
    assert views(path, chosen={"visitor_id": "who.id"}) == VIEWS[:1]
    with pytest.raises(InputError, match=r"no column what\.id"):
        views(path, chosen={"visitor_id": "who.id", "item_id": "what.id"})


@pytest.mark.parametrize("form", ["ndjson", "parquet"])
@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("name", ["visitor_id", "session_id", "item_id"])
def test_an_object_is_not_taken_for_an_id(tmp_path, form, listed, name):
    record = {"ts": 1706693400, "visitor_id": "v", "session_id": "s", "item_id": "007"}
    value = {"id": record[name], "pages": 2}
    rows = pl.DataFrame([record | {name: [value] if listed else value}])
    getattr(rows, f"write_{form}")(path := tmp_path / f"log.{form}")

    with pytest.raises(InputError, match=f"its {name} is an object.*--column {name}="):
        views(path)
    assert views(path, chosen={name: f"{name}.id"}) == VIEWS[:1]


def test_the_usual_event_types_are_recognised(write):
    kinds = "Page View", "addtocart", "transaction", "cart"
    path = write("ts,user,item,event\n" + "".join(f"1,v,a,{kind}\n" for kind in kinds))

    view, added, bought, cart = (
        scan_log(path, feedback_types=["cart", "purchase"]).whole().events(0, 4)
    )

    assert (view.item_id, added.search.kind) == ("a", "add_to_cart")
    assert (bought.feedback, cart.feedback) == ("purchase", "cart")


def test_a_variant_is_its_product_unless_several_share_it(write):
    items = Item("a", variants=("007", "both", "b")), Item("b", variants=("both",))
    path = write(HEADER + "".join(f"1,v,{name}\n" for name in ("007", "7", "both", "b")))

    assert [item for *_, item in views(path, *items)] == ["a", "7", "both", "b"]
    assert scan_log(path, items).catalogued == 2


def test_ids_that_an_export_lost_do_not_make_strangers_one_visitor(write):
    rows = ["1,NULL,a", r"1,\N,a", "1,1.23457E+11,a", "1,v,2.14821E+08", "1,v,1E5"]
    log = scan_log(write(HEADER + "\n".join(rows)))

    assert log.item_ids.to_list() == ["1E5"]
    assert sorted(log.account.reasons().values()) == [1, 1, 2]
    assert "rounded by a spreadsheet" in list(log.account.rejected())[-1].reason


_CELL = st.sampled_from(
    ["", " ", "a b", "#é", '""', '"x,y"', '"a"",""b"', '""""', '" z"', "\0", "\\", "'"]
)


@given(st.lists(st.tuples(_CELL, _CELL), max_size=4), st.sampled_from(["\n", "\r\n"]))
def test_rows_read_alike_whether_or_not_an_irregular_line_follows(write, rows, end):
    text, columns = end.join(["a,b", *map(",".join, rows), "last,"]), ColumnNames(("a", "b"), ())

    quickly = read_table(write(text), columns).rows

    assert quickly.equals(read_table(write(text + end * 2), columns).rows)


@pytest.mark.parametrize("chosen", [{}, {"timestamp": "timeframe", "day": "eventdate"}])
def test_a_timeframe_is_milliseconds_into_its_date(write, chosen):
    rows = "".join(f"v;{it};{it};2024-01-31\n" for it in (90000, 0, 40000))
    path = write("user;item;timeframe;eventdate\n" + rows)

    midnight = 1706659200000
    assert views(path, chosen=chosen) == [(midnight + it, "v", str(it)) for it in (0, 40000, 90000)]


def test_a_timeframe_may_have_separators_but_needs_its_date(write):
    rows = [f"v;007;{it};2024-01-31" for it in ("34,200,000", "34.200.000", "34200000.0")]
    assert views(write("\n".join(["user;item;timeframe;date", *rows]))) == VIEWS[:1] * 3
    with pytest.raises(InputError, match="it has no day"):
        views(write("user;item;timeframe\nv;007;5000\n"))


def test_another_number_beside_a_date_must_show_its_unit(write):
    for time in 34_200_000, 1706693400:
        assert views(write(f"date,time,user,item\n2024-01-31,{time},v,007\n")) == VIEWS[:1]
    with pytest.raises(InputError, match="cannot tell the unit of times such as 93000"):
        views(write("date,time,user,item\n2024-01-31,93000,v,007\n"))
