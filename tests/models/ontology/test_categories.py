import pytest

from models.ontology.categories import concept_vectors


def test_two_paths_from_one_concept_are_averaged_or_maximised():
    filing = ["Books|Books > Fiction"]
    assert concept_vectors(filing)[0]["books"] == pytest.approx(0.95)
    assert concept_vectors(filing, "max")[0]["books"] == 1


def test_a_name_under_two_parents_is_two_concepts():
    men, women = concept_vectors(["Men > Shoes", "Women > Shoes"])
    assert men.keys() == {"men", "men > shoes"}
    assert women.keys() == {"women", "women > shoes"}


def test_case_spacing_and_empty_parts_do_not_matter():
    assert concept_vectors(["Dry\xa0 BAGS"]) == concept_vectors(["dry bags"])
    assert concept_vectors([" A>B> | ", ""]) == [{"a > b": 1, "a": 0.9}, {}]
