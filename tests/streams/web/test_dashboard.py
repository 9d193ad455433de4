"""The dashboard and the metrics of a site, in Chromium and as Prometheus reads them."""

from contextlib import closing

import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from streams.local.children import Children
from streams.store.topics import Topic
from tests.streams.running import KEYS, answer_of, client, eventually, produce, settled, start_role

MARKUP = "<img src=x onerror=alert(1)><b>Bell</b>"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def jobs(site):
    with closing(Children()) as children:
        start_role(children, site, "jobs")
        yield


@pytest.fixture
def board(web, jobs, page):
    troubles = []
    page.on("pageerror", troubles.append)
    page.on("dialog", troubles.append)
    page.on("request", lambda it: it.url.startswith(str(web.base_url)) or troubles.append(it))
    page.goto(str(web.base_url))
    for key in KEYS.publishable, KEYS.secret:
        expect(page.locator("#board")).to_be_hidden()
        page.get_by_label("Secret key").fill(key)
        page.get_by_role("button", name="Open").click()
        expect(page.locator("#board" if key == KEYS.secret else "#refused")).to_be_visible()
    yield page
    assert troubles == []


def test_figures_need_the_secret_key_and_there_is_no_shop(web, public):
    routes = "now?source=live&span=0", "trends", "dead-letters", "look-up?name=a", "latest-visitor"
    with client(web.base_url.port, key="") as anyone:
        for path in "/metrics", *(f"/dashboard/{it}" for it in routes):
            assert (anyone.get(path).status_code, public.get(path).status_code) == (401, 403)
    assert web.get("/dashboard/now?source=other&span=-1").status_code == 400
    assert web.get("/shop").status_code == 404
    assert web.post("/dashboard/orders/add-items").status_code == 404


def test_a_new_site_is_told_what_to_do_and_then_sees_its_replay(
    board, site, write_events, shop_log
):
    expect(board.locator("#empty")).to_contain_text("trodden replay")
    expect(board.locator("#working strong")).to_have_text("Ready")

    answer_of("replay", write_events(shop_log[:20_000]), **site.environment())

    expect(board.locator("#working")).to_contain_text("for item-to-item")
    expect(board.locator("#legend")).to_contain_text("Top of the category")
    expect(board.locator("#legend")).not_to_contain_text("Trodden, shown")
    expect(board.locator("#changed strong")).to_have_text("No")
    expect(board.locator("#policy tr")).to_have_count(6)
    end = board.evaluate("Chart.getChart('usefulness').scales.x.max")
    assert shop_log[0].time < end <= shop_log[20_000].time
    board.set_viewport_size({"width": 360, "height": 700})
    board.wait_for_function("() => document.documentElement.scrollWidth <= 360")


def test_what_users_wrote_stays_text(board, web, site):
    item = {"item_id": MARKUP, "title": MARKUP, "categories": "<img src=y"}
    web.post("/v1/items", json=[item]).raise_for_status()
    produce(site, Topic.EVENTS, [b'{"type": "<b>bold</b>"}'] * 12)
    eventually(lambda: web.get("/dashboard/look-up", params={"name": MARKUP}).is_success)
    for item_id in "tent-alder-1", MARKUP:
        web.post("/v1/recommend", json={"visitor_id": "<b>v", "item_id": item_id})
    eventually(lambda: MARKUP in web.get("/dashboard/look-up", params={"name": "<b>v"}).text)

    assert "<img src=y" in web.get("/v1/visitors/<b>v").json()["states"][0]["interests"]

    board.get_by_role("button", name="The latest visitor").click()
    expect(board.locator("#found")).to_contain_text("<b>v · visitor")
    expect(board.locator("#found")).to_contain_text("Camping")
    board.get_by_role("button", name=MARKUP).click()
    expect(board.locator("#found")).to_contain_text(f"{MARKUP} · item")
    expect(board.locator("#found")).to_contain_text("<img src=y")
    expect(board.locator("#letters")).to_contain_text("12 recent dead letters")
    expect(board.locator("#letters")).to_contain_text("<b>bold</b>")
    assert board.locator("main img").count() == 0


def test_metrics_agree_with_status(web, jobs, site):
    web.post("/v1/recommend", json={"visitor_id": "m", "item_id": "tent-alder-1"})
    web.get("/v1/items/a-label-of-my-own")
    now = settled(site)

    families = text_string_to_metric_families(web.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]

    def total(name, **labels):
        found = (it for it in samples if it.name == f"trodden_{name}")
        return sum(it.value for it in found if labels.items() <= it.labels.items())

    assert total("events_total", fate="applied") == now.applied > 0
    assert total("dead_letters_total") == now.dead_letters
    assert (total("workers"), total("redis_up")) == (1, 1)
    assert total("http_request_duration_seconds_count", route="/v1/items/{id}", status="404") == 1
