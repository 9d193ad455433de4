"""Makes Faust deliver whole fetches, from offsets that the agent chooses.

Faust spends more on each event than learning from it takes, and commits offsets whether or not
the agent succeeded. So here one fetch is one event, and the offsets that count are in Redis.
This is the only module that relies on the internals of Faust and of aiokafka's consumer.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import faust
import uvloop
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.consumer.fetcher import Fetcher
from aiokafka.errors import KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from trodden.models.errors import ServiceError
from trodden.streams.agents.fetches import TICK, Fetch, FetchControl, FetchPlan, PartitionFetch
from trodden.streams.config.site import Site
from trodden.streams.store.kafka.clients import client_options, unusable
from trodden.streams.store.kafka.groups import group_of
from trodden.streams.store.kafka.topics import INPUTS, Partition

# A commit costs as much as a hundred records. So after a fetch of more than a few, records collect
# for a while: so many seconds for each further one, and at most so many.
_FEW, _LINGER, _LONGEST_LINGER = 40, 0.0007, 0.15
_REPORT_INTERVAL = 5  # seconds between commits to Kafka, which are only for tools that show lag

_Assigned: TypeAlias = Mapping[TopicPartition, Partition]
Agent: TypeAlias = Callable[[AsyncIterator[Fetch]], Awaitable[None]]


class _Thread(driver.AIOKafkaConsumerThread):
    _plan: FetchPlan | None = None
    _number = 0
    _resume_at = 0.0
    _reported = 0.0
    _reporting: asyncio.Task[None] | None = None

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        consumer._fetch_max_wait_ms = 100  # a long poll of idle partitions holds up the busy ones
        return consumer

    @faust.Service.task
    async def _raise_group_errors(self) -> None:
        """aiokafka stops at one, such as a missing ACL, until it is asked. Faust never asks."""
        while not self.should_stop:
            self._ensure_consumer()._coordinator.check_errors()
            await self.sleep(1)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        return {}

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would warn that nothing is ever acknowledged."""

    async def _fetch_records(self, consumer: AIOKafkaConsumer, *_: Any, **__: Any) -> Any:
        subscription = consumer._subscription
        if subscription.reassignment_in_progress or not consumer.assignment():
            await asyncio.sleep(TICK)
            return {}
        control: FetchControl = self.app.fetch_control  # type: ignore[attr-defined]
        assignment, plan = subscription.subscription.assignment, control.plan
        partitions = {assigned: control.partition(assigned) for assigned in sorted(assignment.tps)}
        if plan is None or plan.assignment is not assignment:
            fetch = Fetch(assignment, list(partitions.values()), None, 0, {})
            await asyncio.sleep(TICK / 5)
        else:
            by_partition = await self._follow(consumer, plan, partitions)
            fetch = Fetch(assignment, list(partitions.values()), plan, self._number, by_partition)
        carrier = next(iter(partitions))
        if carrier not in consumer.assignment():
            return {}
        return {carrier: [ConsumerRecord(*carrier, 0, 0, 0, None, fetch, None, 0, 0, ())]}

    async def _follow(
        self, consumer: AIOKafkaConsumer, plan: FetchPlan, partitions: _Assigned
    ) -> dict[Partition, PartitionFetch]:
        if plan is not self._plan:
            self._plan, self._number = plan, 0
            for assigned, partition in partitions.items():
                consumer.seek(assigned, plan.starts[partition])
            consumer._fetcher._proc_fetch_request = partial(self._send_fetch, consumer._fetcher)
        self._number += 1
        wanted = {it for it in partitions if partitions[it] not in plan.paused} or set(partitions)
        try:
            fetched = await super()._fetch_records(consumer, wanted, timeout=TICK)
        except (OffsetOutOfRangeError, NoOffsetForPartitionError):
            self._number += 1  # at a gap the agent looks up the partitions' offsets again
            return {}
        assignment: Any = plan.assignment
        by_partition = {}
        for assigned, partition in partitions.items():
            state = assignment.state_value(assigned)
            if assignment.active and state.has_valid_position:
                behind = state.lso is None or state.position < state.lso
                records = list(fetched.get(assigned, ()))
                by_partition[partition] = PartitionFetch(records, state.position, behind)
        if fetched and not any(it.behind for it in by_partition.values()):
            linger = _LINGER * (sum(map(len, fetched.values())) - _FEW)
            self._resume_at = time.monotonic() + min(linger, _LONGEST_LINGER)
        self._report(consumer, plan, partitions)
        return by_partition

    async def _send_fetch(self, fetcher: Fetcher, *request: Any) -> Any:
        """aiokafka would send the next at once, and so get only a few records."""
        with suppress(asyncio.CancelledError):  # which it takes for a fetch with no records
            await asyncio.sleep(self._resume_at - time.monotonic())
            return await Fetcher._proc_fetch_request(fetcher, *request)

    def _report(self, consumer: AIOKafkaConsumer, plan: FetchPlan, partitions: _Assigned) -> None:
        async def commit(applied: Mapping[Partition, int]) -> None:
            with suppress(KafkaError):
                await consumer.commit({it: applied[partitions[it]] for it in partitions})

        is_due = plan.applied and time.monotonic() > self._reported + _REPORT_INTERVAL
        if is_due and (self._reporting is None or self._reporting.done()):
            self._reported = time.monotonic()
            self._reporting = asyncio.create_task(commit(plan.applied))


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _Thread:
        loops = {"loop": self.loop, "thread_loop": uvloop.new_event_loop()}
        thread = _Thread(self, beacon=self.beacon, **loops)
        thread._close_thread_loop_on_stop = True
        return thread

    def on_buffer_full(self, tp: TP) -> None:
        """Faust would stall for a second. The full queue is backpressure enough."""


class _Transport(driver.Transport):
    Consumer = _Consumer


class _AsFetched(faust.Schema):  # type: ignore[type-arg]
    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class _WithoutProducer(BootStrategy):
    enable_kafka_producer = False


class _App(faust.App):
    fetch_control: FetchControl

    BootStrategy = _WithoutProducer

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self, loop=self.loop)


def _credentials(site: Site) -> faust.auth.Credentials | None:
    access, context = site.access, client_options(site).get("ssl_context")
    if access.username:
        login = {"username": access.username, "password": access.password}
        return faust.SASLCredentials(**login, mechanism=access.mechanism, ssl_context=context)
    return faust.SSLCredentials(context) if context else None


def _new_app(control: FetchControl, scratch: str) -> _App:
    app = _App(
        group_of(control.site),
        broker=[f"kafka://{server}" for server in control.site.kafka.split(",")],
        broker_credentials=_credentials(control.site),
        broker_heartbeat_interval=1,
        broker_session_timeout=6,  # how long a dead worker's partitions wait; the least allowed
        broker_max_poll_records=100_000,
        consumer_auto_offset_reset="none",  # records must not be skipped in silence
        consumer_metadata_max_age_ms=3000,  # how long added partitions wait
        consumer_max_fetch_size=1 << 20,
        stream_buffer_maxsize=2,
        stream_wait_empty=False,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        datadir=scratch,
        env={},  # or BROKER_URL, APP_VERSION and dozens of other variables would override these
        loop=asyncio.get_running_loop(),
    )
    app.fetch_control = control
    return app


async def run_agent(control: FetchControl, agent: Agent) -> None:
    """Run a Faust app with this one agent on the input topics, until either of them fails."""
    ended = asyncio.get_running_loop().create_future()

    async def learn(stream: Any) -> None:
        try:
            await agent(stream)
        except Exception as error:  # Faust would restart the agent and carry on past the fetch
            ended.set_exception(error)

    with TemporaryDirectory() as scratch:
        app = _new_app(control, scratch)
        topics = (topic.of(control.site) for topic in INPUTS)
        app.agent(app.topic(*topics, schema=_AsFetched(), acks=False))(learn)
        try:
            await app.start()
            while not (app.crashed or ended.done()):
                await asyncio.wait([ended], timeout=1)
        finally:
            await app.stop()
    if ended.done():
        ended.result()
    if isinstance(app.crash_reason, KafkaError):
        raise unusable(control.site, app.crash_reason)
    raise ServiceError(f"Faust failed: {app.crash_reason!r}")
