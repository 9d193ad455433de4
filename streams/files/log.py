"""Reads a file of events into a log that is sorted by time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from xxhash import xxh3_64_hexdigest, xxh3_128

from models.arrays import Array
from models.errors import InputError
from models.recommend.event import ENCODED, Event
from models.recommend.keys import keys_of
from models.tightening.search import Move
from streams.events import MAX_ID, Item
from streams.files.moves import COLUMNS, KINDS, with_moves
from streams.files.table import Columns, Rejected, Table, read_table, require_usable
from streams.files.times import read_times

_COLUMNS = Columns(("timestamp", "visitor_id"), ("item_id", "id", "type", "session_id", *COLUMNS))
_IDS = ("id", "visitor_id", "item_id", "session_id")
_BATCH = 4000

_decode_move = msgspec.json.Decoder(Move).decode


class Log(NamedTuple):
    rows: pl.DataFrame  # the first fields of Event in its order, then `search` as JSON and `deed`
    rejected: list[Rejected]

    def events(self, start: int, end: int) -> list[Event]:
        *fields, moves, deeds = self.rows[start:end]
        events = list(map(Event, *(column.to_list() for column in fields)))
        for at in moves.is_not_null().arg_true():
            events[at].search = _decode_move(moves[at])
        for at in deeds.is_not_null().arg_true():
            events[at].deed = deeds[at]
        return events

    def batches(self, start: int = 0) -> Iterator[list[Event]]:
        return (self.events(row, row + _BATCH) for row in range(start, len(self.rows), _BATCH))

    def encoded(self) -> Array:
        """What the protocol needs of each event."""
        events = np.zeros(len(self.rows), ENCODED)
        events["visitor"] = self.rows["visitor_id"].rank("dense").to_numpy()
        events["item"] = keys_of(self.rows["item_id"])
        events["session"] = keys_of(self.rows["session_id"])
        events["time"] = self.rows["time"].to_numpy()
        plain = self.rows["search"].is_null() & self.rows["deed"].is_null()
        events["closes"] = (events["item"] == 0) & plain.to_numpy()
        return events

    def digest(self) -> str:
        """The same for any file that holds the same events, however it spells them."""
        digest = xxh3_128()
        for rows in self.rows.iter_slices():
            digest.update(rows.write_csv(include_header=False).encode())
        return digest.hexdigest()


def read_log(path: Path, items: Sequence[Item] = (), deeds: Sequence[str] = ()) -> Log:
    """`items` are the catalogue that the log's searches were made in; `deeds` earn rewards."""
    rows, rejected = read_table(path, _COLUMNS)
    try:
        times = read_times(rows["timestamp"])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    kind = _plain(pl.col("type")).replace("", "view")
    spellings = pl.select(_plain(pl.lit(pl.Series(deeds, dtype=pl.String)))).to_series()
    deed = kind.replace_strict(
        dict(zip(spellings, deeds, strict=True)), default=None, return_dtype=pl.String
    )
    table = _usable(Table(rows.with_columns(kind, deed=deed, time=times), rejected))
    rows, rejected = with_moves(table, items)
    require_usable(path, len(rows), rejected)

    item = pl.when(pl.col("type") == "view").then("item_id").otherwise(pl.lit(""))
    rows = rows.with_columns(item_id=item).sort("time", maintain_order=True)
    fields = _ids(rows), "visitor_id", "item_id", "time", pl.col("time").alias("clock")
    return Log(rows.select(*fields, "session_id", "search", "deed"), rejected)


def _plain(kind: pl.Expr) -> pl.Expr:
    return kind.str.to_lowercase().str.replace_all("[ -]", "_")


def _usable(table: Table) -> Table:
    def quoting(column: str, complaint: str) -> pl.Expr:
        return pl.format(f"the {column} '{{}}' {complaint}", pl.col(column).str.head(40))

    for faulty, reason in [
        (pl.col("time").is_null(), quoting("timestamp", "is not a time from 1970 on")),
        (pl.col("visitor_id") == "", pl.lit("it has no visitor_id")),
        (
            ~pl.col("type").is_in(["view", "session_end", *KINDS]) & pl.col("deed").is_null(),
            quoting("type", "is not view, session_end, a search event or named in TRODDEN_REWARDS"),
        ),
        ((pl.col("type") == "view") & (pl.col("item_id") == ""), pl.lit("it has no item_id")),
        *(
            (pl.col(name).str.len_chars() > MAX_ID, quoting(name, f"is over {MAX_ID} characters"))
            for name in _IDS
        ),
        (
            (pl.col("id") != "") & ~pl.struct("visitor_id", "id").is_first_distinct(),
            quoting("id", "repeats an earlier one of the same visitor"),
        ),
    ]:
        table = table.without(faulty, reason)
    return table


def _ids(rows: pl.DataFrame) -> pl.Series:
    """Each row's own id, or else a hash of its fields and of how many rows like it came before."""
    fields = ["time", "visitor_id", "item_id", "session_id", "type"]
    occurrence = pl.int_range(pl.len()).over(fields)
    texts = rows.select(pl.concat_str(*fields, occurrence, separator="\n").cast(pl.Binary))
    hashes = pl.Series(map(xxh3_64_hexdigest, texts.to_series()), dtype=pl.String)
    return rows["id"].zip_with(rows["id"] != "", hashes)
