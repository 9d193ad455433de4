import asyncio
import threading

import pytest

from trodden.streams.config.site import Site
from trodden.streams.local.ports import free_ports
from trodden.streams.store.kafka.topics import ensure_topics
from trodden.streams.store.outages import UnreachableError, pause_after


def test_an_error_without_a_message_is_named_by_its_type(caplog):
    asyncio.run(pause_after(TimeoutError()))
    assert caplog.messages == ["TimeoutError(). Trying again in a second."]


def test_a_try_at_a_kafka_that_is_away_leaves_no_thread_behind():
    [closed], before = free_ports([0]), set(threading.enumerate())
    with pytest.raises(UnreachableError, match="ECONNREFUSED"):
        ensure_topics(Site("away", f"127.0.0.1:{closed}", ""))
    assert set(threading.enumerate()) <= before
