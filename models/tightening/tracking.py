"""Keeps the search sessions of a batch's visitors. A search ends when its visit does."""

from collections.abc import Mapping

import msgspec
from xxhash import xxh3_64_intdigest

from trodden.models.tightening.search import Move, Search, Trail

_decode = msgspec.msgpack.Decoder(Search).decode


class Searches:
    """Visitors are named by their row in the batch."""

    def __init__(self, stored: Mapping[int, bytes]) -> None:
        self.open = {visitor: _decode(state) for visitor, state in stored.items()}
        self.ended: list[tuple[int, Trail]] = []

    def make(self, visitor: int, move: Move, time: int, name: str = "") -> None:
        """`name` is unique to the move. If it raises ImpossibleMoveError, nothing has changed."""
        search = self.open.get(visitor)
        if search is None:
            search = Search(Trail(xxh3_64_intdigest(name.encode()) >> 11))  # JSON keeps 53 bits
        search.make(move, time)
        self.open[visitor] = search
        if search.page == "end":
            self.ended.append((visitor, self.open.pop(visitor).trail))

    def abandon(self, visitor: int) -> None:
        if search := self.open.get(visitor):
            self.make(visitor, Move("leave"), search.trail.ended)

    def stored(self) -> dict[int, bytes]:
        return {visitor: msgspec.msgpack.encode(search) for visitor, search in self.open.items()}
