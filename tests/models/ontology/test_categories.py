import pytest

from models.ontology.categories import concept_vectors


def test_two_paths_from_one_concept_are_averaged_or_maximised():
    filing = ["Books|Books > Fiction"]
    assert concept_vectors(filing)[0]["Books"] == pytest.approx(0.95)
    assert concept_vectors(filing, "max")[0]["Books"] == 1


def test_a_name_under_two_parents_is_two_concepts():
    men, women = concept_vectors(["Men > Shoes", "Women > Shoes"])
    assert men.keys() == {"Men", "Men > Shoes"}
    assert women.keys() == {"Women", "Women > Shoes"}


def test_spacing_and_empty_parts_do_not_matter():
    assert concept_vectors([" A>B> | ", ""]) == [{"A > B": 1, "A": 0.9}, {}]
