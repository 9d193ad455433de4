"""Says what one record of a site's own topic means. No other record has any bearing on that."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from aiokafka import ConsumerRecord
from msgspec import UNSET
from xxhash import xxh3_64_hexdigest

from trodden.streams.config.settings import Learning
from trodden.streams.files.columns import bare
from trodden.streams.files.consent import REFUSED, WITHOUT_CONSENT
from trodden.streams.files.formats.records.fields import Fields
from trodden.streams.files.formats.records.trackers import TRACKED
from trodden.streams.files.logs.columns import OTHER_KINDS, foreign_types, kinds_of, meant_kinds
from trodden.streams.files.logs.items import OTHER_PAGES
from trodden.streams.files.logs.moves import KINDS
from trodden.streams.files.messages.decoding import fields_of
from trodden.streams.files.messages.items import ItemNames
from trodden.streams.files.messages.orders import orders_in
from trodden.streams.files.messages.rows import Cells, RowReader
from trodden.streams.files.messages.times import time_of
from trodden.streams.files.messages.visitors import (
    AddressHasher,
    customer_of,
    is_somebody,
    visitor_of,
)
from trodden.streams.files.orders.lines import UNPAID
from trodden.streams.schemas.event_types import feedback_class, feedback_types_in
from trodden.streams.schemas.events import (
    LAST_TIME,
    MAX_ID,
    EventRecord,
    Impression,
    Login,
    SessionEnd,
    View,
    moment,
)
from trodden.streams.schemas.mappings import TopicMapping
from trodden.streams.schemas.orders import Cart
from trodden.streams.schemas.searches import AddToCart

UNNAMED_PAGES = "pages, which need a catalogue or --pattern"

_LOGINS = "login", "identify", "alias", "loggedin", "signin", "signedin"


class Meaning(NamedTuple):
    time: int
    events: list[EventRecord]  # only an order can be several


class MessageReader:
    def __init__(self, mapping: TopicMapping, names: ItemNames, learning: Learning) -> None:
        self.rows, self._mapping, self._names = RowReader(mapping.columns), mapping, names
        self._currency, self._rewarded = (
            learning.currency,
            feedback_types_in(learning.config.rewards),
        )
        self._kinds = kinds_of([*self._rewarded, "cart", "impression"])
        self._kinds |= dict.fromkeys(_LOGINS, "login")
        self._meant = meant_kinds(mapping.types, self._kinds)
        names.resolver(mapping.pattern)  # which refuses a pattern that is none
        self._hasher = AddressHasher(mapping.key_fingerprint)
        self._kind_of = lru_cache(1024)(self._kind)

    def read(self, message: ConsumerRecord) -> Meaning | str:
        """Its events, or what it is if it is passed over. A ValueError says why it is unusable.

        An InputError says why this process cannot hash an address in it.
        """
        if not message.value:
            return "empty records"
        try:
            return self._meaning(message, fields_of(message.value))
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        except ArithmeticError:
            raise ValueError("a number in it is too large") from None

    def _meaning(self, message: ConsumerRecord, record: Fields) -> Meaning | str:
        row = self.rows.row(record)
        if "type" in row:
            kind = self._kind_of(row["type"], TRACKED in row)
        else:
            kind = "purchase" if _is_bought(row) else "view"
        if not kind:
            return OTHER_KINDS
        if "consent" in row and re.match(REFUSED, row["consent"]):
            return WITHOUT_CONSENT
        if kind in ("purchase", "refund"):
            return self._orders(message, row, kind)
        if kind == "login":
            return self._login(message, row, record)
        if kind == "view":
            return self._view(message, row)
        time, core = self._core(message, row, visitor_of(row))
        event = self._feedback(kind, row, core)
        return Meaning(time, [event]) if event else OTHER_KINDS

    def _view(self, message: ConsumerRecord, row: Cells) -> Meaning | str:
        resolver = self._names.resolver(self._mapping.pattern)
        if "item_id" not in row and "sku" not in row:
            if "url" not in row and TRACKED in row:
                return "pages with no URL"
            if "url" not in row:
                raise ValueError("it has no item_id")
            if resolver.by_path and not self._mapping.pages_are_items:
                return UNNAMED_PAGES
        if not (item_id := resolver.item_of(row, by_url=True)):
            return OTHER_PAGES
        time, core = self._core(message, row, visitor_of(row))
        core["item_id"] = _checked("item_id", item_id)
        if "slate_id" in row:
            core["slate_id"] = _checked("slate_id", row["slate_id"])
        return Meaning(time, [View(**core)])

    def _kind(self, spelled: str, is_tracked: bool) -> str | None:
        """Only the web role knows enough of a search to make its events."""
        is_foreign = is_tracked and spelled.lower() in foreign_types(self._rewarded)
        kind = self._meant.get(
            bare(spelled), None if is_foreign else self._kinds.get(bare(spelled))
        )
        return None if kind in KINDS and kind != "add_to_cart" else kind

    def _feedback(self, kind: str, row: Cells, core: dict[str, Any]) -> EventRecord | None:
        if kind in ("cart", "add_to_cart"):
            item_id = _checked("item_id", self._names.resolver(self._mapping.pattern).item_of(row))
            return (Cart if kind == "cart" else AddToCart)(**core, item_id=item_id)
        if kind == "impression":
            slate_id = _checked("slate_id", row.get("slate_id"))
            return Impression(**core, slate_id=slate_id) if slate_id else None
        return SessionEnd(**core) if kind == "session_end" else feedback_class(kind)(**core)

    def _login(self, message: ConsumerRecord, row: Cells, record: Fields) -> Meaning | str:
        ids, visitor = self.rows.login(record), row.get("visitor_id", "")
        user, anonymous = ids.get("user_id", visitor), ids.get("anonymous_id", visitor)
        if user == anonymous or not (is_somebody(user) and is_somebody(anonymous)):
            return "logins that lack one of their two ids"
        time, core = self._core(message, row, user)
        anonymous = self._hasher.without_address(_checked("anonymous_id", anonymous))
        return Meaning(time, [Login(**core, anonymous_id=anonymous)])

    def _orders(self, message: ConsumerRecord, row: Cells, kind: str) -> Meaning | str:
        is_cancelled = re.search("[1-9]", row.get("cancelled_at", ""))
        if kind == "purchase" and (is_cancelled or re.search(UNPAID, row.get("order_status", ""))):
            return "cancelled or voided orders"
        if row.get("id") == _checked("order_id", row.get("order_id")):  # as its refund's would be
            row.pop("id")
        time, core = self._core(message, row, customer_of(row))
        resolver = self._names.resolver(self._mapping.pattern)
        events: list[EventRecord] = [*orders_in(row, kind, resolver, self._currency)]
        for part, event in enumerate(events):
            for name, value in core.items():
                setattr(event, name, value)
            if part:
                event.id = xxh3_64_hexdigest(f"{event.id}\n{part}".encode())
        return Meaning(time, events)

    def _core(
        self, message: ConsumerRecord, row: Cells, visitor: str
    ) -> tuple[int, dict[str, Any]]:
        """The time, and what every event has. Kafka's record stands in for a missing time or id."""
        if not visitor:
            raise ValueError("it has no visitor_id")
        time = time_of(row) if "timestamp" in row else message.timestamp or 0
        if not ("timestamp" in row or 0 < time <= LAST_TIME):
            raise ValueError("it has no timestamp")
        if not (event_id := row.get("id") or row.get("event_id")):
            place = f"{message.topic}/{message.partition}@{message.offset} {message.timestamp}"
            event_id = xxh3_64_hexdigest(place.encode())
        core = {"id": event_id, "visitor_id": visitor}
        if is_somebody(row.get("session_id", "")):
            core["session_id"] = row["session_id"]
        for name, text in core.items():
            if len(text) > MAX_ID:
                _checked(name, text)
            if name != "id":
                core[name] = self._hasher.without_address(text)
        return time, {**core, "timestamp": moment(time)}


def _is_bought(row: Cells) -> bool:
    """A quantity alone is no sign of it, since a site's views may all have a default one."""
    is_page = "url" in row and not row.keys() & {"item_id", "sku", "items"}
    return "order_id" in row and not is_page


def _checked(name: str, text: str | None) -> Any:
    if text and len(text) > MAX_ID:
        raise ValueError(f"the {name} '{text[:40]}' is over {MAX_ID} characters")
    return text or UNSET
