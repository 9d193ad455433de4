"""Whom the script takes the visitor for, and whether they consent, across tabs and Back."""

import json
import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.streams.running import KEYS, eventually
from tests.streams.web.host import OWN_CONTENT, go_back, storage, unavailable, visit
from trodden.streams.local.children import Child, Children

OLD_ID = "anon-" + "5e" * 16
BLOCK_STORAGE = "Object.defineProperty(window, 'localStorage', {get() { throw new Error('No') }})"


def views(host):
    """The visitor and the history of each view that had consent."""
    return [(it["visitor_id"], it["recent"]) for it in host.sent(route="recommend", consent=True)]


def logins(host):
    return {(it["anonymous_id"], it["visitor_id"]) for it in host.sent(type="login")}


def log_in(tab, user):
    tab.evaluate("(it) => trodden.login(...it)", [user, KEYS.token_for(user)])


def click_slate(tab):
    tab.locator(".trodden-link").first.click()


@pytest.mark.parametrize("user", [None, "ada"])
def test_back_after_a_logout_does_not_bring_the_last_person_back(host, tab, user):
    visit(tab, host.page("a", user=user))
    visit(tab, host.page("b", user="ada"))
    visit(tab, host.page("c"))
    assert go_back(tab)
    eventually(lambda: len(views(host)) == 4)
    assert go_back(tab)
    eventually(lambda: len(views(host)) == 5)
    click_slate(tab)
    visit(tab, host.page("d", user="bob"))

    (first, _), _, (guest, _), *later = views(host)
    assert guest not in (first, "ada")
    assert later == [(guest, ["c"]), (guest, ["c", "b"]), ("bob", ["c", "b", "a"])]
    assert logins(host) == {(first, "ada"), (guest, "bob")} - {("ada", "ada")}


def test_nor_does_a_page_from_the_http_cache(host, page):
    visit(page, host.page("a", user="ada"))
    visit(page, host.page("b"))
    assert not go_back(page)

    eventually(lambda: len(views(host)) == 3)
    _, (guest, _), back = views(host)
    assert back == (guest, ["b"])
    assert logins(host) == set()


@pytest.mark.parametrize("user", [None, "ada"])
def test_nor_does_an_older_tab(host, tab, user):
    older = tab.context.new_page()
    visit(older, host.page("a", user=user))
    visit(tab, host.page("b", user="ada"))
    visit(tab, host.page("c"))
    assert "visitor_id" not in host.first(item_id="a", consent=False)  # its slate is replaced
    click_slate(older)
    older.evaluate("trodden.track('cart')")
    visit(tab, host.page("d", user="bob"))

    (first, _), _, (guest, _), bob = views(host)
    assert host.first(type="cart")["visitor_id"] == guest != first
    assert bob == ("bob", ["c"])
    assert logins(host) == {(first, "ada"), (guest, "bob")} - {("ada", "ada")}


def test_a_guests_tab_logs_nobody_out_and_its_purchase_reaches_the_user(host, tab, web):
    older = tab.context.new_page()
    visit(older, host.page("a"))
    visit(tab, host.page("b", user="cy"))
    host.first(type="impression", visitor_id="cy")
    eventually(lambda: '"cy"' in storage(older) and '"outbox":[]' in storage(older))
    older.evaluate("trodden.track('purchase', 'a')")
    eventually(lambda: '"unmerged":true' in storage(tab) or len(logins(host)) == 2)
    visit(tab, host.page("c", user="cy"))

    assert views(host)[-1] == ("cy", ["a", "b"])
    merged = {views(host)[0][0], host.first(type="purchase")["visitor_id"]}
    eventually(lambda: set(web.get("/v1/visitors/cy").json().get("merged_ids", [])) == merged)


def test_a_failed_login_leaves_nothing_after_the_logout(host, tab):
    visit(tab, host.page("a"))
    host.faults["events"] = unavailable
    visit(tab, host.page("b", user="ada"))
    visit(tab, host.page("c"))

    (first, _), _, (guest, recent) = views(host)
    assert (guest != first, recent) == (True, [])
    assert not any(it in storage(tab) for it in (first, '"ada"', KEYS.token_for("ada")))


def test_a_failed_login_is_sent_again_while_the_user_stays(host, tab, web):
    visit(tab, host.page("a"))
    host.faults["events"] = unavailable
    visit(tab, host.page("b", user="di"))
    host.faults.clear()
    visit(tab, host.page("c", user="di"))

    eventually(lambda: web.get("/v1/visitors/di").json().get("merged_ids") == [views(host)[0][0]])


def test_a_single_page_site_logs_in_and_out(host, tab):
    visit(tab, host.page("a"))
    log_in(tab, "ada")
    tab.evaluate("trodden.view('b')")
    log_in(tab, "bob")
    tab.evaluate("trodden.view('c')")
    host.faults["recommend"] = host.late
    tab.evaluate("void trodden.logout()")
    expect(tab.locator("[data-trodden]")).to_have_text(OWN_CONTENT)
    host.released.set()
    tab.evaluate("trodden.view('d')")

    (first, _), ada, bob, (guest, recent) = views(host)
    assert (ada, bob, recent) == (("ada", ["a"]), ("bob", []), [])
    assert guest not in (first, "ada", "bob")
    assert logins(host) == {(first, "ada")}


def test_a_login_before_the_script_loads_is_no_logout(host, tab):
    for item in "ab":
        visit(tab, host.page(item, then=f"trodden.login(42, '{KEYS.token_for('42')}')"))
    assert views(host) == [("42", []), ("42", ["a"])]


@pytest.mark.parametrize(
    ("was", "user", "view", "merged"),
    [
        (None, None, (OLD_ID, ["a"]), set()),
        (None, "ada", ("ada", ["a"]), {(OLD_ID, "ada")}),
        ("ada", "ada", ("ada", ["a"]), set()),
        ("ada", "bob", ("bob", []), set()),
    ],
)
def test_what_the_first_release_stored_is_kept(host, tab, was, user, view, merged):
    old = {"anonymous": OLD_ID, "recent": ["a"], "click": {"item": "b", "slate": "s"}}
    text = json.dumps(old | ({"user": was} if was else {}))
    visit(tab, host.page("b", user=user, then=f"localStorage.trodden = '{text}'"))

    assert (views(host), logins(host)) == ([view], merged)
    assert host.first(item_id="b").get("slate_id") == ("s" if view[1] else None)


@pytest.mark.parametrize("spoil", [BLOCK_STORAGE, "localStorage.trodden = '{}'"])
def test_blocked_or_damaged_storage_still_gives_one_visitor(host, tab, spoil):
    visit(tab, host.page("a", then=spoil))
    tab.evaluate("trodden.view('b').then(() => trodden.track('cart'))")

    guest = host.first(type="cart")["visitor_id"]
    assert views(host) == [(guest, []), (guest, ["a"])]


def test_with_blocked_storage_a_restored_page_speaks_for_nobody(host, tab):
    tab.add_init_script(BLOCK_STORAGE)
    visit(tab, host.page("a", user="ada"))
    visit(tab, host.page("b"))
    assert go_back(tab)
    assert "visitor_id" not in host.first(item_id="a", consent=False)


def test_a_banner_on_each_page_keeps_one_visitor_and_an_early_purchase(host, tab):
    visit(tab, host.page("a", consent="false", then="trodden.consent(true)"))
    visit(tab, host.page("b", consent="false", then="trodden.track('purchase', 'a')"))
    assert host.sent(type="purchase") == []
    tab.evaluate("trodden.consent(true)")
    tab.evaluate("trodden.consent(true)")

    guest = host.first(type="purchase")["visitor_id"]
    assert views(host) == [(guest, []), (guest, ["a"])]


def test_only_a_clear_yes_is_consent(host, tab):
    noes = ["false", "False", "0", "no", "off", "denied", "", "null", "None", "{{ consent }}"]
    yeses = ["true", "True", "1", " YES ", "granted"]
    for answer in noes + yeses:
        visit(tab, host.page("a", consent=answer))
        assert bool(storage(tab)) == (answer in yeses), answer
    assert len(views(host)) == len(yeses)
    for answer in [*noes, False, 0, None, {}]:
        tab.evaluate("trodden.consent(true)")
        tab.evaluate("(it) => trodden.consent(it)", answer)
        assert storage(tab) == "", answer


def test_a_withdrawal_stops_other_tabs_and_restored_pages(host, tab):
    other = tab.context.new_page()
    visit(other, host.page("a", then="onstorage = (event) => (window.notified = !event.newValue)"))
    for item in "bc":
        visit(tab, host.page(item))
    host.first(type="impression")
    eventually(lambda: '"outbox":[]' in storage(tab))
    tab.evaluate("trodden.consent(false)")
    other.wait_for_function("window.notified")

    click_slate(other)
    other.evaluate("trodden.track('cart').then(() => trodden.view('d'))")
    other.evaluate("trodden.search({})")
    assert go_back(tab)
    host.first(item_id="b", consent=False)
    click_slate(tab)

    assert len(views(host)) == 3
    assert host.sent(type="cart") == []
    assert host.sent(route="search") == [{"route": "search", "consent": False}]
    assert storage(tab) == storage(other) == ""


@pytest.mark.parametrize("consent", [True, False])
def test_a_prerendered_page_counts_once_it_is_shown_if_consent_lasts(host, tmp_path, consent):
    """Chromium does not prerender for Playwright, so these pages drive themselves."""
    note = "fetch('/v1/note', {method: 'POST', body: `{\"early\": ${document.prerendering}}`})"
    second = host.page("b", then=f"trodden.track('cart'); onload = () => {note}")
    first = f"""trodden.view('a').then(async () => {{
        const text = JSON.stringify({{prerender: [{{urls: ['{second}']}}]}});
        const rules = document.createElement('script');
        document.head.append(Object.assign(rules, {{type: 'speculationrules', text}}));
        await fetch('/v1/go');
        await trodden.consent('{consent}');
        location = '{second}';
    }})"""
    host.faults["go"] = host.late
    command = [shutil.which("chromium"), "--headless", "--no-sandbox", "--no-proxy-server"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"]
    command += [f"--user-data-dir={tmp_path}", host.page(None, then=first)]

    with closing(Children()) as children:
        children.start(Child("chromium", command))
        assert host.first(route="note")["early"]
        assert host.sent(item_id="b") == host.sent(type="cart") == []
        host.released.set()
        assert host.first(item_id="b").get("recent") == (["a"] if consent else None)
        assert host.first(type="cart") if consent else not host.sent(type="cart")
