import asyncio

import pytest

from tests.streams.running import produce
from trodden.streams.agents.faust_app import run_agent
from trodden.streams.agents.fetches import FetchControl, FetchPlan
from trodden.streams.store.kafka.topics import INPUTS, Partition, Topic, partitions_of

PARTITION = Partition(Topic.EVENTS, 2)

# Faust uses deprecated parts of the standard library.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


class DoneError(Exception):
    pass


def test_an_agent_gets_whole_fetches_from_where_it_asks_and_its_failure_ends_the_app(site):
    produce(
        site, Topic.EVENTS, [b"%d" % number for number in range(100)], partition=PARTITION.number
    )
    control, seen = FetchControl(site), []

    async def agent(fetches):
        starts = [90, 40]
        async for fetch in fetches:
            found = fetch.by_partition.get(PARTITION)
            arrived = fetch.plan is control.plan and found and found.records
            if arrived:
                seen.append(([int(it.value) for it in found.records], found.position, found.behind))
            if arrived and not starts:
                raise DoneError
            if arrived or control.plan is None:
                assert set(fetch.partitions) == set(partitions_of(site, *INPUTS))
                offsets = dict.fromkeys(fetch.partitions, 0) | {PARTITION: starts.pop(0)}
                control.plan = FetchPlan(fetch.assignment, offsets)

    with pytest.raises(DoneError):
        asyncio.run(asyncio.wait_for(run_agent(control, agent), 60))

    assert seen == [(list(range(90, 100)), 100, False), (list(range(40, 100)), 100, False)]
