from trodden.streams.store.health import LagMeter
from trodden.streams.store.kafka.topics import Partition, Topic

PARTITIONS = [Partition(Topic.REPLAY, number) for number in range(3)]
OWNERS = {"replay/0": "one", "replay/1": "one", "replay/2": "two"}


def test_a_stall_is_a_worker_that_has_records_waiting_and_applies_none_of_them():
    meter = LagMeter(None)

    def stalled(time, ends, applied):
        meter.note(
            time, *(dict(zip(PARTITIONS, it, strict=True)) for it in (ends, applied)), OWNERS
        )
        return meter.latest.stalled

    assert stalled(0, (5, 5, 5), (5, 5, 5)) == 0
    assert stalled(100, (50, 50, 5), (5, 5, 5)) == 0  # they have only just come
    assert stalled(200, (50, 50, 5), (9, 5, 5)) == 0  # one partition waits for the other
    assert stalled(300, (50, 50, 8), (20, 5, 5)) == 0
    assert stalled(400, (50, 50, 9), (30, 5, 5)) == 100  # the second worker's; the first works
    assert meter.latest.lag == {"replay": 69}
    assert stalled(500, (50, 50, 9), (50, 50, 9)) == 0
