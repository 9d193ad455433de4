"""What a release with one signal, table or field fewer has stored must open with all else kept."""

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.recfunctions import drop_fields

from tests.models.learning import MINUTE, contents, learned, view, viewed_by
from trodden.models.errors import FormatError
from trodden.models.formats import copy_by_name
from trodden.models.recommend import format_1
from trodden.models.recommend.model import delta
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.model.storage import stored_model
from trodden.models.recommend.signals import SIGNALS, Signal
from trodden.models.recommend.visitor.record import CANDIDATES, visitor_type
from trodden.models.recommend.visitor.storage import VisitorBatch, pack, unpack
from trodden.models.recommend.weights import (
    COLD_START,
    LAYOUT,
    ONE,
    PAPER_START,
    VALUE_START,
    places_from,
)

LAST = list(Signal)[-1].name
OLDER_LAYOUT = {name: size for name, size in LAYOUT.items() if LAST not in name.split()}
OLDER_PLACES = places_from(OLDER_LAYOUT)


@pytest.fixture
def learner(shop_model, shop_log):
    return learned(shop_log[:3000], shop_model)[0]


def test_a_new_signal_table_and_field_start_at_zero(learner):
    model = learner.model
    arrays = model.arrays() | {"weights": model.tables.weights[OLDER_PLACES], "retired": np.ones(3)}
    arrays["items"] = drop_fields(arrays["items"], "revisits", usemask=False)
    del arrays["pair_keys"]
    older = stored_model(model.item_ids.values(), model.concept_names.values(), arrays)
    older.weight_layout = OLDER_LAYOUT

    opened = Model.restored(older)

    is_new = np.ones(len(model.tables.weights), bool)
    is_new[OLDER_PLACES] = False
    for added in (
        model.tables.weights[is_new],
        model.tables.items["revisits"],
        model.tables.pair_keys,
    ):
        assert added.any()
    model.tables.weights[is_new] = model.tables.items["revisits"] = model.tables.pair_keys[:] = 0
    assert contents(opened) == contents(model)


def test_a_model_from_before_the_cold_start_term_starts_it_as_a_new_one_does():
    model, layout = Model(), {name: it for name, it in LAYOUT.items() if name != "cold start"}
    arrays = model.arrays() | {"weights": model.tables.weights[places_from(layout)]}
    older = stored_model(model.item_ids.values(), model.concept_names.values(), arrays)
    older.weight_layout = layout

    assert Model.restored(older).tables.weights[COLD_START] == 7 * ONE


def test_a_delta_from_another_layout_changes_the_same_sections():
    layout = {"retired": 2, "linear TREND": 1, "position bias": 3}
    places, amounts = np.array([1, 2, 5], "<i4"), np.array([7, 8, 9], "<i4")
    changes = delta.WeightChanges(delta._packed(layout), places.tobytes(), amounts.tobytes())
    model = Model()

    model.apply(delta.ModelDelta(weights=changes))

    added = model.tables.weights - Model().tables.weights
    assert added[places_from(layout)[2:]].tolist() == [8, 0, 0, 9]
    assert added.sum() == 17


def test_an_open_session_from_before_a_signal_goes_on(learner, shop_log):
    state = learner.states[shop_log[2999].visitor_id]
    expected, older = unpack([state]), np.zeros(1, visitor_type(SIGNALS - 5))
    copy_by_name(older, expected)

    batch = VisitorBatch({"old": pack(older)[0] + b"a search", "new": state, "none": None})

    assert batch.searches == {0: b"a search"}
    assert expected["signals"][0, -5:].any()
    expected["signals"][0, -5:], batch.searches = 0, {}
    assert batch.updates()["old"].state == pack(expected)[0]
    assert batch.updates()["new"].state == state


def test_what_stored_visitors_name_by_number_keeps_its_number():
    assert [it.name for it in Signal][:29] == format_1._SIGNALS
    assert (VALUE_START, PAPER_START) == (256, 256 + 2**17)
    assert places_from(format_1.WEIGHT_LAYOUT).min() == 0  # every section of it has a place


def test_an_idle_visitor_is_stored_small_and_keeps_their_history():
    learner, _ = learned([view("v", "a"), view("v", "b"), view("other", "a", 31 * MINUTE)])

    assert len(learner.states["v"]) == 175
    assert viewed_by(learner, "v") == ["b", "a"]


@given(st.sets(st.integers(0, SIGNALS * CANDIDATES // 4 - 1)))
def test_an_open_session_is_stored_without_its_zeros(places):
    visitors = np.zeros(2, visitor_type(SIGNALS))
    visitors["active"], visitors["halfway_time"] = 1, -1  # the last of the section
    visitors["history"][:, 0] = 7
    signals = np.zeros(SIGNALS * CANDIDATES // 4, np.uint32)
    signals[list(places)] = 0x01000000
    visitors["signals"][1] = signals.view(np.uint8).reshape(SIGNALS, CANDIDATES)

    blank, state = pack(visitors)

    assert len(blank) == 144 + 4 * (15 + 3)  # what lasts, then the masks and three words
    assert len(state) == len(blank) + 4 * len(places)
    assert unpack([blank, state]).tobytes() == visitors.tobytes()


def test_a_state_that_is_cut_short_anywhere_is_refused():
    state = learned([view("v", "a"), view("v", "b")])[0].states["v"]
    for length in range(2, len(state)):
        with pytest.raises(FormatError, match="size"):
            unpack([state[:length], state])


def test_a_newer_format_is_refused(shop_model):
    with pytest.raises(FormatError, match="A visitor is in format 3"):
        unpack([b"\x03"])
    with pytest.raises(FormatError, match="delta is in format 3"):
        delta.decode_delta(msgspec.msgpack.encode({"format": 3, "weights": "of another kind"}))
    with pytest.raises(FormatError, match="model is in format 3"):
        Model.restored(msgspec.structs.replace(shop_model.stored(), format=3))


@pytest.mark.parametrize("name", ["terms", "weights"])
@pytest.mark.parametrize("times", [0, 3])
def test_a_section_of_the_wrong_size_is_refused(shop_model, name, times):
    stored = shop_model.stored()
    stored.arrays[name] *= times
    with pytest.raises(FormatError, match=name):
        Model.restored(stored)
