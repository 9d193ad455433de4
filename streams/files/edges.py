"""Reads an editor's file of the ontology's edges."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from models.ontology.categories import concept_named
from models.ontology.outline import Outline
from models.ontology.records import Edge, Listing
from streams.files.table import Columns, Rejected, Table, read_table, require_usable

_COLUMNS = Columns(("parent", "child"), ("weight",))


def read_edges(path: Path, items: Sequence[Listing]) -> tuple[tuple[Edge, ...], list[Rejected]]:
    rows, rejected = read_table(path, _COLUMNS)
    weight, beta = pl.col("weight"), pl.col("beta")
    number = weight.str.strip_chars_end("% ").str.replace(",", ".").cast(pl.Float64, strict=False)
    rows = rows.with_columns(
        beta=number / pl.when(weight.str.ends_with("%")).then(100).otherwise(1)
    )

    outline, parents = Outline(items, ()), set(map(concept_named, rows["parent"]))
    known = [it for it in rows["child"] if outline.knows(it) or concept_named(it) in parents]
    table = Table(rows, rejected)
    for faulty, reason in [
        (pl.col("parent").str.contains(r"^[>|\s]*$"), pl.lit("it has no parent")),
        (
            ~pl.col("child").is_in(known),
            pl.format("the child '{}' is no item or concept", pl.col("child").str.head(40)),
        ),
        (
            (weight != "") & ~beta.is_between(0, 1).fill_null(False),
            pl.format("the weight '{}' is not a number from 0 to 1", weight.str.head(40)),
        ),
    ]:
        table = table.without(faulty, reason)
    require_usable(path, len(table.rows), table.rejected)
    edges = table.rows.select("parent", "child", "beta").iter_rows()
    return tuple(map(Edge._make, edges)), table.rejected
