from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from tests.streams.running import (
    answer_of,
    event,
    eventually,
    settled,
    start_role,
    status,
    trodden,
    values,
)
from trodden.models.tightening.policy import TighteningPolicy
from trodden.streams.store.kafka.topics import Topic

RED = {"colour": "Red"}

_numbers = count()


def search(web, visitor_id, **request):
    body = {"visitor_id": visitor_id, "session_id": "s"} | request
    return web.post("/v1/search", json=body).raise_for_status().json()


def ordinary_visitor():
    """One whose session does not explore."""
    policy, names = TighteningPolicy(), (f"searcher-{number}" for number in _numbers)
    return next(name for name in names if policy.for_session(f"{name} s", 0.5) == policy)


def test_a_search_from_suggestions_to_the_cart(web, site, products):
    who = ordinary_visitor()
    reds = [it for it in products.values() if it.attributes["colour"] == "Red"]

    first = search(web, who, filters=RED)
    feature, value = first["suggestions"][0]["feature"], first["suggestions"][0]["values"][0]
    second = search(web, who, filters=RED | {feature: value["value"]}, accepted=feature.upper())
    web.post("/v1/events", json=event(who, "", type="add_to_cart")).raise_for_status()

    assert (first["action"], first["count"], first["results"]) == ("suggest", len(reds), [])
    assert {it["feature"] for it in first["suggestions"]} == {"range", "price", "categories"}
    assert (second["action"], second["count"]) == ("execute", value["count"])
    assert {it["title"] for it in second["results"]} < {it.title for it in reds}
    settled(site)
    [trail] = values(site, Topic.SEARCHES)
    assert (trail["path"], trail["accepted"]) == ("Sac", [feature])


def test_results_are_ranked_for_the_visitor_and_come_in_pages(web, site):
    who, hits = ordinary_visitor(), ["tent-gale-1", "pump-gale-1", "socks-gale-1", "unknown"]
    web.post("/v1/events", json=event(who, "pump-alder-1")).raise_for_status()
    applied = settled(site).applied

    first = search(web, who, items=hits, limit=1)
    rest = search(web, who, items=hits, offset=1)

    assert (first["count"], first["results"][0]["item_id"]) == (3, "pump-gale-1")
    assert {it["item_id"] for it in rest["results"]} == {"tent-gale-1", "socks-gale-1"}
    assert settled(site).applied == applied + 3  # one query, and a slate for each page


def test_no_results_name_a_constraint_to_drop(web):
    answer = search(web, ordinary_visitor(), filters={"categories": "camping", "price": {"max": 0}})
    assert (answer["count"], answer["relax"]) == (0, {"drop": "price", "count": 80})


def test_a_category_is_found_however_it_is_spaced_and_an_unknown_one_is_named(web):
    known = search(web, None, filters={"categories": "cycling>PUMP"})
    partly = search(web, None, filters={"categories": ["Cycling  >Pump", "Pump"]})

    assert (known["count"], known["warnings"]) == (20, [])
    assert partly["count"] == 20
    assert ["category 'Pump'" in it for it in partly["warnings"]] == [True]


@pytest.mark.parametrize(
    ("asked", "warns"),
    [
        ({"item_id": "tent-alder-1"}, False),
        ({"item_id": "HANDLE"}, True),
        ({"item_ids": ["gift card", "tent-alder-1"]}, False),
        ({"item_ids": ["gift card"]}, True),
        ({"item_ids": []}, False),
    ],
)
def test_a_slate_warns_if_the_catalogue_has_none_of_its_items(web, asked, warns):
    warnings = web.post("/v1/recommend", json=asked).json()["warnings"]
    assert ["no such item" in it for it in warnings] == [True] * warns


def test_a_slate_warns_of_an_unknown_category(web):
    known, unknown = (
        web.post("/v1/recommend", json={"category": it}).json() for it in ("cycling>PUMP", "Pump")
    )

    assert (len(known["items"]), known["warnings"], unknown["items"]) == (3, [], [])
    assert ["category 'Pump'" in it for it in unknown["warnings"]] == [True]


@pytest.mark.parametrize(
    ("item", "hint"),
    [
        ({"item_id": "!blocked:pump-gale-1"}, "may not start with `!blocked:`"),
        ({"attributes": dict.fromkeys(map(str, range(1001)), "x")}, "'wide' has 1,001 attributes"),
        ({"categories": "|".join(["a>b"] * 126)}, "'wide' has 252 categories"),
    ],
)
def test_an_item_that_would_harm_searches_is_refused_with_its_whole_request(web, item, hint):
    response = web.post("/v1/items", json=[{"item_id": "fine"}, {"item_id": "wide"} | item])

    assert (response.status_code, hint in response.json()["error"]) == (400, True)
    assert web.get("/v1/items/fine").status_code == 404
    assert search(web, None, items=["pump-gale-1"])["results"]


@pytest.mark.parametrize(
    ("count", "expected", "action"),
    [(500, 30, "suggest"), (500, 500, "execute"), (30, 3, "execute")],
)
def test_a_site_with_its_own_engine_gets_only_the_decision(web, count, expected, action):
    answer = search(web, ordinary_visitor(), count=count, expected=expected)
    assert (answer["action"], answer["suggestions"], answer["results"]) == (action, [], [])


@pytest.mark.parametrize(
    ("fields", "hint"),
    [
        ({"filters": {"size": "L"}}, "They are: categories, colour, price, range"),
        ({"filters": {"price": {"under": 5}}}, "under"),
        ({"filter": RED}, "unknown field `filter`"),
        ({"count": 5}, "go together"),
        ({"accepted": "colour", "rejected": True}, "either"),
        ({"limit": 101}, "limit"),
    ],
)
def test_a_bad_search_is_refused_with_its_cause(web, fields, hint):
    response = web.post("/v1/search", json={"visitor_id": "v"} | fields)
    assert response.status_code == 400
    assert hint in response.json()["error"]


def test_when_searchers_stop_accepting_the_service_stops_suggesting(web, site, children):
    def session(accepts):
        """Only a narrowed query shows the item, so whoever is not helped narrows it by hand."""
        who = f"searcher-{next(_numbers)}"
        answer = search(web, who, count=500, expected=10)
        moves = [{"type": "reject"}] * (answer["action"] == "suggest")
        moves += [{"type": "query", "count": 2, "expected": 1, "action": "execute"}]
        if accepts and answer["action"] == "suggest":
            moves = [{"type": "accept", "count": 2}]
        moves += [{"type": "add_to_cart"}]
        events = [event(who, "", f"move-{at}", **move) for at, move in enumerate(moves)]
        web.post("/v1/events", json=events).raise_for_status()

    def crowd(sessions, accepts):
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(session, [accepts] * sessions))
        settled(site)

    def in_force():
        answer = search(web, ordinary_visitor(), filters=RED)
        return answer["policy_version"], answer["action"]

    for _ in range(2):
        crowd(150, accepts=True)
        assert not answer_of("tightening", "refit", **site.environment())["published"]
    assert in_force() == (0, "suggest")

    crowd(1000, accepts=False)
    start_role(children, site, "jobs")
    eventually(lambda: status(site).policy_version)
    eventually(lambda: in_force() == (1, "execute"), seconds=10)

    crowd(300, accepts=False)
    assert not answer_of("tightening", "refit", **site.environment())["published"]
    assert "held until" in trodden("tightening", "rollback", 0, **site.environment()).stdout
    eventually(lambda: in_force() == (2, "suggest"), seconds=10)
    assert "version 0 restored" in trodden("tightening", "show", **site.environment()).stdout
    assert "version 3" in trodden("tightening", "release", **site.environment()).stdout
