import json

import pytest

from tests.streams.files.test_trackers import ga4
from trodden.streams.files.logs.log import scan_log
from trodden.streams.schemas.items import Item


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("TRODDEN_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("TRODDEN_VISITOR_KEY", raising=False)

    def read(*lines, items=(), **chosen):
        (tmp_path / "log").write_text("\n".join(lines))
        return scan_log(tmp_path / "log", items, chosen=chosen)

    return read


def visitors(log):
    return log.whole().rows["visitor_id"].to_list()


@pytest.mark.parametrize(
    "nobody", ["", "NA", "<NA>", "NULL", "-", "-1", "Guest", "anonymous", "UNKNOWN", "(none)"]
)
def test_each_session_of_nobody_is_a_visitor(read, nobody):
    rows = [f"1,{nobody},55,a", f"2,{nobody},56,a", "3,55,57,a", f"4,{nobody},{nobody},a"]
    log = read("ts,user_id,session_id,item_id", *rows)

    assert visitors(log) == ["session:55", "session:56", "55"]
    assert log.account.reasons() == {"it has no visitor_id": 1}


def test_real_ids_are_kept_as_they_are(read, tmp_path):
    ids = ["0", "Na", "Nan", "guest-7", "GA1.2.123.456", "1.20", "shop-1::42", "12:30:45"]

    assert visitors(read("ts,user,session,item", *(f"1,{it},s,a" for it in ids))) == ids
    assert not (tmp_path / "home").exists()  # no key was needed


def test_zero_is_nobody_where_it_cannot_be_one_person(read):
    rows = [f"{it},{it % 4 // 3 * it},{it},a" for it in range(100)]
    assert read("ts,customer_id,session,item", *rows).visitors == 100


def test_an_item_may_be_named_like_nobody_and_in_a_catalogue_like_nothing(read):
    lines = "ts,user,item", "1,v,guest", "2,v,NA", "3,v,NaN"

    assert read(*lines).item_ids.to_list() == ["guest"]
    assert sorted(read(*lines, items=[Item("NA")]).item_ids) == ["NA", "guest"]
    assert read("ts,user,url", "1,v,/a", "2,v,NULL").item_ids.to_list() == ["/a"]


def test_the_session_id_of_ga4_tells_nobody_apart(read):
    unknown = ga4("page_view") | {"user_id": None, "user_pseudo_id": None}
    assert visitors(read(json.dumps(ga4("page_view")), json.dumps(unknown))) == ["1.20"]


@pytest.mark.parametrize(
    "spelling",
    ["203.0.113.{}", "[2001:db8::{}]:80", "203.0.113.{}.1706693400", "ip_203.0.113.{}|Firefox"],
)
@pytest.mark.parametrize("column", ["visitor_id", "ip", "session_id"])
def test_no_address_in_a_table_is_kept_or_listed(read, tmp_path, column, spelling):
    one, other = spelling.format(1), spelling.format(2)
    rows = [f"1,{one},a,", f"2,{one},b,", f"3,{other},a,", f"never,{one},a,", f"4,{one},a,wish"]
    log = read(f"ts,{column},item,type", *rows)
    log.account.write_rejected(tmp_path / "rejected.csv")

    written = log.whole().rows.write_csv() + (tmp_path / "rejected.csv").read_text()
    assert (log.events, log.visitors, log.account.reasons().total()) == (3, 2, 2)
    assert "203.0" not in written
    assert "db8:" not in written


def test_nor_is_an_address_that_stands_for_a_session(read):
    log = read("ts,user,session,item", "1,v,203.0.113.1,a", "2,NA,203.0.113.2,a")
    assert (visitors(log)[0], log.visitors) == ("v", 2)
    assert "203.0" not in log.whole().rows.write_csv()
