import json

import pytest

from trodden.models.errors import InputError
from trodden.streams.files.catalogues.catalog import read_catalog
from trodden.streams.files.formats.access_logs import w3c
from trodden.streams.files.logs.log import scan_log

AGENT = "Mozilla/5.0 (X11) Firefox/120.0"
# Address, method, path, query, status and agent.
REQUESTS = [
    ("203.0.113.9", "GET", "/p/caf%C3%A9", "-", 200, AGENT),
    ("203.0.113.9", "GET", "/site.css", "v=2", 200, AGENT),
    ("203.0.113.9", "POST", "/p/tent", "-", 200, AGENT),
    ("2001:db8::7", "GET", "/item.aspx", "id=42", 304, AGENT),
    ("2001:db8::7", "GET", "/p/gone", "-", 404, AGENT),
    ("198.51.100.3", "GET", "/p/tent", "-", 200, "Mozilla/5.0 (compatible; Googlebot/2.1)"),
]
FIELDS = "date time c-ip cs-method cs-uri-stem cs-uri-query sc-status cs(User-Agent)"


def entries(space, gap=" ", quote=""):
    for second, (*cells, agent) in enumerate(REQUESTS):
        agent = quote + agent.replace(" ", space) + quote
        yield gap.join(["2024-01-31", f"09:30:0{second}", *map(str, cells), agent])


IIS = "\r\n".join(["#Software: IIS", f"#Fields: {FIELDS}", *entries("+"), "\0\0\0"])
CLOUDFRONT = f"#Version: 1.0\n#Fields: {FIELDS} x-edge-location\n" + "".join(
    it.replace("%", "%25") + "\tLHR3\n" for it in entries("%20", "\t")
)
QUOTED = "\n".join([f"#Fields: {FIELDS}", *entries(" ", "  ", '"')])
AS_JSON = "\n".join(
    json.dumps(dict(zip(FIELDS.split(), it.split("\t"), strict=True))) for it in entries(" ", "\t")
)
APACHE = "".join(
    f'{ip} - - [31/Jan/2024:09:30:0{second} +0000] "{method} {path}?{query} HTTP/1.1" {status} 9 '
    f'"-" "{agent}"\n'
    for second, (ip, method, path, query, status, agent) in enumerate(REQUESTS)
)


@pytest.mark.parametrize("text", [IIS, CLOUDFRONT, QUOTED, AS_JSON], ids=range(4))
def test_the_requests_give_the_events_that_they_do_in_apaches_log(write, text):
    pattern = r"(?:/p/|id=)(\w+)"

    log = scan_log(write(text), pattern=pattern)

    assert log.whole().rows["item_id"].to_list() == ["café", "42"]
    assert (log.visitors, log.account.passed_over.total(), log.account.reasons()) == (2, 4, {})
    assert log.digest() == scan_log(write(APACHE), pattern=pattern).digest()


@pytest.mark.parametrize("at_once", [3, 1000])
def test_the_fields_may_change_and_a_broken_line_is_listed_without_its_text(
    write, tmp_path, monkeypatch, at_once
):
    monkeypatch.setattr(w3c, "_AT_ONCE", at_once)
    lines = [
        "the end of a line 203.0.113.9",
        "#Fields: date time c-ip cs-uri-stem",
        "2024-01-31 09:30:00 203.0.113.9 /a",
        "2024-01-31 09:30:01 203.0.113.9",
        "#Fields: cs-uri-stem c-ip X-Forwarded-For time date",
        "/b 10.0.0.1 203.0.113.9,+10.0.0.2 09:30:02 2024-01-31",
        "/c 10.0.0.1 203.0.113.9 noon 2024-01-31",
    ]

    log = scan_log(write("\n".join(lines)))

    assert (log.whole().rows["item_id"].to_list(), log.visitors) == (["/a", "/b"], 1)
    assert [it.line for it in log.account.rejected()] == [1, 4, 7]
    log.account.write_rejected(tmp_path / "bad.csv")
    assert "203.0" not in (tmp_path / "bad.csv").read_text()


def test_a_field_may_be_chosen_as_the_visitor(write):
    text = "#Fields: date time c-ip cs-username cs-uri-stem\n2024-01-31 09:30:00 ::1 ann /a"
    log = scan_log(write(text), chosen={"visitor_id": "cs-username"})
    assert log.whole().rows["visitor_id"].to_list() == ["ann"]


def test_it_is_no_catalogue(write):
    with pytest.raises(InputError, match="it is a W3C access log"):
        read_catalog(write(IIS))
