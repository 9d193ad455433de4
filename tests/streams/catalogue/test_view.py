import asyncio

from hypothesis import given
from hypothesis import strategies as st

from trodden.streams.catalogue.view import CatalogueView
from trodden.streams.schemas.items import Item, block_key, decode_item
from trodden.streams.store.kafka.producer import encode
from trodden.streams.web.backfill import scope_of

IDS = ["a", "b", "c", "sku"]
COLOURS = ["red", "blue"]


def record_of(item):
    return item.item_id.encode(), encode(item)


items = st.builds(
    Item,
    st.sampled_from(IDS),
    attributes=st.dictionaries(st.sampled_from(["colour", "trim"]), st.sampled_from(COLOURS)),
    variants=st.lists(st.sampled_from(["sku", "code"])).map(tuple),
    in_stock=st.booleans(),
)
keys = st.sampled_from([*map(str.encode, IDS), *map(block_key, IDS)])
records = items.map(record_of) | st.tuples(keys, st.sampled_from([None, b"{}"]))


def indexed(catalogue, *filtered_by):
    async def index():
        catalogue.loaded.set()
        async with asyncio.TaskGroup() as tasks:
            indexing = tasks.create_task(catalogue.keep_indexed())
            found = await catalogue.index(filtered_by)
            indexing.cancel()
        return found

    return asyncio.run(index())


def found_in(index, **filters):
    return sorted(index.item_ids[row] for row in index.finder.find(filters))


@given(st.lists(st.lists(records, max_size=8), max_size=5))
def test_after_any_changes_only_each_keys_last_well_formed_record_counts(batches):
    catalogue, last, offered = CatalogueView(None), {}, []
    for batch in batches:
        catalogue.apply(batch)
        last |= {key: it for key, it in batch if it != b"{}" or key.decode() not in IDS}
        listed = {it: (record := last.get(it.encode())) and decode_item(record) for it in IDS}
        offered = [
            name
            for name, it in listed.items()
            if it and it.in_stock and not last.get(block_key(name))
        ]
        assert [it for it in IDS if catalogue.on_offer(it)] == offered
        assert {it: catalogue.item(it) for it in IDS} == listed
        for variant in "sku", "code":
            claims = [it.item_id for it in listed.values() if it and variant in it.variants]
            is_alias = len(claims) == 1 and not listed.get(variant)
            assert catalogue.product_of(variant) == (claims[0] if is_alias else variant)

    index = indexed(catalogue)
    assert [index.item_ids[row] for row in index.rows_of(["unknown", *IDS])] == offered
    if reds := [it for it in offered if listed[it].attributes.get("colour") == "red"]:
        assert found_in(index, colour="red") == reds


def test_a_column_that_is_no_feature_is_made_ready_away_from_the_requests():
    catalogue = CatalogueView(None)
    catalogue.apply(
        record_of(Item(f"{it}", attributes={"ean": f"E{it // 2}"})) for it in range(3000)
    )

    index = indexed(catalogue, "EAN")

    assert not index.finder.unready(["EAN"])
    assert found_in(index, EAN=["e1400", "e0", "none"]) == ["0", "1", "2800", "2801"]


def scope_in(categories, category, **filters):
    catalogue = CatalogueView(None)
    catalogue.apply(record_of(Item(name, categories=it)) for name, it in categories.items())
    indexed(catalogue)
    scope = asyncio.run(scope_of(catalogue, filters, category))
    return [scope.search_index.item_ids[row] for row in scope.rows], scope.warnings


def test_a_slates_category_holds_beside_its_filters_and_an_unknown_one_is_named():
    shop = {"mug": "Kitchen>Cups", "cup": "Kitchen>Cups|Sale", "pan": "Kitchen>Pans|Sale"}

    assert scope_in(shop, category="Kitchen>Cups") == (["mug", "cup"], [])
    assert scope_in(shop, category="Kitchen>Cups", categories="sale") == (["cup"], [])
    for catalogue in shop, {"mug": ""}, {}:
        found, [warning] = scope_in(catalogue, category="Garden")
        assert not found
        assert "category 'Garden'" in warning
