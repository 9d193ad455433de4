"""Keeps text that is written to a CSV file from being run by a spreadsheet."""

import polars as pl


def not_a_formula(column: str) -> pl.Expr:
    """Put an apostrophe before text that a spreadsheet would compute."""
    text = pl.col(column)
    computed = text.str.contains("^[=+@-]") & ~text.str.contains(r"^[+-]?[\d.|-]*$")
    return pl.when(computed).then("'" + text).otherwise(text).alias(column)
