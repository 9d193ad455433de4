"""Reads an editor's file of the ontology's edges."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from trodden.models.ontology.hierarchy import Hierarchy
from trodden.models.ontology.records import Edge, Listing, concept_named
from trodden.streams.files.account import Account
from trodden.streams.files.columns import ColumnNames
from trodden.streams.files.table import Table, quoting, read_table

_COLUMNS = ColumnNames(("parent", "child"), ("weight",))


def read_edges(path: Path, items: Sequence[Listing]) -> tuple[tuple[Edge, ...], Account]:
    rows, account = read_table(path, _COLUMNS)
    weight, beta = pl.col("weight"), pl.col("beta")
    number = weight.str.strip_chars_end("% ").str.replace(",", ".").cast(pl.Float64, strict=False)
    rows = rows.with_columns(
        beta=number / pl.when(weight.str.ends_with("%")).then(100).otherwise(1)
    )

    hierarchy, parents = Hierarchy(items, ()), set(map(concept_named, rows["parent"]))
    ids = {item.item_id for item in items}
    known = [
        it
        for it in rows["child"]
        if it in ids or hierarchy.knows(it) or concept_named(it) in parents
    ]
    table = Table(rows, account)
    for faulty, reason in [
        (pl.col("parent").str.contains(r"^[>|\s]*$"), pl.lit("it has no parent")),
        (~pl.col("child").is_in(known), quoting("child", "is no item or concept")),
        (
            (weight != "") & ~beta.is_between(0, 1).fill_null(False),
            quoting("weight", "is not a number from 0 to 1"),
        ),
    ]:
        table = table.without(faulty, reason)
    account.require_usable(len(table.rows))
    edges = table.rows.select("parent", "child", "beta").iter_rows()
    return tuple(map(Edge._make, edges)), account
