import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from models.recommend.visitor import unpack
from streams.store.topics import Topic
from tests.streams.running import event, eventually, settled, values, with_database


def recommend(web, **request):
    return web.post("/v1/recommend", json=request).raise_for_status().json()


def slates_for(site, visitor_id):
    settled(site)
    return [it for it in values(site, Topic.RECOMMENDATIONS) if it["visitor_id"] == visitor_id]


def test_health(web):
    assert [web.get(path).status_code for path in ("/healthz", "/readyz", "/")] == [200] * 3


def test_the_served_slate_is_published_unchanged_and_once(web, site):
    answer = recommend(web, visitor_id="once", item_id="tent-alder-1", id="view-1")
    [slate] = slates_for(site, "once")
    again = recommend(web, visitor_id="once", item_id="tent-alder-1", id="view-1")

    assert (answer["slate_id"], len(answer["items"])) == ("view-1", 3)
    assert answer["items"] == slate["items"]
    assert [it["item_id"] for it in again["items"]] == [it["item_id"] for it in answer["items"]]
    assert slates_for(site, "once") == [slate]


def test_events_teach_what_is_recommended(web):
    paths = [event(f"pupil-{n}", item) for n in range(20) for item in ("kayak-gale-2", "brand-new")]

    accepted = web.post("/v1/events", json=paths)

    assert (accepted.status_code, accepted.json()) == (202, {"accepted": 40})
    eventually(
        lambda: (
            recommend(web, visitor_id="later", item_id="kayak-gale-2")["items"][0]["item_id"]
            == "brand-new"
        )
    )


def test_concurrent_requests_each_get_their_own_answer(web, site, products):
    def ask(item_id):
        return recommend(web, visitor_id="crowd", item_id=item_id, id=item_id)

    with ThreadPoolExecutor(16) as pool:
        answers = {it["slate_id"]: it["items"] for it in pool.map(ask, products)}

    assert answers == {it["item_id"]: it["items"] for it in slates_for(site, "crowd")}


def test_a_caller_cannot_claim_that_a_slate_was_served(web, site):
    served = {"items": [{"item_id": "planted", "score": 1}], "explored": False, "probability": 1}
    web.post("/v1/events", json=event("sly", "tent-alder-1", served=served)).raise_for_status()

    [slate] = slates_for(site, "sly")
    assert "planted" not in json.dumps(slate)


@pytest.mark.parametrize(
    ("path", "body", "status", "hint"),
    [
        ("/v1/recommend", {"visitor_id": "v"}, 400, "item_id"),
        ("/v1/recommend", {"visitor_id": 7, "item_id": "a"}, 400, "visitor_id"),
        ("/v1/recommend", {"visitor_id": "v" * 1025, "item_id": "a"}, 400, "1024"),
        ("/v1/recommend", b"", 400, "truncated"),
        ("/v1/recommend", b'{"a":' + b"[" * 100_000, 400, "recursion"),
        ("/v1/events", [event("refused", "a"), {"type": "view"}], 400, "$[1]"),
        ("/v1/events", [event("refused", "a")] * 1001, 400, "1000"),
        ("/v1/events", b" " * 1_100_000, 413, "Large"),
        ("/v1/nothing", {}, 404, "Not Found"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_refused_with_its_cause(web, path, body, status, hint):
    response = web.post(path, content=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == status
    assert hint in response.json()["error"]


def test_rewarded_types_are_applied_and_others_refused(web, site):
    before = settled(site)
    deeds = [event("buyer", "tent-alder-1", kind, type=kind) for kind in ("add_to_cart", "Sign up")]

    accepted = web.post("/v1/events", json=[event("buyer", "tent-alder-1"), *deeds])
    refused = web.post("/v1/events", json=event("buyer", "a", type="wish"))

    assert (accepted.status_code, refused.status_code) == (202, 400)
    assert "TRODDEN_REWARDS" in refused.json()["error"]
    assert settled(site).applied == before.applied + 3
    [state] = with_database(site, lambda database: database.states(Topic.EVENTS, ["buyer"]))
    assert unpack([state])["earned"] == 3 + 4
