"""The guide to integrating, followed as it is written, and then the script in Chromium."""

import os
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.streams.running import client, environment, eventually, settled, values
from tests.streams.web.host import OWN_CONTENT, Host, go_back, storage, unavailable, visit
from trodden.streams.config.secrets import ApiKeys
from trodden.streams.local.children import Child, Children
from trodden.streams.local.home import is_occupied
from trodden.streams.local.ports import free_ports, is_open
from trodden.streams.store.kafka.topics import Topic

GUIDE = (Path(__file__).parents[3] / "docs/guides/integrating.md").read_text()
MARKUP = "<img src=x onerror=alert(1)>Bell"
PRODUCTS = f"""\
Handle,Title,Type,Variant SKU,Variant Price
bike,Bike,Bikes,B-1,400
bell,{MARKUP},Parts,P-1,9
pump,Pump,Parts,P-2,20
lock,Lock,Parts,P-3,30
tent,Tent,Camping,C-1,90
"""
REQUEST = (
    '192.0.2.{} - - [31/Jan/2024:09:30:0{} +0000] "GET /products/{} HTTP/1.1" 200 1 "-" "Firefox"'
)


class Shop:
    def __init__(self, folder, children, site):
        self.api, self.pages = free_ports([0, 0])
        self.folder, self.site = folder, site
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        settings = site.environment() | {"TRODDEN_HOME": str(folder / "home"), "PATH": path}
        variables = environment(**settings, TRODDEN_ADMIN_KEY="")
        ported = GUIDE.replace("8000", str(self.api)).replace("3000", str(self.pages))
        up, replay, keys, self._page, serve = re.findall(r"(?s)```\w+\n(.*?)\n```", ported)

        def run(command):
            done = subprocess.run(
                command, shell=True, cwd=folder, env=variables, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
            return done.stdout

        (folder / "products.csv").write_text(PRODUCTS)
        visits = (REQUEST.format(n, *it) for n in range(20) for it in enumerate(["bike", "bell"]))
        (folder / "access.log").write_text("\n".join(visits))
        for command in f"{up} --port {self.api}", serve:
            children.start(Child(command, ["env", *command.split()], variables, folder))
        eventually(lambda: is_occupied(folder / "home"))  # a command waits only 2 s for that
        run(replay)
        self.keys = ApiKeys(run(keys).split()[-1])
        eventually(lambda: is_open(self.pages) and is_open(self.api))

    def page(self, path, handle, more=""):
        """Write the guide's page, and return its address."""
        page = self._page.replace("PUBLISHABLE_KEY", self.keys.publishable)
        file = self.folder / path / "index.html"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page.replace('"HANDLE"', f'"{handle}" {more}'))
        return f"http://localhost:{self.pages}/{path}/"

    def events(self):
        settled(self.site)
        return sorted(values(self.site, Topic.EVENTS), key=lambda it: it["timestamp"])


@pytest.fixture(scope="module")
def shop(tmp_path_factory, site):
    with closing(Children()) as children:
        yield Shop(tmp_path_factory.mktemp("shop"), children, site)


@pytest.fixture
def host(shop):
    with client(shop.api, key="") as api, closing(Host(api, shop.keys)) as host:
        yield host


def reported(page, kind):
    return page.expect_response(lambda it: f'"type":"{kind}"' in (it.request.post_data or ""))


def test_the_page_shows_what_the_log_taught_and_reports_what_is_seen_and_clicked(shop, page):
    shop.page("products/bell", "bell")
    with reported(page, "impression"):
        page.goto(shop.page("products/bike", "B-1"))

    expect(page.locator(".trodden-item")).to_have_count(3)
    expect(page.locator("img")).to_have_count(0)
    with reported(page, "impression"):
        page.get_by_text(MARKUP).click()

    first, seen, second, _ = shop.events()
    assert (first["item_id"], second["item_id"]) == ("bike", "bell")
    assert first["id"] == seen["slate_id"] == second["slate_id"]
    assert re.fullmatch("anon-[0-9a-f]{32}", first["visitor_id"])
    assert first["visitor_id"] == second["visitor_id"]


def test_clicks_count_from_the_home_page_and_in_other_tabs_and_back_does_not(shop, page):
    for handle in "bike", "bell", "pump", "lock", "tent":
        shop.page(f"products/{handle}", handle)
    before = settled(shop.site).clicks
    with reported(page, "impression"):
        page.goto(shop.page("home", ""))

    links = page.locator(".trodden-link")
    for at in 0, 1:  # both are clicked before either has opened
        links.nth(at).dispatch_event("auxclick")
    for at in 0, 1:
        visit(page.context.new_page(), links.nth(at).evaluate("it => it.href"))
    with reported(page, "impression"):
        links.nth(2).click()
    with reported(page, "impression"):
        links.first.click()
    with reported(page, "impression"):
        page.go_back()

    assert settled(shop.site).clicks - before == 4


def test_a_login_merges_the_history_and_a_purchase_is_tracked(shop, page):
    with reported(page, "impression"):
        page.goto(shop.page("products/pump", "pump"))
    settled(shop.site)
    user = f'data-user="ada" data-token="{shop.keys.token_for("ada")}"'
    with reported(page, "impression"):
        page.goto(shop.page("account", "lock", user))
    page.evaluate("trodden.track('purchase', 'P-3')")

    settled(shop.site)
    with client(shop.api, shop.keys.secret) as web:
        ada = web.get("/v1/visitors/ada").json()["states"][0]
    assert (ada["history"], ada["bought"]) == (["lock", "pump"], ["lock"])


def test_without_consent_nothing_is_stored_anywhere(shop, page):
    before = shop.events()
    page.goto(shop.page("shy", "bike", 'data-consent="false" data-limit="4"'))

    expect(page.locator(".trodden-item")).to_have_count(4)
    assert page.evaluate("localStorage.length + document.cookie.length") == 0
    assert shop.events() == before


def test_another_origin_is_refused(shop, page):
    with page.expect_console_message(lambda it: "among its origins" in it.text):
        page.goto(shop.page("elsewhere", "bike").replace("localhost", "127.0.0.1"))
    expect(page.locator(".trodden-item")).to_have_count(0)


def test_back_is_a_view_so_that_the_next_step_is_the_true_one(shop, host, tab):
    visit(tab, host.page("bike"))
    visit(tab, host.page("tent"))
    assert go_back(tab)
    guest = host.first(item_id="bike", recent=["bike", "tent"])["visitor_id"]

    with client(shop.api, shop.keys.secret) as web:

        def history():
            states = web.get(f"/v1/visitors/{guest}").json().get("states")
            return states and states[0]["history"]

        eventually(lambda: history() == ["bike", "tent", "bike"])


def test_calls_wait_in_order_for_a_slow_script(host, tab):
    host.faults["trodden.js"] = host.late
    calls = "trodden.track('purchase', 'P-3'); trodden.view('pump'); found = trodden.search({})"
    tab.goto(host.page("bike", then=calls), wait_until="domcontentloaded")
    host.released.set()

    assert tab.evaluate("found")["count"] == 5
    assert host.first(type="purchase")["item_id"] == "P-3"
    assert host.first(item_id="pump")["recent"] == ["bike"]


@pytest.mark.parametrize("silent", [["trodden.js"], ["recommend", "events", "search"]])
def test_calls_neither_throw_nor_hang_while_trodden_is_silent(host, tab, silent):
    host.faults = dict.fromkeys(silent, host.late)
    loaded = "domcontentloaded" if "trodden.js" in silent else "load"
    tab.goto(host.page("bike"), wait_until=loaded)
    tab.evaluate("""void Promise.allSettled([
        trodden.view('bell'), trodden.track('cart'), trodden.consent(true), trodden.logout(),
        trodden.search({})]).then((all) => (window.ends = all.map((it) => it.status)))""")

    assert tab.wait_for_function("window.ends").json_value() == ["fulfilled"] * 4 + ["rejected"]
    expect(tab.locator("[data-trodden]")).to_have_text(OWN_CONTENT)


def test_a_purchase_outlasts_an_outage_a_page_and_a_logout_and_counts_once(shop, host, tab):
    def lose_the_answer(_, forward):
        forward()
        return unavailable()

    host.faults["events"] = unavailable
    visit(tab, host.page(None, user="eve", then="trodden.track('purchase', 'tent')"))
    host.first(type="purchase")
    host.faults["events"] = lose_the_answer
    visit(tab, host.page(None))
    eventually(lambda: sum(it["visitor_id"] == "eve" for it in shop.events()) >= 2)
    host.faults.clear()
    eventually(lambda: '"eve"' not in storage(tab))

    settled(shop.site)
    with client(shop.api, shop.keys.secret) as web:
        assert web.get("/v1/visitors/eve").json()["states"][0]["bought"] == ["tent"]


def test_what_is_refused_or_too_old_is_not_sent_again(host, tab):
    visit(tab, host.page(None))
    tab.evaluate("trodden.track('no such type')")
    assert "no such type" not in storage(tab)

    host.faults["events"] = unavailable
    tab.evaluate("trodden.track('purchase')")
    assert "purchase" in storage(tab)
    tab.evaluate("const later = Date.now() + 16 * 60_000; Date.now = () => later; trodden.view()")
    assert "purchase" not in storage(tab)


def changed(**fields):
    return lambda _, forward: httpx.Response(200, json=forward().json() | fields)


def test_a_view_that_is_not_recorded_is_shown_and_not_reported(host, tab):
    host.faults["recommend"] = changed(recorded=False)
    visit(tab, host.page("bike"))
    tab.evaluate("addEventListener('click', (event) => event.preventDefault())")
    tab.locator(".trodden-link").first.click()

    assert [it["route"] for it in host.requests] == ["recommend"]
    assert "slate" not in storage(tab)


@pytest.mark.parametrize("fault", [changed(items=[]), unavailable], ids=["empty", "failed"])
def test_the_hosts_content_stays_and_comes_back(host, tab, fault):
    """Shadow mode answers with an empty slate."""
    host.faults["recommend"] = fault
    tab.goto(host.page("bike"))
    for faults in [{"recommend": fault}, {}] * 2:
        host.faults = faults
        tab.evaluate("trodden.view('bike')")
        assert (tab.inner_text("[data-trodden]") == OWN_CONTENT) == bool(faults)


def test_a_slow_answer_does_not_replace_a_newer_one(host, tab):
    def by_item(body, forward):
        if body["item_id"] == "bell":
            host.released.wait()
        return changed(items=[{"item_id": f"after {body['item_id']}"}])(body, forward)

    visit(tab, host.page("bike"))
    host.faults["recommend"] = by_item
    tab.evaluate("window.slow = trodden.view('bell'); trodden.view('pump')")
    host.released.set()
    tab.evaluate("slow")
    assert tab.inner_text("[data-trodden]") == "after pump"


def test_the_openapi_page_needs_no_other_host(shop, page):
    hosts = set()
    page.on("request", lambda it: hosts.add(it.url.split("/")[2]))
    page.goto(f"http://127.0.0.1:{shop.api}/docs")

    with client(shop.api) as api:
        operations = sum(map(len, api.get("/openapi.json").json()["paths"].values()))
    expect(page.locator(".opblock")).to_have_count(operations)
    assert hosts == {f"127.0.0.1:{shop.api}"}
