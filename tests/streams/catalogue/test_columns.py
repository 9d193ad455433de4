import tracemalloc
from itertools import compress, count
from random import Random

import pytest

from trodden.models.tightening.facets import SparseColumn
from trodden.streams.catalogue.index import AttributeColumns, SearchIndex
from trodden.streams.schemas.items import Item


def filled(column):
    cells = zip(*column, strict=True) if isinstance(column, SparseColumn) else enumerate(column)
    return {row: cell for row, cell in cells if cell}


@pytest.mark.parametrize("seed", range(8))
def test_after_any_changes_and_compactions_the_columns_hold_each_items_last_cells(seed):
    random, attributes, last = Random(seed), AttributeColumns(), {}
    numbers = count()
    for _ in range(6):  # each name is now usual, now rare and now absent
        shares = {name: random.choice([0, 0.02, 0.2, 0.3, 0.9, 1]) for name in "abcdef"}
        new_share = random.choice([0.2, 1])
        for _ in range(random.randrange(300)):
            is_new = not last or random.random() < new_share
            item_id = str(next(numbers)) if is_new else random.choice(list(last))
            cells = {it: random.choice("xy") for it in shares if random.random() < shares[it]}
            before, now = last.get(item_id), (cells, random.random() < 0.9)
            last[item_id] = now
            _, changed = attributes.put(Item(item_id, attributes=cells), offered=now[1])
            if before or now[1]:
                assert changed == (now != before)

        kept = [random.random() < 0.8 for _ in last]
        attributes, last = attributes.compacted(bytes(kept)), dict(compress(last.items(), kept))
        offered = [cells for cells, is_offered in last.values() if is_offered]
        columns = attributes.columns(bytes(attributes.searchable))
        for name in shares:
            expected = {row: it[name] for row, it in enumerate(offered) if name in it}
            assert filled(columns.get(name, [])) == expected


def test_memory_follows_the_cells_and_not_items_times_names():
    items = [Item(str(it), attributes={f"name {it % 500}": "xyz"[it % 3]}) for it in range(10_000)]

    tracemalloc.start()
    finder = SearchIndex(items).finder
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert len(finder.features) == 500
    assert finder.find({"name 7": "y"}).tolist() == list(range(7, 10_000, 1500))
    assert peak < 600 * len(items)  # a pointer for each item and name would take 4,000
