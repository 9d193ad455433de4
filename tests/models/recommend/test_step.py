import msgspec
import numpy as np
import pytest

from tests.models.learning import MINUTE, contents, learned, slates_of, view
from trodden.models.errors import FormatError
from trodden.models.ontology.records import Filing
from trodden.models.recommend.filing import encode_filings
from trodden.models.recommend.lesson import Lesson
from trodden.models.recommend.model import Model
from trodden.models.recommend.step import Known, step
from trodden.models.recommend.visitor import EXPLORATION, unpack


@pytest.fixture(scope="module")
def slow_log(shop_log):
    """Stretched in time, so that sessions time out in the middle of it."""
    times = [event.time + 6000 * number for number, event in enumerate(shop_log[:3000])]
    pairs = zip(shop_log, times, strict=False)
    return [msgspec.structs.replace(event, time=time, clock=time) for event, time in pairs]


@pytest.mark.parametrize("batch", [1, 37])
def test_the_size_of_batches_changes_nothing(slow_log, batch):
    whole, whole_steps = learned(slow_log)
    cut, cut_steps = learned(slow_log, batch=batch)

    assert any(it.heard is None for it in whole_steps[0].visitors.values())
    assert slates_of(cut.model, cut_steps) == slates_of(whole.model, whole_steps)
    assert contents(cut.model) == contents(whole.model)


def test_a_follower_is_bit_identical_to_the_learner(shop_model, shop_filings, slow_log):
    _, steps = learned([*slow_log, view("v", "new", slow_log[-1].time)], shop_model, batch=500)
    follower = Model()
    for lesson in Lesson(filed=encode_filings(shop_filings)), *(it.lesson for it in steps):
        follower.follow(msgspec.msgpack.decode(msgspec.msgpack.encode(lesson), type=Lesson))

    assert contents(follower) == contents(shop_model)


def test_a_restored_model_goes_on_like_the_original(shop_model, shop_log):
    learned(shop_log[:2000], shop_model)
    restored = shop_model.copy(shop_model.rules)

    slates = [slates_of(it, learned(shop_log[2000:4000], it)[1]) for it in (shop_model, restored)]

    assert slates[0] == slates[1]
    assert contents(restored) == contents(shop_model)


def test_a_lesson_names_no_visitor():
    _, [step] = learned([view("somebody", item, id=f"event-{item}") for item in "abc"])
    stored = msgspec.msgpack.encode(step.lesson)
    assert b"somebody" not in stored
    assert b"event-" not in stored


def test_a_slate_holds_three_different_items_and_never_the_current_one(shop_model, shop_log):
    _, steps = learned(shop_log[:8000], shop_model)
    for event, slate in zip(shop_log, slates_of(shop_model, steps), strict=False):
        assert len(set(slate) - {"", event.item_id}) == 3


def test_without_a_catalogue_slates_fill_as_items_appear():
    learner, steps = learned([view("v", item) for item in "abcd"])
    slates = [set(slate) - {""} for slate in slates_of(learner.model, steps)]
    assert slates == [set(), {"a"}, {"a", "b"}, {"a", "b", "c"}]


def test_one_slate_in_twenty_explores_and_logs_its_probability(shop_model, shop_log):
    _, steps = learned(shop_log[:20_000], shop_model)
    slates = np.concatenate([step.results["slate"] for step in steps])[4000:]

    assert slates["explored"].mean() == pytest.approx(EXPLORATION, abs=0.007)
    assert slates["probability"][~slates["explored"]] == pytest.approx(1 - EXPLORATION)
    drawn = slates["probability"][slates["explored"]] / EXPLORATION
    assert np.isclose(drawn, 1 / 3).mean() == pytest.approx(1 / 3, abs=0.05)
    assert np.median(drawn) == pytest.approx(2 / 3 / 21)
    assert (np.diff(slates["scores"]) <= 0).all()


def test_a_refiled_item_leaves_its_old_concept():
    model = Model()
    model.file(dict.fromkeys("ab", Filing({"Old": 1})))
    model.file({"a": Filing({"New": 1})})

    leaders = model.arrays()["concepts"]["leaders"]["items"][1:]
    keys = model.tables.items["key"][leaders]
    assert [set(model.ids_of(row)) - {""} for row in keys] == [{"b"}, {"a"}]


def test_an_idle_visitor_is_stored_small_and_keeps_their_history():
    learner, _ = learned([view("v", "a"), view("v", "b"), view("other", "a", 31 * MINUTE)])

    assert len(learner.states["v"]) == 216
    assert learner.model.ids_of(unpack([learner.states["v"]])["history"])[:2] == ["b", "a"]


def test_a_visitor_in_a_newer_format_is_refused():
    with pytest.raises(FormatError, match="format 2"):
        unpack([b"\x02"])


def test_workers_that_learn_at_the_same_time_lose_little(shop_model, shop_log):
    def followed(workers):
        shared, states = shop_model.copy(shop_model.rules), {}
        for start in range(0, 40_000, 2000):
            rounds = []
            for worker in range(workers):
                own = [
                    it
                    for it in shop_log[start : start + 2000]
                    if int(it.visitor_id[8:]) % workers == worker
                ]
                known = {it.visitor_id: Known(states.get(it.visitor_id), 0) for it in own}
                rounds.append(step(shared.copy(shared.rules), known, own, 1 / workers))
            for stepped in rounds:
                shared.follow(stepped.lesson)
                states |= {who: it.state for who, it in stepped.visitors.items()}
        return sum(it.results["followed"].sum() for it in rounds)

    assert followed(4) > 0.95 * followed(1)


def test_only_items_with_traffic_take_rows(shop_model):
    learned([view("v", "tent-alder-1"), view("v", "pump-gale-1")], shop_model)
    arrays = shop_model.arrays()
    assert (len(arrays["items"]), len(arrays["next_rows"])) == (1 + 400, 1 + 2)


def test_buffers_of_the_wrong_size_are_refused(shop_model):
    buffers = shop_model.buffers() | {"terms": []}
    with pytest.raises(ValueError, match="terms"):
        Model.restored(*contents(shop_model)[:2], buffers, shop_model.rules)
