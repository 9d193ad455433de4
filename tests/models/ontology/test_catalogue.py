from math import log

import numpy as np
import pytest
from msgspec.structs import replace

from trodden.models.errors import InputError
from trodden.models.ontology.catalogue import extract_features, features_of
from trodden.models.ontology.records import TERM, Edge, Listing, OntologyConfig
from trodden.models.recommend.hashing import short_keys

BOOKS = [
    Listing("fang", "wolf dog", "Books > Animals"),
    Listing("wild", "dog sledge", "Books > Animals"),
    Listing("potter", "wizard school", "Books > Magic"),
]


def concepts(categories, **ontology):
    return extract_features([Listing("a", categories=categories)], OntologyConfig(**ontology))[
        "a"
    ].concepts


def edited(*edges, items=BOOKS):
    return extract_features(items, OntologyConfig(edges=tuple(Edge(*edge) for edge in edges)))


def test_two_paths_from_one_concept_are_averaged_or_maximised():
    assert concepts("Books|Books > Fiction")["books"] == pytest.approx(0.95)
    assert concepts("Books|Books > Fiction", combine="max")["books"] == 1


def test_case_spacing_and_empty_parts_do_not_matter():
    assert concepts("Dry\xa0 BAGS") == concepts("dry bags")
    assert concepts(" A>B> | ") == {"a > b": 1, "a": 0.9}
    assert concepts("") == {}


def test_a_name_under_two_parents_is_two_concepts():
    assert not concepts("Men > Shoes").keys() & concepts("Women > Shoes").keys()


def test_beta_is_the_cosine_of_the_tf_idf_vectors():
    def unit(vector):
        return np.array(vector) / np.linalg.norm(vector)

    once, twice = 1 + log(4 / 2), 1 + log(4 / 3)  # the smoothed idf of a word in one and two texts
    fang, wild = unit([once, twice, 0, 0, 0]), unit([0, twice, once, 0, 0])
    potter = unit([0, 0, 0, 1, 1])
    animals, books = unit(fang + wild), unit(fang + wild + potter)

    expected = {
        "books > animals": fang @ animals,
        "books": 0.9 * (fang @ animals) * (animals @ books),
    }
    assert edited()["fang"].concepts == pytest.approx(expected, abs=1e-4)


def test_lsa_relates_items_by_words_that_go_together():
    pets = [Listing(f"{n}", "cat kitten") for n in range(5)] + [Listing("x", "tax law")]
    items = [*pets, Listing("a", "cat", "Pets"), Listing("b", "kitten", "Pets")]
    items += [Listing(f"law-{n}", "tax law") for n in range(3)]
    filler = [Listing(f"{n}-{m}", f"w{n}a w{n}b") for n in range(62) for m in range(3)]

    betas = [
        extract_features(items + filler, OntologyConfig(similarity=it))["a"].concepts["pets"]
        for it in ("tfidf", "lsa")
    ]

    assert betas == pytest.approx([0.707, 1], abs=0.02)


def test_titles_give_concepts_where_there_are_no_categories():
    features = extract_features([Listing(it.item_id, it.title) for it in BOOKS], OntologyConfig())
    assert features["fang"].concepts.keys() == features["wild"].concepts.keys() == {"dog"}


def test_an_item_added_later_gets_the_features_that_it_would_have_had():
    assert extract_features(BOOKS[:1], OntologyConfig(), BOOKS) == {"fang": edited()["fang"]}


def test_an_editor_reweighs_adds_and_removes_edges():
    features = edited(
        ("Animals", "fang", 0.5),
        ("books", "Books>animals", 0.8),
        ("Nature", "Animals", 0.2),
        ("Animals", "wild", 0),
        ("Magic", "wild", None),
    )

    expected = {"books > animals": 0.5, "books": 0.9 * 0.8 * 0.5, "nature": 0.9 * 0.2 * 0.5}
    assert features["fang"].concepts == pytest.approx(expected)
    assert features["fang"].elementary == ["books", "nature"]
    assert features["wild"].concepts.keys() == {"books > magic", "books"}


def test_the_papers_example_of_a_specific_edge_overriding_a_general_one():
    edges = ("Fiction", "life", 0.1), ("Fiction", "Literature", 0.8), ("Literature", "life", 0.1)
    assert edited(*edges, items=[Listing("life")])["life"].concepts["fiction"] == 0.086


def test_a_page_stands_for_its_concept_and_so_does_an_item_with_children():
    page = Listing("/animals", page_of="Books > Animals", categories="Books > Animals > Dogs")
    features = edited(("fang", "wild", 1), items=[*BOOKS, page])

    assert features["/animals"].page_of == "books > animals"
    assert features["/animals"].concepts["books > animals"] == 1
    assert features["wild"].concepts[features["fang"].page_of] == 1


@pytest.mark.parametrize(
    ("edge", "message"),
    [
        (("Books > Animals", "Books", 1), "cycle: books > animals → books → books > animals"),
        (("Animals", "fang", 1), "Give its path"),
        *((("Books", "Magic", it), r"β\(books, books > magic\)") for it in (-1, 1.5, np.nan)),
    ],
)
def test_an_editors_mistake_is_named(edge, message):
    with pytest.raises(InputError, match=message):
        edited(edge, items=[*BOOKS, Listing("bear", categories="Toys > Animals")])


def test_an_elementary_concept_is_kept_however_deep_the_item_lies():
    features = edited(items=[Listing("a", categories=">".join("abcdefghijkl"))])["a"]
    assert (len(features.concepts), features.elementary) == (8, ["a"])


def test_an_items_terms_are_its_words_its_concept_and_the_site():
    features = edited(items=[Listing("a", "Wolf-dog, wolf 42", "Pets")])["a"]
    wolf, dog = 1 + log(4), 1 + log(2)  # the title counts twice

    terms = np.frombuffer(features.terms, TERM)

    assert terms["key"].tolist() == short_keys(["wolf", "dog", "> pets", ""]).tolist()
    words = np.rint(1000 * np.array([wolf, dog]) / np.hypot(wolf, dog))
    assert terms["thousandths"].tolist() == [*words, 200, 50]


def test_every_part_of_a_large_catalogue_gets_the_same_features():
    copies = [replace(it, item_id=f"{it.item_id} {n}") for n in range(3000) for it in BOOKS]
    features = extract_features(copies, OntologyConfig())
    assert all(it == features[f"{name.split()[0]} 0"] for name, it in features.items())
    assert features["fang 2999"] != features["potter 2999"]


def test_a_load_in_parts_keeps_its_order_and_what_the_editor_said(monkeypatch):
    items = [replace(it, item_id=f"{it.item_id} {n}") for it in BOOKS for n in range(40)]
    items.append(Listing("shelf", "spells", page_of="Books > Magic"))
    edges = [("Magic", "fang 0", 0.5), ("potter 39", "wild 0", 0.7), ("Gifts", "Animals", 0.3)]
    whole = edited(*edges, items=items)

    monkeypatch.setattr("trodden.models.ontology.catalogue.PART", 10)
    in_parts = edited(*edges, items=items)

    assert in_parts != whole  # since the words' weights differ
    assert list(in_parts) == [it.item_id for it in items]
    for item_id, features in in_parts.items():
        assert features.concepts.keys() == whole[item_id].concepts.keys()
        assert features.page_of == whole[item_id].page_of
    assert in_parts["fang 0"].concepts["books > magic"] == 0.5


def test_a_mistake_about_the_last_part_is_named_before_any_item_is_ready(monkeypatch):
    monkeypatch.setattr("trodden.models.ontology.catalogue.PART", 10)
    items = [Listing(str(n), categories="Men > Shoes") for n in range(99)]
    items.append(Listing("last", categories="Women > Shoes"))
    with pytest.raises(InputError, match="may be 'men > shoes' or 'women > shoes'"):
        next(features_of(items, OntologyConfig(edges=(Edge("Sale", "Shoes"),))))
