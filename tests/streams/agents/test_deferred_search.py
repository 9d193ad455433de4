from aiokafka import ConsumerRecord

from tests.models.learning import contents
from tests.streams.running import recovered, with_database
from trodden.streams.agents.claiming import claim
from trodden.streams.agents.fetches import PartitionFetch
from trodden.streams.agents.task import Task
from trodden.streams.config.settings import Learning
from trodden.streams.schemas.items import Item
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.producer import encode
from trodden.streams.store.kafka.topics import CATALOG, Partition, Topic
from trodden.streams.store.replica import load_replica


async def begin(database, partition):
    lease, offsets = await claim(database, await recovered(database), [partition])
    return Task(database, Learning(), Erasures(), lease, offsets, await load_replica(database))


def test_the_catalogues_owner_finds_a_large_loads_neighbours_when_it_is_quiet(site, monkeypatch):
    monkeypatch.setattr("trodden.models.recommend.model.nearest.EXACT_UP_TO", 50)
    monkeypatch.setattr("trodden.streams.agents.cataloguing._SEARCHED_AT_ONCE", 60)
    items = [Item(str(at), f"pair{at // 2}") for at in range(100)]
    records = [
        ConsumerRecord("", 0, at, 1, 1, it.item_id.encode(), encode(it), None, 0, 0, ())
        for at, it in enumerate(items)
    ]

    async def work(database):
        owner = await begin(database, CATALOG)
        other = await begin(database, Partition(Topic.EVENTS, 0))
        await owner.process({CATALOG: PartitionFetch(records, len(records), behind=False)})
        await other.process({}, sweep=True)
        assert len(other.replica.model.deferred(1000)) == 100

        for left in 40, 0:
            await owner.process({}, sweep=True)
            assert len((await load_replica(database)).model.deferred(1000)) == left
        head = owner.replica.delta_id
        await owner.process({}, sweep=True)

        replica = await load_replica(database)
        assert replica.delta_id == head
        assert contents(replica.model) == contents(owner.replica.model)
        nearest = replica.model.tables.similar["items"][1:101, 0] - 1
        assert nearest.tolist() == [at ^ 1 for at in range(100)]

    with_database(site, work)
