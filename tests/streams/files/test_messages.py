import json
from contextlib import suppress
from hashlib import blake2b, sha256

import msgspec
import pytest
from aiokafka import ConsumerRecord

from tests.streams.files.messages import (
    CONSENTS,
    NOON,
    REFUSALS,
    as_bytes,
    segment,
    snowplow,
    snowplow_action,
)
from trodden.models.errors import InputError
from trodden.streams.agents.intake import decode_records
from trodden.streams.agents.sources import UnreadableTopicError
from trodden.streams.agents.translating import decode_messages
from trodden.streams.config.settings import Learning
from trodden.streams.files.logs.columns import OTHER_KINDS
from trodden.streams.files.logs.log import scan_log
from trodden.streams.files.messages.events import UNNAMED_PAGES, MessageReader
from trodden.streams.files.messages.items import ItemNames
from trodden.streams.files.messages.rows import RowReader
from trodden.streams.files.messages.visitors import key_fingerprint
from trodden.streams.schemas.items import Deletion, Item
from trodden.streams.schemas.mappings import TopicMapping
from trodden.streams.store.kafka.topics import Topic

MUG = Item("mug", title="Blue mug", url="https://shop.example/p/mug", variants=("MUG-L",))
STAMP = 1_706_702_400_000  # which is noon too
KEY = "a key for these tests"


@pytest.fixture(autouse=True)
def _with_a_key(monkeypatch):
    monkeypatch.setenv("TRODDEN_VISITOR_KEY", KEY)


def hashed(text):
    """As the manual has a site work it out."""
    return blake2b(text.encode(), key=sha256(KEY.encode()).digest(), digest_size=16).hexdigest()


def message(value, offset=0):
    return ConsumerRecord("clicks", 0, offset, STAMP, 0, None, as_bytes(value), None, 0, 0, ())


def reader(items=(), **mapping):
    names = ItemNames()
    names.apply(items)
    return MessageReader(TopicMapping(**mapping), names, Learning())


def meaning(value, items=(), **mapping):
    found = reader(items, **mapping).read(message(value))
    if isinstance(found, str):
        return found
    [event] = json.loads(msgspec.json.encode(found.events))
    assert (found.time, event.pop("timestamp"), event.pop("format")) == (STAMP, NOON, 1)
    return event


ANON = {"id": "m", "visitor_id": "anon"}
SNOWPLOW = {"id": "e", "visitor_id": "anon", "session_id": "s"}
LINES = [{"item_id": "mug", "quantity": "2", "price": "9.5", "variant_id": "MUG-L"}]
ORDER = {"order_id": "7", "items": LINES, "value": "19", "currency": "EUR"}
BOUGHT = {"sku": "MUG-L", "quantity": 2, "price": 9.5}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (segment("Product Viewed", product_id=17), ANON | {"type": "view", "item_id": "17"}),
        (segment("Product Added", sku="MUG-L"), ANON | {"type": "cart", "item_id": "mug"}),
        (
            segment("Order Completed", order_id=7, products=[BOUGHT], revenue=19, currency="eur"),
            ANON | ORDER | {"type": "purchase"},
        ),
        (
            segment("Order Refunded", order_id=7, total="$9.50"),
            ANON | {"type": "refund", "order_id": "7", "value": "9.5", "currency": "USD"},
        ),
        (
            segment(None) | {"type": "identify", "userId": 42},
            {"type": "login", "id": "m", "visitor_id": "42", "anonymous_id": "anon"},
        ),
        (snowplow("page_view"), SNOWPLOW | {"type": "view", "item_id": "mug"}),
        (
            snowplow_action(
                "transaction",
                ("product", {"id": "MUG-L", "quantity": 2, "price": 9.5}),
                ("transaction", {"transaction_id": "7", "revenue": 19, "currency": "EUR"}),
            ),
            SNOWPLOW | ORDER | {"type": "purchase"},
        ),
        (
            snowplow("event", se_action="sign_in", user_id="42"),
            SNOWPLOW | {"type": "login", "visitor_id": "42", "anonymous_id": "anon"},
        ),
        (
            {"event_id": 5, "anonymous_id": None, "user_id": 0, "product_id": 17.0, "ts": STAMP},
            {"type": "view", "id": "5", "visitor_id": "0", "item_id": "17"},
        ),
        (
            ANON | {"order_id": 7, "items": [BOUGHT], "value": 19, "currency": "EUR"},
            ANON | ORDER | {"type": "purchase"},
        ),
        (
            ANON | {"type": "login", "anonymous_id": "before"},
            ANON | {"type": "login", "anonymous_id": "before"},
        ),
        (ANON | BOUGHT, ANON | {"type": "view", "item_id": "mug"}),
        (segment("Video Played"), OTHER_KINDS),
        (segment("click", product_id=17), OTHER_KINDS),
        (snowplow("page_ping"), OTHER_KINDS),
        ({"type": "heartbeat"}, OTHER_KINDS),
        (segment(None) | {"type": "identify"}, "logins that lack one of their two ids"),
        (segment(None) | {"type": "page"}, "pages that are no item (see --pattern)"),
        (ANON | {"order_id": 7, "status": "cancelled"}, "cancelled or voided orders"),
        (ANON | {"item_id": "mug", "consent": False}, "events without consent"),
        (None, "empty records"),
    ],
)
def test_what_a_record_means(value, expected):
    assert meaning(value, [MUG]) == expected


@pytest.mark.parametrize(
    "time",
    [
        *(STAMP // 1000, STAMP * 1000, f"{STAMP // 1000}.0", "2024-01-31 13:00:00+01:00"),
        *("2024-01-31 12:00:00 UTC", 20240131120000, "31/Jan/2024:12:00:00 +0000", None),
    ],
)
def test_a_time_is_read_as_in_a_file_or_else_is_kafkas(time):
    assert meaning(ANON | {"item_id": "a", "time": time})["item_id"] == "a"


@pytest.mark.parametrize(
    "wrap", [b"\0\0\0\0\x07%s", b"\xef\xbb\xbf %s\n", b'{"schema":{},"payload":%s}']
)
def test_json_is_found_inside_what_converters_put_round_it(wrap):
    assert meaning(wrap % as_bytes(ANON | {"item_id": "a"}))["item_id"] == "a"


@pytest.mark.parametrize("kind", ["view", "cart", "purchase", "refund", "login"])
def test_no_record_that_refuses_consent_becomes_an_event(kind):
    value = ANON | {"type": kind, "item_id": "mug", "order_id": 7, "user_id": 42}
    assert {meaning(value | {"consent": it}) for it in REFUSALS} == {"events without consent"}
    assert {meaning(value | {"consent": it})["type"] for it in CONSENTS} == {kind}


@pytest.mark.parametrize(
    "address", ["Ann@X.org", "203.0.113.9", "203.0.113.9.1706693400", "2001:db8::1"]
)
def test_no_address_becomes_an_id(address):
    def ids(**fields):
        event = meaning({"item_id": "mug"} | fields)
        return [event.get(it) for it in ("visitor_id", "session_id", "anonymous_id")]

    kept = hashed(address.lower())
    for kind in "view", "cart", "purchase", "refund", "session_end":
        assert ids(type=kind, user_id=address, session_id=address) == [kept, kept, None]
    guest = hashed(f"session:{address.lower()}")
    assert ids(user_id="guest", session_id=address) == [guest, kept, None]
    assert ids(type="login", user_id=address, anonymous_id="a") == [kept, None, "a"]
    assert ids(type="login", user_id="u", anonymous_id=address) == ["u", None, kept]


@pytest.mark.parametrize("fault", ["another key", "added with none", "the worker has none"])
def test_a_worker_with_the_wrong_key_stops_at_the_first_address(monkeypatch, tmp_path, fault):
    def visitors(*ids):
        records = [message({"user": it, "item": 1}) for it in ids]
        entries = decode_messages(reader(key_fingerprint=added), records)
        return [it.content.visitor_id for it in entries]

    added = key_fingerprint()
    assert visitors("ann@x.org") == [hashed("ann@x.org")]
    if fault == "another key":
        monkeypatch.setenv("TRODDEN_VISITOR_KEY", "another secret altogether")
    else:
        (tmp_path / "file").touch()
        monkeypatch.setenv("TRODDEN_HOME", str(tmp_path / "file" / "home"))
        monkeypatch.delenv("TRODDEN_VISITOR_KEY")
    if fault == "added with none":
        added = key_fingerprint()
        monkeypatch.setenv("TRODDEN_VISITOR_KEY", KEY)

    assert visitors("GA1.2.34.56", "shop-1::42") == ["GA1.2.34.56", "shop-1::42"]
    with pytest.raises(UnreadableTopicError, match=r"an address in clicks.*TRODDEN_VISITOR_KEY"):
        visitors("ann@x.org")


def test_a_mapping_names_nested_fields():
    value = {"who": {"ref": 0}, "user": {"ref": 9}, "what": [{"ref": 3}], "id": "m", "do": "view"}
    columns = {"visitor_id": "who.ref", "item_id": "what.ref", "type": "do", "user_id": "user.ref"}
    view, login = (meaning(value | {"do": it}, columns=columns) for it in ("view", "login"))
    assert view == {"type": "view", "id": "m", "visitor_id": "0", "item_id": "3"}
    assert login == {"type": "login", "id": "m", "visitor_id": "9", "anonymous_id": "0"}
    with pytest.raises(InputError, match="cannot set 'colour'"):
        reader(columns={"colour": "c"})


def test_a_page_is_an_item_by_the_catalogue_the_pattern_or_its_path():
    page = snowplow("page_view")
    assert meaning(page) == UNNAMED_PAGES
    assert meaning(page, pages_are_items=True)["item_id"] == "/p/mug"
    assert meaning(page, pattern="from=(.+)")["item_id"] == "home"


def test_the_catalogue_is_followed_as_it_changes():
    names, page = ItemNames(), message(snowplow("page_view"))
    read = MessageReader(TopicMapping(), names, Learning()).read
    assert read(page) == UNNAMED_PAGES
    names.apply([MUG])
    assert read(page).events[0].item_id == "mug"
    names.apply([Deletion("mug"), Item("cup", url=MUG.url)])
    assert read(page).events[0].item_id == "cup"


def test_an_event_with_no_id_is_named_by_its_place():
    value = {"user": 1, "item": 2, "time": NOON}
    first, again, other = (reader().read(message(value, at)).events[0].id for at in (0, 0, 1))
    assert first == again != other


def test_a_long_order_is_several_events_with_ids_of_their_own():
    lines = [{"product_id": number, "price": 1} for number in range(700)]
    events = reader().read(message(segment("Order Completed", order_id=7, products=lines))).events
    assert [(len(it.items), it.order_id) for it in events] == [(500, "7"), (200, "7")]
    assert events[0].id == "m" != events[1].id


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"\0\0\0\0\x01\x08anon\x06mug", "Avro or Protobuf"),
        (b"\x0a\x04anon\x12\x03mug", "such as Avro or Protobuf"),
        (b"Obj\x01\x04", "it is Avro\\."),
        (b'{"visitor_id": ', "not one JSON object"),
        (b'{"a":' * 5000, "not one JSON object"),
        (b'{"visitor_id": "\xff"}', "not one JSON object"),
        ([ANON], "not one JSON object"),
        ({"item_id": "a", "visitor_id": "null"}, "it has no visitor_id"),
        (ANON | {"type": "view"}, "it has no item_id"),
        (ANON | {"item_id": "a" * 1025}, "is over 1024 characters"),
        (ANON | {"item_id": "a", "time": "soon"}, "'soon' is not a time"),
        (ANON | {"item_id": "a", "time": "03/04/2024 10:00"}, "the day or the month"),
        (ANON | {"product_id": "a", "article_id": "b"}, "could be the item_id"),
        (ANON | {"order_id": 1, "price": "lots"}, "the price 'lots' is no number"),
        (ANON | {"order_id": 1, "price": "1,234"}, "whether 1,234 is 1234 or"),
        (ANON | {"order_id": 1, "items": [{"id": "a", "price": 1e15}]}, "from 0 to"),
    ],
)
def test_an_unusable_record_says_why(value, reason):
    with pytest.raises(ValueError, match=reason):
        reader().read(message(value))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (b'" x', "JSON is malformed: expected ',' or '}'"),
        (b'\xff"', "Invalid UTF-8 encoded string"),
    ],
)
def test_like_faults_have_one_reason_wherever_in_a_record_they_are(fault, cause):
    for name in b"a", b"a longer name":
        with pytest.raises(ValueError, match="JSON") as raised:
            reader().read(message(b'{"visitor_id": "' + name + fault + b"}"))
        assert str(raised.value) == f"it is not one JSON object ({cause})"


def test_a_topic_gives_the_events_that_its_export_does(tmp_path):
    calls = [
        segment("Product Viewed", message="1", sku="MUG-L"),
        segment(None, message="2", url="/p/mug") | {"type": "page"},
        segment("Product Added", message="3", product_id="mug"),
        segment("Order Completed", message="4", order_id=7, products=[BOUGHT], currency="EUR"),
        segment("Order Refunded", message="5", order_id=7, total=9.5, currency="EUR"),
    ]
    (path := tmp_path / "calls.jsonl").write_bytes(b"\n".join(map(as_bytes, calls)))
    from_file = scan_log(path, [MUG], ["cart"]).whole().records()
    from_topic = [reader([MUG]).read(message(it)).events[0] for it in calls]
    assert [it.to_event() for it in from_topic] == [it.to_event() for it in from_file]


def test_plain_records_give_the_same_events_from_a_topic_and_from_a_file(tmp_path):
    bought = {"sku": "MUG-L", "quantity": 2, "price": 9.5, "currency": "EUR"}
    people = [{"user_id": it} for it in ("ann", "Ann@X.org", "203.0.113.9", "10.0.0.1.1706693400")]
    people += [{"user_id": "guest", "session_id": it} for it in ("s", "ann@x.org", "2001:db8::1")]
    people += [{"user_id": "bo", "consent": it} for it in (True, False, "no")]
    guests = [{}, {"email": "Cy@X.org"}, {"user_id": 0, "email": "di@x.org"}, {"email": "none"}]
    actions = [{"item_id": "mug"}, {"type": "cart", "sku": "MUG-L"}, {"url": "/p/mug"}]
    actions += [{"type": it, "order_id": 1} | bought for it in ("purchase", "refund")]
    records = [who | what for who in people for what in actions]
    records += [who | bought | {"order_id": 2 + at} for at, who in enumerate(guests)]
    records += [{"user_id": "ann", "order_id": 9, "status": "cancelled"} | bought]
    for at, record in enumerate(records):
        record |= {"id": f"e{at}", "timestamp": STAMP + at}
        if "order_id" in record:
            record["order_id"] = f"{record['order_id']}-{at // len(actions)}"
    (path := tmp_path / "events.jsonl").write_bytes(b"\n".join(map(as_bytes, records)))

    from_file = [it.to_event() for it in scan_log(path, [MUG], ["cart"]).whole().records()]
    meanings = map(reader([MUG]).read, map(message, records))
    from_topic = [event.to_event() for it in meanings for event in getattr(it, "events", ())]
    assert from_topic == from_file
    assert len(from_file) == 8 * len(actions) + len(guests)


ODD = [None, True, -1, 1e308, 10**30, "", " ", "9" * 40, "1e99", "\0", "é" * 2000, [], {}, [[{}]]]
ODD += [{"a": [1]}, [None], "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "-5", "¥1"]


def damaged(value):
    """Each way of putting an odd value in the place of one."""
    yield from ODD
    places = value.items() if isinstance(value, dict) else ()
    for name, inner in places:
        yield from (value | {name: it} for it in damaged(inner))
    if isinstance(value, list):
        yield from ([it] for it in damaged(value[0]))


@pytest.mark.parametrize(
    "value",
    [
        segment("Order Refunded", order_id=7, products=[BOUGHT], total=19, currency="EUR"),
        ANON | BOUGHT | {"order_id": 7, "refunded": 1, "line_total": 3, "session_id": 1},
        ANON | {"type": "login", "user_id": 1},
        ANON | {"type": "view", "url": "/p/mug", "slate_id": "s"},
    ],
)
def test_any_record_is_refused_or_gives_events_that_a_worker_takes(value):
    read, events = reader([MUG]).read, []
    for odd in damaged(value):
        with suppress(ValueError):
            events += getattr(read(message(json.dumps(odd).encode())), "events", ())
    forwarded = [message(msgspec.json.encode(it)) for it in events]
    assert len(events) > 20
    assert all(it.event for it in decode_records(Topic.EVENTS, forwarded, ("cart",)))


@pytest.mark.parametrize("value", [{}, {"id": "a"}, [{}], [{"id": "a"}]])
@pytest.mark.parametrize("name", ["visitor_id", "session_id", "item_id"])
def test_an_object_is_no_id_even_if_it_is_empty(name, value):
    ids = {"visitor_id": "v", "session_id": "s", "item_id": "i"}

    row = RowReader({}).row(ids | {name: value})

    assert row == {column: it for column, it in ids.items() if column != name}
