"""The reasons for the latest dead letters."""

import asyncio
from contextlib import suppress

import msgspec

from streams.events import DeadLetter
from streams.settings import Site
from streams.store.reading import read_to_end
from streams.store.topics import Lane, Topic, end_offsets

_LATEST, _LISTED = 200, 8
_QUOTED = 300  # characters


class Reason(msgspec.Struct):
    count: int
    latest: DeadLetter


async def dead_letter_reasons(site: Site) -> list[Reason]:
    lane, reasons = Lane(Topic.DEAD_LETTERS, 0), dict[str, Reason]()
    ends = await asyncio.to_thread(end_offsets, site, [lane])
    async for records in read_to_end(site, {lane: ends[lane] - _LATEST}):
        for record in records:
            with suppress(msgspec.DecodeError):
                letter = msgspec.json.decode(record.value or b"", type=DeadLetter)
                letter.reason, letter.value = letter.reason[:_QUOTED], letter.value[:_QUOTED]
                earlier = reasons.get(letter.reason)
                reasons[letter.reason] = Reason(1 + (earlier.count if earlier else 0), letter)
    return sorted(reasons.values(), key=lambda it: -it.count)[:_LISTED]
