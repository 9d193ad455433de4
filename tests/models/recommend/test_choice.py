import numba
import numpy as np

from models.recommend.choice import predict
from models.recommend.cmac import CELLS, TILINGS, cell
from models.recommend.signal import SIGNALS, Signal
from models.recommend.visitor import CANDIDATES
from models.recommend.weights import CHOICE_SIZE, ONE
from tests.models.learning import learned, record_of, slates_of, view


def test_the_chances_are_a_softmax_over_a_linear_term_and_the_cmac(shop_model, shop_log):
    learner, _ = learned(shop_log[:5000], shop_model)
    visitor = record_of(learner, shop_log[4999].visitor_id)
    scratch = shop_model.workspace.scratch[0]

    numba.njit(predict)(shop_model.tables.weights, scratch, visitor)

    weights, signals = shop_model.tables.weights[:CHOICE_SIZE:2] / ONE, visitor["signals"]
    wide = signals.astype(np.uint64)
    cells = [[cell(wide, tiling, it) for it in range(CANDIDATES)] for tiling in range(TILINGS)]
    logits = weights[CELLS : CELLS + SIGNALS] @ signals / 64 + weights[np.array(cells)].sum(axis=0)
    np.testing.assert_allclose(scratch["chance"], np.exp(logits) / np.exp(logits).sum(), rtol=1e-2)


def test_it_learns_that_visitors_turn_back_even_among_items_it_has_never_seen():
    def detour(number):
        path = [f"{name}-{number}" for name in ("a", "b", "c", "d", "b")]
        return [view(f"v{number}", item) for item in path]

    learner, steps = learned([event for number in range(300) for event in detour(number)])

    assert slates_of(learner.model, steps)[-2][0] == "b-299"


def test_a_served_slate_is_marked_as_shown_and_a_computed_one_is_not(shop_model):
    served = ["pump-gale-2", "not-in-the-catalogue"]
    events = [view("live", "tent-alder-1", served=served), view("replayed", "tent-alder-1")]
    learner, steps = learned(events, shop_model)

    live = record_of(learner, "live")
    shown = live["candidates"][live["signals"][Signal.SLOT] > 0]
    assert sorted(shop_model.ids_of(shown)) == sorted(served)
    assert slates_of(shop_model, steps)[0] == [*served, ""]
    assert not record_of(learner, "replayed")["signals"][Signal.SLOT].any()


def test_only_the_slate_that_was_clicked_earns_the_reward(shop_model):
    def follows(slate_id):
        first = view(f"v-{slate_id}", "tent-alder-1", id="first", served=["pump-gale-2"])
        second = view(f"v-{slate_id}", "pump-gale-2", slate_id=slate_id)
        return learned([first, second], shop_model)[1][0].results["followed"][1]

    assert [follows("first"), follows(""), follows("another")] == [True, True, False]
