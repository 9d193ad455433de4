"""The same requests are the same log, whichever server wrote them and whatever stood before it."""

import json

import polars as pl
import pytest

from tests.streams.files.test_access import BROWSER, entry
from trodden.streams.files.logs.log import scan_log

PROXY, TIME = "10.0.0.1", "2024-01-31T09:30:00Z"
REQUESTS = [
    ("203.0.113.9", "GET", "/a?x=1", 200, BROWSER),
    ("203.0.113.9", "GET", "/b", 304, BROWSER),
    ("203.0.113.9", "GET", "/a", 200, "Safari"),
    ("198.51.100.7", "GET", "/a", 200, BROWSER),
    ("2001:db8::1", "GET", "/c", 200, BROWSER),
    ("203.0.113.9", "GET", "/app.js", 200, BROWSER),
    ("203.0.113.9", "GET", "/gone", 404, BROWSER),
    ("203.0.113.9", "POST", "/cart", 200, BROWSER),
    ("192.0.2.1", "GET", "/a", 200, "Googlebot/2.1"),
    ("192.0.2.1", "GET", "/a", 200, ""),
    ("10.0.0.9", "GET", "/", 200, "ELB-HealthChecker/2.0"),
]


def with_port(address):
    return f"[{address}]:51234" if ":" in address else f"{address}:51234"


def nginx(ip, method, target, status, agent):
    return {
        "time_local": "31/Jan/2024:10:30:00 +0100",
        "remote_addr": ip,
        "remote_user": "",
        "request": f"{method} {target} HTTP/1.1",
        "status": str(status),
        "http_user_agent": agent,
    }


def nginx_behind_a_proxy(ip, method, target, status, agent):
    return {
        "@timestamp": TIME,
        "remote_addr": PROXY,
        "user": "-",
        "http_x_forwarded_for": f"{ip}, 10.0.0.2",
        "request_method": method,
        "request_uri": target,
        "status": status,
        "user_agent": agent or "-",
    }


def caddy(ip, method, target, status, agent):
    headers = {"X-Forwarded-For": [ip]} | ({"User-Agent": [agent]} if agent else {})
    request = {"remote_ip": PROXY, "method": method, "uri": target, "headers": headers}
    return {"ts": 1706693400.0, "request": request, "user_id": "", "status": status}


def traefik(ip, method, target, status, agent):
    return {
        "ClientAddr": with_port(ip),
        "DownstreamStatus": status,
        "RequestMethod": method,
        "RequestPath": target,
        "StartUTC": TIME,
        "request_User-Agent": agent,
        "time": "2024-01-31T09:30:02Z",
    }


def cloudflare(ip, method, target, status, agent):
    return {
        "ClientIP": ip,
        "ClientRequestMethod": method,
        "ClientRequestURI": target,
        "ClientRequestUserAgent": agent,
        "EdgeResponseStatus": status,
        "EdgeStartTimestamp": 1706693400 * 10**9,
    }


def google_cloud(ip, method, target, status, agent):
    request = {"requestMethod": method, "requestUrl": f"https://shop.example{target}"}
    request |= {"status": status, "userAgent": agent, "remoteIp": ip}
    return {"timestamp": TIME, "httpRequest": request}


def elastic(ip, method, target, status, agent):
    return {
        "@timestamp": TIME,
        "event": {"original": entry(target, ip)},
        "source": {"ip": ip},
        "url": {"original": target},
        "http": {"request": {"method": method}, "response": {"status_code": status}},
        "user_agent": {"original": agent},
    }


def address_as_an_id(ip, method, target, status, agent):
    fields = {"time": TIME, "client_id": with_port(ip), "path": target}
    return fields | {"method": method, "status": status, "agent": agent}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("TRODDEN_VISITOR_KEY", "a key for these tests")

    def read(lines, **chosen):
        texts = (it if isinstance(it, str) else json.dumps(it) for it in lines)
        (tmp_path / "log").write_text("\n".join(texts))
        return scan_log(tmp_path / "log", chosen=chosen)

    return read


def lines(first="{ip}", last=""):
    for ip, method, target, status, agent in REQUESTS:
        hosts, more = (it.format(ip=ip, port=with_port(ip)) for it in (first, last))
        yield entry(target, hosts, status, agent, method, more)


def facts(log):
    return log.digest(), log.account.passed_over, log.account.reasons()


def test_a_visitor_keeps_the_id_that_earlier_replays_gave(read):
    log = read(lines())

    assert (log.events, log.visitors, log.account.passed_over.total()) == (5, 4, 6)
    assert log.digest() == "7b7686239f55e485e2e19d5027f76885"


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("{ip} 10.0.0.1", ""),
        ("{ip} 192.0.2.200", ""),
        ("{ip}, 192.0.2.200, 10.0.0.2 10.0.0.1", ""),
        ("{ip},10.0.0.2", ""),
        ('"{ip}, 10.0.0.2" 10.0.0.1', ""),
        ("unknown, 192.168.1.5,{ip} 10.0.0.1", ""),
        ("{port} 10.0.0.1", ""),
        ("shop.example:443 {ip} 10.0.0.1", ""),
        ("10.0.0.1 {ip}", ""),
        ("192.0.2.200:443 {ip}", ""),
        ("- {ip}", ""),
        ("Jan 31 10:30:00 web1 nginx: {ip}", ""),
        ("{ip}", " 10.0.0.1 1500"),
        ("{ip}", ' "10.0.0.1"'),
        ("{ip}", ' "192.0.2.200:8080"'),
        ("{ip}", ' "-"'),
        ("192.0.2.200", ' "unknown, {ip}, 10.0.0.2"'),
        ("10.0.0.1", " {ip}, 10.0.0.2"),
        ("10.0.0.1", ' "{port}"'),
        ("10.0.0.1", ' rt=0.012 upstream=10.0.0.7:80 xff="{ip}"'),
    ],
)
def test_the_client_is_found_wherever_the_line_has_it(read, first, last):
    assert facts(read(lines(first, last))) == facts(read(lines()))


def test_clients_in_a_private_network_or_with_host_names_stay_apart(read):
    for first, last in ("10.1.1.{} 10.0.0.1", ""), (PROXY, ' "10.1.1.{}"'), ("pc{}.example", ""):
        written = [entry("/a", first.format(it), more=last.format(it)) for it in range(3)]
        assert read(written).visitors == 3


def test_the_common_format_may_end_in_the_client(read):
    common = entry("/a", PROXY).partition(' "-"')[0]
    assert read([f'{common} "203.0.113.9"', f"{common} 203.0.113.8"]).visitors == 2


def test_requests_with_no_address_are_not_one_visitor(read):
    log = read([entry("/a"), entry("/a", "-")])
    assert (log.events, log.account.reasons()) == (1, {"it has no visitor_id": 1})


@pytest.mark.parametrize(
    "server",
    [
        nginx,
        nginx_behind_a_proxy,
        caddy,
        traefik,
        cloudflare,
        google_cloud,
        elastic,
        address_as_an_id,
    ],
)
def test_json_is_filtered_and_hashed_as_text_is(read, server):
    assert facts(read(server(*it) for it in REQUESTS)) == facts(read(lines()))


def test_so_are_tables_and_a_column_of_addresses_that_is_chosen(read, tmp_path):
    records, expected = [nginx(*it) for it in REQUESTS], facts(read(lines()))
    pl.DataFrame([google_cloud(*it) for it in REQUESTS]).write_parquet(tmp_path / "log.parquet")

    assert facts(read([pl.DataFrame(records).write_csv()])) == expected
    assert facts(read(records, visitor_id="remote_addr")) == expected
    assert facts(scan_log(tmp_path / "log.parquet")) == expected


def test_a_server_that_logs_no_agent_keeps_its_visitors(read):
    records = [traefik(*it) for it in REQUESTS[:5]]
    for record in records:
        del record["request_User-Agent"]
    assert read(records).visitors == 3


def test_a_cookie_in_an_access_log_stays_the_visitor(read):
    log = read(nginx(*it) | {"cookie_id": "c1"} for it in REQUESTS)
    assert log.whole().rows["visitor_id"].to_list() == ["c1"] * 5


def test_an_event_is_no_request_for_having_a_status(read):
    orders = read(["ts,user,item,status,Status,method,ip", "1,v,a,404,paid,POST,203.0.113.9"])
    pages = read(["ts,user,url,status,user_agent", "1,v,/guide.pdf,active,node"])
    assert (orders.item_ids.to_list(), pages.item_ids.to_list()) == (["a"], ["/guide.pdf"])
