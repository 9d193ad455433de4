"""Events in order of time, held in memory as a table."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from trodden.models.arrays import Array
from trodden.models.recommend.event import ENCODED, Event
from trodden.models.recommend.hashing import keys_of
from trodden.models.tightening.search import Move

_BATCH = 4000

_decode_move = msgspec.json.Decoder(Move).decode


class Timeline(NamedTuple):
    rows: (
        pl.DataFrame
    )  # the first fields of Event in its order, then `search` as JSON and `feedback`

    def events(self, start: int, end: int) -> list[Event]:
        *fields, moves, feedback_types = self.rows[start:end]
        events = list(map(Event, *(column.to_list() for column in fields)))
        for at in moves.is_not_null().arg_true():
            events[at].search = _decode_move(moves[at])
        for at in feedback_types.is_not_null().arg_true():
            events[at].feedback = feedback_types[at]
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
        plain = self.rows["search"].is_null() & self.rows["feedback"].is_null()
        events["closes"] = (events["item"] == 0) & plain.to_numpy()
        return events
