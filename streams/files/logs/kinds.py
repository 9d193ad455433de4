"""Reads the type of each event in a log, by Trodden's name for it or by a usual one."""

from collections.abc import Sequence

import polars as pl

from trodden.streams.files.columns import bare
from trodden.streams.files.formats.trackers import TRACKED
from trodden.streams.files.logs.moves import KINDS
from trodden.streams.files.table import Table, quoting

_USUAL = {
    "view": "page page_view view_item product_view product_viewed item_view viewed detail click",
    "cart": "product_added added_to_cart add_to_basket",
    "purchase": "order_completed transaction order buy purchased",
    "download": "file_download",
    "rating": "product_reviewed",
}
# A tracker's `click` leads off the site, and its other names of ours are a site's own events.
_NOT_A_TRACKERS = {"click", "track", *KINDS} - {"add_to_cart"}


def with_kinds(table: Table, feedback_types: Sequence[str]) -> Table:
    """Spell `type` as Trodden does, and add `deed`: the type if it is one of `deeds`, or null."""
    own = ["view", "session_end", *KINDS, *feedback_types]
    kinds = {bare(it): kind for kind in _USUAL.keys() & own for it in _USUAL[kind].split()}
    kinds |= {bare(kind): kind for kind in own}
    spelled = {it: kinds.get(bare(it)) if it else "view" for it in table.rows["type"].unique()}
    kind = pl.col("type").replace_strict(spelled, default=None, return_dtype=pl.String)
    table = table.having(kind=kind)
    unknown = pl.col("kind").is_null()
    if TRACKED in table.rows.columns:
        foreign = pl.col("type").str.to_lowercase().is_in(_NOT_A_TRACKERS - {*feedback_types})
        unwanted = (pl.col(TRACKED) != "") & (unknown | foreign)
        table = table.passing_over(unwanted, "events that are neither views nor rewarded")
    complaint = "is not view, session_end, a search event or named in TRODDEN_REWARDS"
    table = table.without(unknown, quoting("type", complaint))
    feedback = pl.when(pl.col("kind").is_in(list(feedback_types))).then("kind")
    return table.having(type=pl.col("kind"), feedback=feedback)
