from random import Random

import msgspec
import numpy as np

from tests.models.learning import contents, learned, slates_of, view
from trodden.models.learner import InMemoryLearner
from trodden.models.ontology.catalogue import extract_features
from trodden.models.ontology.records import Listing, OntologyConfig
from trodden.models.recommend.hashing import keys_of
from trodden.models.recommend.model.catalogue import encode_upserts
from trodden.models.recommend.model.delta import ModelDelta
from trodden.models.recommend.model.model import Model


def upserting(items, deleted=()):
    upserts = encode_upserts(extract_features(list(items), OntologyConfig()))
    return ModelDelta(upserts=upserts, deleted=[it.item_id for it in deleted])


def successors(model):
    tables, found = model.tables, {}
    for item in model.arrays()["items"][1:]:
        listed = tables.successors[item["neighbours"]]
        named = zip(
            model.ids_of(tables.items["key"][listed["items"]]), listed["counts"], strict=True
        )
        found[model.item_ids[item["key"]]] = [(name, count) for name, count in named if count]
    return found


def test_a_news_site_levels_off_and_its_replicas_agree():
    learner, follower, random = InMemoryLearner(Model()), Model(), Random(0)
    stories, sizes = [], []
    for day in range(20):
        new = [
            Listing(f"{day}-{n}", f"Story {n}", f"Day {day} > Topic {n % 9}") for n in range(200)
        ]
        change, stories = upserting(new, stories), new
        learner.model.apply(change)
        events = [view(f"v{n // 5}", random.choice(new).item_id, 1 + day) for n in range(1500)]
        processed = learner.learn(events)
        for delta in change, processed.delta:
            follower.apply(delta)
        tables = learner.model.stored().arrays
        size = sum(len(piece) for it in ("items", "successors", "concepts") for piece in tables[it])
        sizes.append(size)
        offered = {it for slate in slates_of(learner.model, [processed]) for it in slate if it}
        assert len(offered) > 100
        assert {it.partition("-")[0] for it in offered} == {str(day)}

    assert (learner.model.listed(), len(learner.model.item_ids) - 1) == (200, 400)
    assert {it[:6] for it in learner.model.concept_names.values()} == {"", "day 18", "day 19"}
    assert max(sizes[10:]) < 1.1 * max(sizes[:5])
    assert contents(follower) == contents(learner.model) == contents(follower.copy(follower.config))


def test_the_items_that_stay_keep_their_counts_and_their_concepts(shop_model, products, shop_log):
    learner, _ = learned(shop_log[:20_000], shop_model)
    doomed = {it for it in products if "alder" in it or it.startswith(("kayak", "pump", "paddle"))}
    fillers = [Listing(f"filler {number}") for number in range(400 - len(doomed))]
    learner.learn([view(it.item_id, it.item_id, shop_log[20_000].time) for it in fillers])
    before, rows = successors(shop_model), shop_model.arrays()["items"].copy()
    concepts = shop_model.tables.concepts["key"][rows["concepts"]]

    shop_model.apply(ModelDelta(deleted=sorted(doomed)))
    shop_model.apply(ModelDelta(deleted=[it.item_id for it in fillers]))

    assert successors(shop_model) == {
        item_id: [it for it in counted if it[0] not in doomed]
        for item_id, counted in before.items()
        if item_id not in doomed
    }
    stays = ~np.isin(rows["key"], keys_of(doomed))
    now = shop_model.tables.concepts["key"][shop_model.arrays()["items"]["concepts"]]
    assert now.tolist() == concepts[stays].tolist()
    assert "paddling > kayak" not in shop_model.concept_names.values()


def test_a_catalogue_that_is_deleted_by_mistake_comes_back_as_it_was(
    shop_model, products, shop_log
):
    learned(shop_log, shop_model)
    before = successors(shop_model)

    shop_model.apply(upserting([Listing("from the wrong file")], products.values()))
    shop_model.apply(upserting(products.values()))

    assert successors(shop_model) == before | {"from the wrong file": []}
    assert (shop_model.listed(), shop_model.unlisted()) == (401, 0)


def test_neither_a_block_nor_a_deletion_is_undone_by_reclaiming(shop_model, products):
    shop_model.apply(ModelDelta(blocked={"tent-alder-1": True}))
    shop_model.apply(upserting([], products.values()))
    assert list(shop_model.item_ids.values()) == ["", "tent-alder-1"]
    shop_model.apply(upserting([products["tent-alder-1"], products["tent-alder-2"]]))

    path = ["tent-alder-1", "tent-alder-2", "stove-alder-1", "pump-gale-1"]
    events = [msgspec.structs.replace(view("v", it), live=True) for it in path]
    assert slates_of(shop_model, learned(events, shop_model)[1])[-1] == ["tent-alder-2", "", ""]
