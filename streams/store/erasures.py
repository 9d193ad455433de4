"""Remembers who has been erased and when, by a hash of their id, so that they stay erased."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import aclosing
from hashlib import sha256
from typing import Literal

import msgspec

from models.recommend.event import Event
from streams.settings import Site
from streams.store.parcels import Parcels, encode
from streams.store.reading import mirror
from streams.store.topics import Lane, Topic


class _Erasure(msgspec.Struct):
    time: int  # epoch milliseconds
    format: Literal[1] = 1


def _key(visitor_id: str) -> bytes:
    return sha256(visitor_id.encode()).hexdigest().encode()


def erasure_records(visitor_ids: Iterable[str], time: int) -> Parcels:
    return {Lane(Topic.ERASURES, 0): [(_key(it), encode(_Erasure(time)), ()) for it in visitor_ids]}


class Erasures:
    def __init__(self, table: Mapping[bytes, bytes] = {}) -> None:
        """`table` is what their topic holds."""
        self._table = table
        self.loaded = asyncio.Event()

    async def follow(self, site: Site) -> None:
        async with aclosing(mirror(site, Topic.ERASURES)) as tables:
            async for self._table in tables:
                self.loaded.set()

    def cover(self, event: Event) -> bool:
        """Whether the event happened before its visitor was erased. The erasing itself has not."""
        if not self._table or event.deed == "erase":
            return False
        named = filter(None, (event.visitor_id, event.anonymous_id))
        records = filter(None, (self._table.get(_key(who)) for who in named))
        time = min(event.time, event.clock)
        return any(time <= msgspec.json.decode(it, type=_Erasure).time for it in records)
