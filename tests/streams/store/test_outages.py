import asyncio

from streams.store.outages import pause_after


def test_an_error_without_a_message_is_named_by_its_type(caplog):
    asyncio.run(pause_after(TimeoutError()))
    assert caplog.messages == ["TimeoutError(). Trying again in a second."]
