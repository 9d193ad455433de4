import pytest

from trodden.models.errors import InputError
from trodden.streams.files.catalogues.catalog import read_catalog
from trodden.streams.files.logs.log import scan_log
from trodden.streams.schemas.items import Item

BROWSER = "Mozilla/5.0 (X11; Linux x86_64) Firefox/122.0"


def entry(target, address="203.0.113.9", status=200, agent=BROWSER, method="GET", more=""):
    request = f'"{method} {target} HTTP/1.1" {status} 512'
    return f'{address} - - [31/Jan/2024:10:30:00 +0100] {request} "-" "{agent}"{more}'


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setenv("TRODDEN_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("TRODDEN_VISITOR_KEY", raising=False)

    def write(*lines):
        (tmp_path / "access.log").write_text("\n".join(lines))
        return tmp_path / "access.log"

    return write


def test_only_the_pages_that_people_saw_are_views(write):
    log = scan_log(
        write(
            entry("/caf%C3%A9/?utm=1"),
            "shop.example:443 " + entry("/b", status=304),
            entry("/c").partition(' "-"')[0],
            entry("/d", agent="Mozilla/5.0 (Linux; Android 9; CUBOT X19)"),
            entry("/app.js?v=2"),
            entry("/gone", status=404),
            entry("/cart", method="POST"),
            entry("/a", agent="Mozilla/5.0 (compatible; Googlebot/2.1)"),
            entry("/a", agent="-"),
        )
    )

    assert log.whole().rows["item_id"].to_list() == ["/café", "/b", "/c", "/d"]
    assert log.span == [1706693400000] * 2
    assert log.account.passed_over == {
        "assets": 1,
        "errors and redirects": 1,
        "requests other than GET": 1,
        "requests by crawlers": 2,
    }


def test_a_visitor_is_an_address_and_an_agent_under_a_key_that_is_kept(write, monkeypatch):
    proxied = entry("/a", address="10.0.0.1", more=' "203.0.113.9, 10.0.0.2"')
    path = write(entry("/a"), proxied, entry("/a", address="2001:db8::1"), entry("/a", agent="X"))

    visitors = scan_log(path).whole().rows["visitor_id"].to_list()

    assert visitors[0] == visitors[1]
    assert len(set(visitors)) == 3
    assert scan_log(path).whole().rows["visitor_id"].to_list() == visitors
    assert (path.parent / "home" / "visitor.key").stat().st_mode & 0o077 == 0
    monkeypatch.setenv("TRODDEN_VISITOR_KEY", "another secret altogether")
    assert set(scan_log(path).whole().rows["visitor_id"]).isdisjoint(visitors)
    monkeypatch.setenv("TRODDEN_VISITOR_KEY", "short")
    with pytest.raises(InputError, match="16 characters"):
        scan_log(path).whole()


def test_no_address_is_written_anywhere(write, tmp_path):
    undated = entry("/a?from=203.0.113.9").replace("Jan", "Foo")
    log = scan_log(write(entry("/a"), entry("/a")[:60], undated))
    log.account.write_rejected(tmp_path / "rejected.csv")

    assert [it.line for it in log.account.rejected()] == [2, 3]
    assert "203.0" not in (tmp_path / "rejected.csv").read_text() + log.whole().rows.write_csv()
    with pytest.raises(InputError, match="it is an access log"):
        read_catalog(write(entry("/a")))
    with pytest.raises(InputError) as refusal:
        scan_log(write("203.0.113.9,fe80::1,GET,/a"))
    assert "203.0" not in str(refusal.value)
    assert "fe80" not in str(refusal.value)


def test_the_catalogue_says_which_pages_are_items(write):
    items = [
        Item("a", url="https://shop.example/bikes/red.html?utm=feed"),
        Item("b", url="/show?id=2"),
        Item("c", url="/show?id=3"),
        Item("2", variants=("two",)),
    ]
    targets = "/bikes/red.html", "/show?id=3", "/en/collections/x/products/two?v=1"
    log = scan_log(write(*map(entry, [*targets, "/show", "/blog/page/2", "/"])), items)

    assert log.whole().rows["item_id"].to_list() == ["a", "c", "2"]
    assert log.account.passed_over.total() == 3


def test_a_pattern_finds_the_item_in_a_url(write):
    path = write(entry("/show?id=007&x=1"), entry("/about"))

    assert scan_log(path, pattern=r"id=(\d+)").item_ids.to_list() == ["007"]
    with pytest.raises(InputError, match=r"no usable row.*2 pages that are no item"):
        scan_log(path, pattern="/p/(.+)")
    with pytest.raises(InputError, match="no regular expression"):
        scan_log(path, pattern="(")


@pytest.mark.parametrize(("column", "warnings"), [("url", 0), ("item_id", 1)])
def test_a_pattern_that_has_no_url_to_read_draws_a_warning(tmp_path, column, warnings):
    (path := tmp_path / "log.csv").write_text(f"timestamp,visitor_id,{column}\n1700000000,v,/p/a\n")
    found = scan_log(path, pattern="/p/(.+)").account.warnings
    assert sum("--pattern is not used" in it for it in found) == warnings
