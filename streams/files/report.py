"""Writes the experiments of an evaluation as one HTML page that needs nothing else."""

from collections.abc import Mapping
from datetime import datetime
from math import floor, log10
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from trodden.models.evaluation.comparison import Outcome

METHODS = {
    "trodden": "Trodden",
    "frozen": "Trodden, frozen",
    "paper": "The paper's policy",
    "paper_shared": "The paper's, sharing a concept",
    "sequential_rules": "Sequential rules",
    "vstan": "VSTAN",
    "item_to_item": "Item-to-item",
    "top_n_category": "Top-N from category",
}
SLICES = {
    "new_items": "New items",
    "first_view": "First view",
    "returning": "Returning",
    "unseen_next": "Not yet seen",
}


class Axis(NamedTuple):
    end: float  # it starts at 0
    ticks: list[float]

    @classmethod
    def up_to(cls, most: float) -> "Axis":
        unit = 10 ** floor(log10(most / 5))
        step = next(size * unit for size in (1, 2, 5, 10) if most / (size * unit) <= 6)
        return cls(most, [step * tick for tick in range(floor(most / step) + 1)])

    def percent(self, value: float) -> float:
        return round(100 * value / self.end, 2)


def share(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"  # noqa: RUF001


def span(interval: tuple[float, float] | None) -> str:
    return share(None) if interval is None else " to ".join(map(share, interval))


def minute(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def write_report(
    out: Path, source: str, outcomes: Mapping[str, Outcome], examples: Mapping[str, list[str]]
) -> None:
    """`examples` has, for some experiments, the items that it is about."""
    pages = Environment(
        loader=PackageLoader("trodden.streams.files", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"share": share, "span": span, "minute": minute, "grouped": "{:,.0f}".format}
    page = pages.get_template("report.html").render(
        source=source,
        outcomes=outcomes,
        examples=examples,
        axes=_axes,
        methods=METHODS,
        slices=SLICES,
    )
    out.write_text(page, encoding="utf-8")


def _axes(outcome: Outcome) -> tuple[Axis, Axis]:
    shares = (usefulness for curve in outcome.curves.values() for _, usefulness in curve)
    return Axis.up_to(max(outcome.views, 5)), Axis.up_to(1.1 * max(0.05, *shares))
