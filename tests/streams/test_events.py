import msgspec
import pytest

from trodden.streams.schemas.events import View, as_record

TIME = 1706693400123


def decode(timestamp):
    fields = {"id": "1", "type": "view", "visitor_id": "v", "item_id": "a", "timestamp": timestamp}
    return msgspec.json.decode(msgspec.json.encode(fields), type=View)


@pytest.mark.parametrize(
    "timestamp",
    ["2024-01-31T09:30:00.123Z", "2024-01-31 09:30:00.123", TIME / 1000, TIME, TIME * 1000],
)
def test_spellings_of_a_timestamp(timestamp):
    assert decode(timestamp).to_event().time == TIME


@pytest.mark.parametrize("timestamp", [-1, 1e300, "1969-12-31T23:59:59Z", "today", None])
def test_a_timestamp_that_is_no_time_is_refused(timestamp):
    with pytest.raises(msgspec.ValidationError, match="timestamp"):
        decode(timestamp)


def test_a_live_event_cannot_lie_in_the_future():
    event = decode("2099-01-01T00:00:00Z").to_event(arrival=TIME)
    assert (event.time, event.ingestion_time) == (TIME, TIME)


def test_an_event_survives_the_replay_topic(shop_log):
    event = msgspec.structs.replace(shop_log[0], time=7, ingestion_time=7, session_id="s")
    assert msgspec.json.decode(msgspec.json.encode(as_record(event)), type=View).to_event() == event
