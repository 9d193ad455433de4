from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from benchmarks.simulation.loop import publish
from tests.models.learning import contents, learned, record_of, slates_of, view
from trodden.models.ontology.records import Listing
from trodden.models.recommend.config import LearnerConfig, Policy
from trodden.models.recommend.hashing import short_keys
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.serving.preview import preview
from trodden.models.recommend.visitor.history import THETA_X

SITE = [
    Listing("/books", page_of="Books"),
    Listing("/animals", page_of="Books > Animals"),
    Listing("/toys", page_of="Toys"),
    Listing("fang", categories="Books > Animals"),
    Listing("wild", categories="Books > Animals|Sale"),
    Listing("atlas", categories="Books"),
    Listing("ball", categories="Toys"),
]


def model_of(items, policy=Policy.PAPER):
    model = Model(LearnerConfig().under(policy))
    publish(model, items)
    return model


def offered(model, item_id):
    views = [view("v", item_id, id=str(seed)) for seed in range(50)]
    slates = preview(model, [None] * 50, views, [[]] * 50).slates["items"]
    return {frozenset(model.ids_of(slate)) - {""} for slate in slates}


def threes(*items):
    return set(map(frozenset, combinations(items, 3)))


def test_restriction_2_admits_only_ancestors_and_descendants():
    model = model_of(SITE)
    assert offered(model, "fang") == {frozenset(["/books", "/animals"])}
    assert offered(model, "/animals") == threes("/books", "fang", "wild")
    assert offered(model, "/books") == threes("/animals", "fang", "wild", "atlas")
    assert offered(model, "unknown") == {frozenset()}


def test_the_variant_also_admits_items_that_share_a_concept():
    model = model_of(SITE, Policy.PAPER_SHARED)
    assert set().union(*offered(model, "fang")) == {"/books", "/animals", "wild", "atlas"}
    publish(model, [Listing("kite", categories="Toys")])
    assert offered(model, "ball") == {frozenset(["/toys", "kite"])}


def test_x_and_u_are_those_of_equations_5_and_6():
    model, names = model_of(SITE), ["books", "sale", "toys"]
    events = [view("v", "ball"), view("v", "wild", served=["fang", "wild", "atlas"])]
    learner, _ = learned(events, model)

    visitor, paper = record_of(learner, "v"), model.workspace.buffers["paper"][0]
    x = Counter(dict(zip(visitor["concepts"], visitor["interest"] / 2, strict=True)))
    u = Counter(dict(zip(paper["u_concepts"], paper["u"], strict=True)))
    assert [x[it] for it in short_keys(names)] == pytest.approx([0.9 / 2, 1 / 2, THETA_X / 2])
    assert [u[it] for it in short_keys(names)] == pytest.approx([2.8 / 3, 1 / 3, 0])
    assert len(+x) == 3


def test_annealing_finds_the_slate_that_sarsa_has_learned_to_value():
    items = [Listing(f"{n}", categories=f"Shop|Topic {n}") for n in range(12)]
    model = model_of([Listing("/", page_of="Shop"), *items])
    events = [view(f"v{n}", item, n + 1) for n in range(4000) for item in ("/", "7", "")]

    _, steps = learned(events, model)

    slates = slates_of(model, steps)[-3000::3]
    explored = np.concatenate([it.results["slate"]["explored"] for it in steps])[::3]
    assert np.mean(["7" in slate for slate in slates]) > 0.7  # by chance, 0.25
    assert explored.mean() == pytest.approx(0.05, abs=0.015)
    follower = model_of([Listing("/", page_of="Shop"), *items], Policy.DEFAULT)
    for step in steps:
        follower.apply(step.delta)
    assert contents(follower) == contents(model)
