import pickle
import socket
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from msgspec import to_builtins

from tests.library.manual import CLIENT, run_examples
from tests.streams.running import KEYS, client, eventually, start_role
from trodden import ApiError, Client, InputError, ServiceError
from trodden.streams.local.children import Children
from trodden.streams.local.ports import free_ports

ODD = ["a/b c?d#e", "100%2F é", ".", "..", "../visitors/v"]


@pytest.fixture(scope="module", autouse=True)
def _no_proxy():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "*")
        yield


@pytest.fixture(scope="module")
def port(new_site):
    [port], site = free_ports([0]), new_site()
    with closing(Children()) as children:
        start_role(children, site, "worker")
        start_role(children, site, "serve", "--port", port, TRODDEN_QTP_EXPLORATION="0")
        yield port


@pytest.fixture(scope="module")
def api(port, products):
    with Client(f"http://127.0.0.1:{port}/", KEYS.secret) as api:
        eventually(api.is_ready)
        assert api.upsert_items(to_builtins(list(products.values()))) == 400
        eventually(lambda: found(api.search) and api.search().count == 400)
        yield api


def found(method, *arguments):
    with suppress(ApiError):
        return method(*arguments)


def test_a_slate(api):
    slate = api.recommend("v", "tent-alder-1", limit=5, exclude=["tent-basalt-1"], id="view-1")
    assert (slate.slate_id, len(slate.items)) == ("view-1", 5)
    assert "tent-basalt-1" not in [it.item_id for it in slate.items]
    [kayak] = api.recommend(limit=1, category="Paddling > Kayak", explain=True).items
    assert kayak.title.startswith("Kayak")
    assert kayak.why


def test_a_page_of_placements_and_a_cart(api):
    asked = ["similar", {"placement": "trending", "limit": 5, "attributes": ["colour"]}]
    page = api.recommend_page("w", "tent-alder-1", placements=asked)
    similar, trending = page.slates
    assert (similar.placement, trending.placement, page.recorded) == ("similar", "trending", True)
    assert len({it.item_id for it in similar.items + trending.items}) == 8
    assert [list(it.attributes) for it in trending.items] == [["colour"]] * 5

    cart = [it.item_id for it in similar.items]
    slate = api.recommend("w", item_ids=iter(cart), limit=50)
    assert (slate.placement, len(slate.items)) == ("together", 50)
    assert not {it.item_id for it in slate.items} & set(cart)


def test_a_cursor_leads_through_a_long_list(api, products):
    tents = [it for it in products if it.startswith("tent")]
    first = api.recommend(candidates=tents, limit=12)
    last = api.recommend(candidates=tents, limit=12, cursor=first.cursor)
    assert sorted(it.item_id for it in first.items + last.items) == sorted(tents)
    assert last.cursor is None


def test_a_placement_is_saved_edited_and_deleted(api):
    red = {"type": "filter", "attribute": "colour", "values": ["Red"]}
    assert api.save_placement("reds", {"strategy": "similar", "rules": [red]}) == []
    placement = api.get_placement("reds")
    placement.limit, placement.attributes = 4, ["colour"]
    api.save_placement("reds", placement)

    assert api.list_placements()["reds"] == placement
    slate = api.recommend(None, "tent-alder-1", placement="reds")
    assert [it.attributes for it in slate.items] == [{"colour": "Red"}] * 4
    with pytest.raises(ApiError, match="HTTP 400"):
        api.save_placement("reds", {"strategy": "best"})
    api.delete_placement("reds")
    assert "reds" not in api.list_placements()


def test_items_are_listed_and_patched(api, products):
    api.update_item("pump-alder-1", price=Decimal("9.50"), attributes={"range": None, "a": "b"})

    first = api.list_items(limit=300)
    last = api.list_items(limit=300, cursor=first.cursor)

    listed = {it.item.item_id: it.item for it in first.items + last.items}
    assert (len(first.items), last.cursor, listed.keys()) == (300, None, products.keys())
    pump = listed["pump-alder-1"]
    assert (pump.price, pump.attributes["a"], "range" in pump.attributes) == ("9.50", "b", False)
    assert len(api.list_items().items) == 100


def test_an_order_is_sent_with_its_lines(api):
    lines = [{"item_id": "tent-alder-1", "price": Decimal("19.99")}, {"item_id": "pump-alder-1"}]
    api.send_events([{"type": "purchase", "visitor_id": "buyer", "order_id": "1", "items": lines}])
    [state] = eventually(lambda: found(api.export_visitor, "buyer")).states
    assert sorted(state.bought) == ["pump-alder-1", "tent-alder-1"]


def test_a_search(api):
    suggested = api.search("v", {"categories": "Camping"})
    assert (suggested.action, suggested.count) == ("suggest", 80)
    assert sum(it.count for it in suggested.suggestions[0].values) == 80
    assert len(api.search("v", {"categories": "Camping"}, rejected=True, limit=7).results) == 7
    assert api.search(filters={"colour": "Mauve"}).relax.drop == "colour"
    eventually(lambda: api.search(query="red tents").count == 4)
    typed = api.search("v", query="red tents", sort="price", rejected=True)
    assert (typed.query, typed.filters, bool(typed.slate_id)) == ("tents", {"colour": "Red"}, True)
    assert typed.results[0].title.startswith("Tent")


@pytest.mark.parametrize("name", ODD)
def test_any_id_names_an_item_or_a_visitor(api, name):
    api.upsert_items([{"item_id": name, "title": "Odd"}])
    api.update_item(name, in_stock=False)
    eventually(lambda: not api.get_item(name).in_stock)
    assert api.get_item(name).item.item_id == name
    api.delete_item(name)
    eventually(lambda: not found(api.get_item, name))

    views = [{"visitor_id": name, "item_id": it} for it in ("tent-alder-1", "pump-alder-1")]
    assert api.send_events(views) == 2
    [state] = eventually(lambda: found(api.export_visitor, name)).states
    assert state.history == ["pump-alder-1", "tent-alder-1"]
    assert abs(datetime.now(UTC) - state.last_event) < timedelta(minutes=10)
    assert api.erase_visitor(name) == [name]


def test_there_is_a_method_for_each_route(api, port):
    with client(port) as web:
        paths = web.get("/openapi.json").json()["paths"]
    routes = [it for path in paths if path.startswith("/v1/") for it in paths[path]]
    methods = {it for it in vars(Client) if it[0] != "_"} - {"close", "is_alive", "is_ready"}
    assert len(methods) == len(routes) + 1  # POST /v1/recommend has two
    assert api.is_alive()


def test_a_refusal_carries_the_servers_message(api, port):
    with pytest.raises(ApiError, match=r"unknown field `limt` \(HTTP 400\)") as refusal:
        api.recommend("v", limt=2)
    assert pickle.loads(pickle.dumps(refusal.value)).status == 400
    wrong = Client(f"http://127.0.0.1:{port}", "wrong")
    with wrong, pytest.raises(ApiError, match="HTTP 401"):
        wrong.recommend()


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with Client(url, "key", timeout=0.05) as api:
            assert not api.is_alive()
            with pytest.raises(ServiceError, match=f"{url} did not answer: timed out"):
                api.recommend()


@pytest.mark.parametrize(("status", "message"), [(502, "Bad Gateway"), (200, "as Trodden does")])
def test_another_servers_page_is_an_error(status, message):
    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Page) as server:
        Thread(target=server.handle_request).start()
        api = Client(f"http://127.0.0.1:{server.server_port}", "key")
        with api, pytest.raises(ServiceError, match=message):
            api.get_item("a")


def test_a_mistake_is_explained(api):
    for mistake, message in [
        (lambda: Client("localhost:8000", "key"), "`url` must"),
        (lambda: Client("http://localhost", "a\nb"), "`key` must"),
        (lambda: api.recommend(placements=["next"]), "call `recommend_page`"),
        (lambda: api.recommend(item_ids="tent"), "must be a list"),
        (lambda: api.delete_item(""), "An id must"),
        (lambda: api.send_events({"visitor_id": "v"}), "must be a list"),
        (lambda: api.send_events(["v"]), "must be a dict"),
    ]:
        with pytest.raises(InputError, match=message):
            mistake()


def test_the_manuals_examples(api, port):
    run_examples(CLIENT.replace("localhost:8000", f"127.0.0.1:{port}"), key=KEYS.secret)
