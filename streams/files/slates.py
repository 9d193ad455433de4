"""Writes the slates of an evaluation as CSV."""

from pathlib import Path

import polars as pl

from trodden.models.arrays import Array
from trodden.models.recommend.model import Model
from trodden.streams.files.spreadsheet import not_a_formula
from trodden.streams.files.timeline import Timeline
from trodden.streams.files.times import ISO_UTC


def write_slates(out: Path, log: Timeline, slates: Array, model: Model) -> None:
    """`slates` has a row of item keys for each event of the log. Each view gets a row."""
    slots = [pl.lit(pl.Series(model.ids_of(keys))).replace("", None) for keys in slates.T]
    rows = log.rows.select(
        pl.from_epoch("time", "ms").dt.to_string(ISO_UTC).alias("timestamp"),
        "visitor_id",
        "item_id",
        slate=pl.concat_str(slots, separator="|", ignore_nulls=True),
    )
    texts = map(not_a_formula, ("visitor_id", "item_id", "slate"))
    rows.filter(pl.col("item_id") != "").with_columns(texts).write_csv(out)
