"""Writes the slates of an evaluation as CSV."""

from pathlib import Path

import polars as pl

from models.arrays import Array
from models.recommend.model import Model
from streams.files.log import Log


def write_slates(out: Path, log: Log, slates: Array, model: Model) -> None:
    """`slates` has a row of item keys for each event of the log. Each view gets a row."""
    slots = [pl.lit(pl.Series(model.ids_of(keys))).replace("", None) for keys in slates.T]
    rows = log.rows.select(
        pl.from_epoch("time", "ms").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ").alias("timestamp"),
        "visitor_id",
        "item_id",
        slate=pl.concat_str(slots, separator="|", ignore_nulls=True),
    )
    texts = map(_not_a_formula, ("visitor_id", "item_id", "slate"))
    rows.filter(pl.col("item_id") != "").with_columns(texts).write_csv(out)


def _not_a_formula(column: str) -> pl.Expr:
    """Put an apostrophe before text that a spreadsheet would compute."""
    text = pl.col(column)
    computed = text.str.contains("^[=+@-]") & ~text.str.contains(r"^[+-]?[\d.|-]*$")
    return pl.when(computed).then("'" + text).otherwise(text).alias(column)
