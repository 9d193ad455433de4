import pytest

from trodden.models.ontology.families import family_keys
from trodden.models.ontology.records import Listing


def keys_of(*titles, **attributes):
    return family_keys([Listing(title, title, attributes=attributes) for title in titles])


@pytest.mark.parametrize(
    "titles",
    [
        ("Linen Shirt", "Linen shirt - Navy", "Linen Shirt - Sky Blue / XL", "Red Linen Shirt"),
        ("Trail Shoe (Black)", "Trail Shoe, size 42", "Trail Shoe in Dark Grey", "Trail Shoe XL"),
        ("Olive Oil, 500 ml", "Olive Oil, 1 l"),
        ("Regenjacke - Blau", "Regenjacke - Schwarz, Größe 38"),
        ("リネンシャツ【ブラック】", "リネンシャツ (ホワイト)"),
    ],
)
def test_a_product_in_other_colours_and_sizes_is_one_family(titles):
    [key] = set(keys_of(*titles))
    assert key != 0


@pytest.mark.parametrize(
    "titles",
    [
        ("Linen Shirt - Navy", "Linen Dress - Navy"),
        ("Red Sea", "Black Sea"),
        ("Green Tea", "Black Tea"),
        ("Apollo 11", "Apollo 13"),
        ("Learning C", "Learning C#", "Learning C++"),
        ("Floods in Spain", "Floods in Italy"),
    ],
)
def test_other_things_are_not(titles):
    assert len(set(keys_of(*titles))) == len(titles)


def test_an_item_names_its_own_colour_however_fanciful():
    shirts = [Listing(it, f"{it} Shirt", attributes={"Colour": it}) for it in ("Dusk", "Sea Foam")]
    assert len(set(family_keys(shirts))) == 1
    assert len(set(keys_of("Dusk Shirt", "Sea Foam Shirt"))) == 2


def test_two_brands_make_two_products():
    assert keys_of("Linen Shirt", brand="Alder") != keys_of("Linen Shirt", brand="Basalt")


def test_a_group_outranks_the_title():
    assert len(set(keys_of("Alfa", "Bravo", item_group_id="7"))) == 1
    assert keys_of("Alfa", item_group_id="7") != keys_of("Alfa", item_group_id="8")


def test_an_item_with_no_title_has_no_family():
    assert keys_of("", " - ", brand="Alder") == [0, 0]
