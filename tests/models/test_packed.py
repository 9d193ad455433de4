import pickle
from random import Random

import pytest

from tests.models.learning import contents
from trodden.models import packed
from trodden.models.ontology.catalogue import extract_features
from trodden.models.ontology.records import Listing, OntologyConfig
from trodden.models.recommend.hashing import keys_of
from trodden.models.recommend.model.delta import ModelDelta
from trodden.models.recommend.model.model import Model
from trodden.streams.catalogue.rows import RowsById
from trodden.streams.catalogue.spilled import SpilledList


@pytest.fixture(autouse=True)
def packing_early(monkeypatch):
    monkeypatch.setattr(packed, "LOOSE", 7)


@pytest.mark.parametrize("kind", [packed.PackedList, SpilledList])
def test_after_any_changes_and_pickling_it_holds_what_a_list_does(kind):
    random, values, expected = Random(0), kind(), []
    for step in range(300):
        more = ["é" * random.randrange(40) + str(step) for _ in range(random.randrange(1, 12))]
        values.extend(more)
        expected += more
        if step % 3 == 0:
            at = random.randrange(len(expected))
            values[at] = expected[at] = f"changed {at}"
        if step % 40 == 0:
            values = pickle.loads(pickle.dumps(values, 5))
        start, stop = (random.randrange(len(expected) + 5) for _ in range(2))
        assert values[start:stop] == expected[start:stop]

    assert list(values) == [values[at] for at in range(len(values))] == expected


def test_a_spilled_list_stays_in_memory_if_there_is_no_folder(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))

    assert list(SpilledList(map(str, range(100)))) == list(map(str, range(100)))
    assert "TMPDIR" in caplog.text


def test_a_spilled_list_moves_many_changes_to_its_file():
    values = SpilledList(["old"] * 100)
    values[0] = "new"
    assert values.repacked() is values
    for at in range(50):
        values[at] = "new"

    repacked = values.repacked()

    assert (list(repacked), repacked._changed) == (["new"] * 50 + ["old"] * 50, {})


def test_each_id_of_the_catalogue_keeps_its_row():
    item_ids = [f"item {it}" for it in range(500)]
    rows = pickle.loads(pickle.dumps(RowsById(item_ids[:250]), 5))

    assert list(map(rows.add, item_ids[250:])) == list(range(250, 500))
    assert dict(rows) == {item_id: row for row, item_id in enumerate(item_ids)}
    assert ("item 500" in rows, "" in rows) == (False, False)


def test_a_model_finds_its_ids_whether_packed_restored_or_reclaimed():
    model, item_ids = Model(), [f"item {it}" for it in range(100)]
    for start in range(0, 100, 5):
        items = [Listing(it, "a title") for it in item_ids[start : start + 5]]
        model.upsert(extract_features(items, OntologyConfig()))
    keys = keys_of([*item_ids, "", "unknown"])

    assert model.add_items(["item 3", "", "late", "item 99", "late"]) == ["late"]
    assert model.ids_of(keys) == [*item_ids, "", ""]
    assert [model.item_ids.get(it) for it in keys.tolist()] == [*item_ids, "", None]
    assert contents(Model.restored(model.stored())) == contents(model)

    model.apply(ModelDelta(deleted=item_ids[:50]))
    assert list(model.item_ids.values()) == ["", *item_ids[50:], "late"]
    assert model.ids_of(keys) == [""] * 50 + [*item_ids[50:], "", ""]
