"""Reads amounts such as `Rs. 2,92,667` or `38PS@5500rpm`, and cuts them into readable ranges."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from trodden.models.arrays import Array

RANGES = 6

_AGREEMENT = 0.8  # the share of a column that must be amounts of one kind
_AMOUNT = re.compile(
    r"[?~]?(?P<prefix>[$€£¥₹]|(?i:rs\.?|usd|eur|gbp|inr|chf))?\s*"
    r"(?P<number>-?\d(?:[\d.,]|[ '](?=\d{3}\b)){0,24})\s*"
    r"(?P<unit>[^\d@(]{0,16}?)\s*(?:[@(].*)?"
)
_AMBIGUOUS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 may be a thousand or about one
_MARKS = "[., ']"
_GROUPED = re.compile(rf"-?(\d+|\d{{1,3}}({_MARKS}\d{{2,3}})*{_MARKS}\d{{3}})")
_FAMILIES: list[dict[str, float]] = [
    {"mm": 1, "cm": 10, "m": 1000, "meter": 1000, "metre": 1000, "in": 25.4, "inch": 25.4},
    {"g": 1, "kg": 1000, "oz": 28.35, "lb": 453.6},
    {"ml": 1, "cc": 1, "l": 1000, "liter": 1000, "litre": 1000},
    {"w": 1, "kw": 1000, "ps": 735.5, "hp": 745.7, "bhp": 745.7},
    {"mb": 1, "gb": 1000, "tb": 1e6},
]
_UNITS = {
    spelling: (next(iter(family)), size)
    for family in _FAMILIES
    for name, size in family.items()
    for spelling in (name, name + "s")
}


class Amounts(NamedTuple):
    numbers: Array  # in the usual unit; NaN for a cell that is no such amount
    prefix: str
    unit: str

    def worded(self, number: float) -> str:
        digits = (f"{number:,}" if abs(number) >= 10_000 else str(number)).removesuffix(".0")
        gap = " " * (len(self.prefix) > 1)
        return f"{self.prefix}{gap}{digits} {self.unit}".strip()


def read_amounts(cells: Sequence[str], weights: Array) -> Amounts | None:
    """Read a column's distinct cells, each held by so many items, if it is one of amounts."""
    matches = [_AMOUNT.fullmatch(" ".join(normalize("NFKC", cell).split())) for cell in cells]
    forms = Counter[tuple[str, str]]()
    for match, weight in zip(matches, weights.tolist(), strict=True):
        if match:
            forms[match["prefix"] or "", match["unit"]] += weight
    if not forms:
        return None
    [((prefix, unit), _)] = forms.most_common(1)
    factors = {form: _factor(form, (prefix, unit)) for form in forms}
    usual_mark = _usual_mark([match["number"] for match in matches if match])
    numbers = np.array(
        [
            _number(it["number"], usual_mark) * factors[it["prefix"] or "", it["unit"]]
            if it
            else np.nan
            for it in matches
        ]
    )
    numbers = np.where(np.abs(numbers) < 1e6, numbers.round(9), numbers)  # conversions leave noise
    enough = weights[~np.isnan(numbers)].sum() >= _AGREEMENT * weights.sum()
    return Amounts(numbers, prefix, unit) if enough else None


def _factor(form: tuple[str, str], usual: tuple[str, str]) -> float:
    """What turns an amount of one currency and unit into the usual ones, or NaN."""
    (family, size), (usual_family, usual_size) = (
        _UNITS.get(unit.lower(), (unit.lower().removesuffix("s"), 1)) for _, unit in (form, usual)
    )
    if form[0].lower().strip(".") not in ("", usual[0].lower().strip(".")):
        return np.nan
    if not form[1]:  # a bare number among amounts
        return 1.0
    return size / usual_size if family == usual_family else np.nan


def _usual_mark(numbers: Sequence[str]) -> str:
    """The column's decimal mark, by which its ambiguous numbers are read."""
    marks = Counter(map(_decimal_mark, numbers))
    if marks[","] or marks["."]:
        return "," if marks[","] > marks["."] else "."
    # Fractions always cut to three places do not stand beside whole numbers; thousands do.
    grouped = any(map(str.isdigit, numbers)) and any("." in number for number in numbers)
    return "," if grouped else "."


def _decimal_mark(number: str) -> str | None:
    """The mark that the number shows to be the decimal one, if it shows that."""
    marks = re.findall("[.,]", number)
    if not marks or _AMBIGUOUS.fullmatch(number):
        return None
    last = str(marks[-1])
    return last if marks.count(last) == 1 else ".,".replace(last, "")


def _number(text: str, usual_mark: str) -> float:
    whole, _, fraction = text.partition(_decimal_mark(text) or usual_mark)
    if not (_GROUPED.fullmatch(whole) and (fraction.isdigit() or not fraction)):
        return np.nan
    return float(f"{re.sub(_MARKS, '', whole)}.{fraction}")


def range_edges(numbers: Array) -> Array:
    """Round numbers that cut these into ranges of about equal shares.

    >>> range_edges(np.arange(7, 1190)).tolist()
    [200.0, 400.0, 600.0, 800.0, 1000.0]
    """
    quantiles = np.unique(np.quantile(numbers, np.linspace(0, 1, RANGES + 1)))
    gaps = np.diff(quantiles)
    steps = 10 ** np.floor(np.log10(np.minimum(gaps[:-1], gaps[1:])))
    if (numbers == numbers.round()).all():
        steps = np.maximum(steps, 1)
    edges = np.unique((np.round(quantiles[1:-1] / steps) * steps).round(9))
    edges = edges[(edges > quantiles[0]) & (edges <= quantiles[-1])]
    # Where nearly all are one number, the others still make a range of their own.
    return edges if len(edges) else np.unique(numbers)[1:2]


def range_names(edges: Array, amounts: Amounts) -> list[str]:
    words = [amounts.worded(edge) for edge in edges.tolist()]
    between = (f"{low} to under {high}" for low, high in pairwise(words))
    return [f"under {words[0]}", *between, f"{words[-1]} and over"]
