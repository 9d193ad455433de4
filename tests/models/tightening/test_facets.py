import numpy as np
import pytest

from trodden.models.tightening.facets import facet_of
from trodden.models.tightening.quantities import read_amounts


def held(name, column):
    facet = facet_of(name, column)
    rows = facet.postings.toarray()[:, :-1]
    return [[facet.values[at] for at in np.flatnonzero(row)] for row in rows]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["Rs. 2,92,667", "Rs. 9,500"], [292_667, 9500]),
        (["$1,234.50", "$1,234", "12"], [1234.5, 1234, 12]),
        (["1.234,50 €", "1.234 €", "12,5 €", "1 234,5 €"], [1234.5, 1234, 12.5, 1234.5]),
        (["23.6 km/litre", "?12.5 km/litre", "14,2 km/litre"], [23.6, 12.5, 14.2]),
        (["38PS@5500rpm", "83PS@6000rpm", "73.55 kW", "100 ps"], [38, 83, 100, 100]),
        (["1652 mm", "1700mm", "1.5 m", "0.125 m", "180 mm"], [1652, 1700, 1500, 125, 180]),
        (["2.498", "798"], [2498, 798]),
        (["2\u202f498", "7\xa0000"], [2498, 7000]),
        (["2.498", "0.798", "3"], [2.498, 0.798, 3]),
        (["-5", "0.5", "1 (approx.)"], [-5, 0.5, 1]),
        (["1 kg", "2 kg", "3 kg", "4 kg", "5 litres"], [1, 2, 3, 4, np.nan]),
        (["$1", "$2", "$3", "$4", "€5"], [1, 2, 3, 4, np.nan]),
    ],
)
def test_amounts_with_units(cells, numbers):
    found = read_amounts(cells, np.ones(len(cells), int)).numbers
    assert found.tolist() == pytest.approx(numbers, nan_ok=True)


@pytest.mark.parametrize(
    "cells", [["185/60R15"], ["2024-01-31"], ["16.5:1"], ["2 Zone", "Manual"], ["31.01.2024"]]
)
def test_what_only_starts_with_a_digit_is_no_amount(cells):
    assert read_amounts(cells, np.ones(len(cells), int)) is None


def test_many_amounts_are_cut_into_round_ranges():
    column = [f"{it} cc" for it in range(605, 1800, 5)] + ["", "n/a"]
    values = held("engine", column)

    assert facet_of("engine", column).values[:2] == ["under 800 cc", "800 cc to under 1000 cc"]
    assert values[column.index("800 cc")] == ["800 cc to under 1000 cc"]
    assert values[-3:] == [["1600 cc and over"], [], []]


def test_a_column_that_is_nearly_all_one_amount_still_has_ranges():
    assert facet_of("fee", ["0"] * 900 + [f"{it}.5" for it in range(20)]).values == [
        "under 0.5",
        "0.5 and over",
    ]


def test_few_amounts_stand_alone_in_rising_order():
    assert facet_of("nights", ["14", "7", "7.0", "3"]).values == ["3", "7", "14"]
    assert facet_of("batch", ["123456789012", "123456789013"] * 9).values[1] == "123,456,789,013"
    assert facet_of("length", ["1.1 m", "1100 mm", "7 mm", "7 mm"]).values == ["7 mm", "1100 mm"]


def test_spellings_of_one_value_count_together():
    assert held("colour", ["Red", "RED", "Red", "-"]) == [["Red"], ["Red"], ["Red"], []]


def test_lists_are_split_and_names_with_commas_are_not():
    assert held("modes", ["Eco, Sport", "Eco", "Sport|Eco"])[::2] == [["Eco", "Sport"]] * 2
    assert held("place", ["Bath, UK", "Rome, Italy"]) == [["Bath, UK"], ["Rome, Italy"]]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("column 1", [str(it) for it in range(200)]),
        ("article", [str(40_000_000 + 977 * it) for it in range(200)]),
        ("JourneyCode", [str(7 * it) for it in range(200)]),
        ("brandId", ["a", "b"] * 100),
        ("hotel", [f"Hotel {it // 3}" for it in range(300)]),
        ("text", ["a long story " * 10, "another long story " * 10] * 100),
        ("blank", ["", "NA"]),
    ],
)
def test_what_does_not_group_items_is_no_feature(name, column):
    assert facet_of(name, column) is None


def test_prices_are_a_feature_even_if_no_two_are_equal():
    assert len(facet_of("price", [str(199 + 37 * it) for it in range(200)]).values) == 6


def test_a_long_column_of_distinct_cells_is_a_feature_if_they_list_few_values():
    numbers = range(51_000)
    tags = [f"a{it % 37}|b{it % 41}|c{it % 43}" for it in numbers]
    assert len(facet_of("tags", tags).values) == 37 + 41 + 43
    assert facet_of("notes", [f"note {it} of many" for it in numbers]) is None
