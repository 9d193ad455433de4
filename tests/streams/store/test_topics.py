from contextlib import closing

import pytest
from aiokafka.partitioner import DefaultPartitioner
from hypothesis import given
from hypothesis import strategies as st
from kafka import KafkaAdminClient
from msgspec.structs import replace

from models.errors import ServiceError
from streams.store.topics import PARTITIONS, Topic, ensure_topics, home_partition


@given(st.text(min_size=1))
def test_home_is_where_another_client_sends_the_key(visitor_id):
    partitions = list(range(PARTITIONS))
    expected = DefaultPartitioner()(visitor_id.encode(), partitions, partitions)
    assert home_partition(visitor_id) == expected


def test_topics_are_made_once(site):
    ids = ensure_topics(site)
    assert len(set(ids.values())) == len(Topic)
    assert ensure_topics(site) == ids


def test_a_topic_with_too_few_partitions_is_refused(site):
    narrow = replace(site, name="narrow")
    with closing(KafkaAdminClient(bootstrap_servers=site.kafka)) as admin:
        layout = {"num_partitions": 2, "replication_factor": 1}
        admin.create_topics({"narrow.events": layout}, wait_for_metadata=True)

    with pytest.raises(ServiceError, match=r"narrow\.events needs 8 partitions"):
        ensure_topics(narrow)
