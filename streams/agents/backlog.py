"""Holds fetched entries, and hands them out merged by event time.

Learning from one partition after another would let the model see the future of some visitors
before the past of others, which costs much of its usefulness where content turns over fast.
"""

import heapq
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice, repeat

from trodden.streams.agents.fetches import TICK, Part
from trodden.streams.agents.intake import Entry, understand
from trodden.streams.events import ReplayEnd
from trodden.streams.store.topics import Lane, Topic, share_of

BATCH = 4000
_SMALLEST_BATCH = 250


@dataclass
class _Queue:
    position: int  # the offset after all that has been fetched
    entries: list[Entry] = field(default_factory=list)
    behind: bool = True
    patient_until: float = 0

    def expects_more(self) -> bool:
        return self.behind or time.monotonic() < self.patient_until


class Backlog:
    def __init__(self, starts: Mapping[Lane, int], deeds: tuple[str, ...] = ()) -> None:
        self._deeds = deeds
        self._queues = {lane: _Queue(start) for lane, start in starts.items()}

    def add(self, parts: Mapping[Lane, Part]) -> None:
        for lane, part in parts.items():
            queue = self._queues[lane]
            queue.entries += understand(lane.topic, part.records, self._deeds)
            queue.position, queue.behind = part.position, part.behind
            # A replay writes to all lanes at once, but they do not all arrive in one fetch.
            if part.records and lane.topic is Topic.REPLAY:
                queue.patient_until = time.monotonic() + TICK

    def take(self, topic: Topic) -> list[tuple[Lane, Entry]]:
        """The next batch. It stops where a lane runs dry whose next entry may be the earliest.

        It also stops at the end of a replay, whose sessions close before the next one begins.
        """
        queues = self._of(topic)
        awaited = [queue for queue in queues.values() if queue.expects_more()]
        if not all(queue.entries for queue in awaited):
            return []
        last = {id(queue.entries[-1]) for queue in awaited}
        lanes = (zip(repeat(lane), queue.entries) for lane, queue in queues.items())
        batch, taken = [], dict.fromkeys(queues, 0)
        for pair in islice(heapq.merge(*lanes, key=_order), _batch_size(topic, queues)):
            batch.append(pair)
            taken[pair[0]] += 1
            if id(pair[1]) in last or isinstance(pair[1].content, ReplayEnd):
                break
        for lane, number in taken.items():
            del queues[lane].entries[:number]
        return batch

    def next_offset(self, lane: Lane) -> int:
        queue = self._queues[lane]
        return int(queue.entries[0].record.offset) if queue.entries else queue.position

    def is_drained(self, lane: Lane) -> bool:
        return not (self._queues[lane].entries or self._queues[lane].behind)

    def full_lanes(self) -> frozenset[Lane]:
        return frozenset(lane for lane, it in self._queues.items() if len(it.entries) >= BATCH)

    def _of(self, topic: Topic) -> dict[Lane, _Queue]:
        return {lane: queue for lane, queue in self._queues.items() if lane.topic is topic}


def _batch_size(topic: Topic, lanes: Iterable[Lane]) -> int:
    """Within a batch a worker is blind to what the others learn, the more so the more they are."""
    share = 1 if topic is Topic.CATALOG else share_of(lanes)
    return max(int(BATCH * share**2), _SMALLEST_BATCH)


def _order(pair: tuple[Lane, Entry]) -> tuple[int, int]:
    return pair[1].time, pair[1].record.offset  # with coarse times, the lanes take turns
