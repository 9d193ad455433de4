"""Says who the visitor of a record is, as `logs/visitors.py` does of a row. No address is an id."""

import re
from contextlib import suppress
from functools import cached_property

from trodden.models.errors import InputError
from trodden.streams.config.secrets import visitor_key
from trodden.streams.files.formats.access_logs.requests import HOLDS_ADDRESS, keyed_hash
from trodden.streams.files.formats.records.trackers import TRACKED
from trodden.streams.files.logs.visitors import GUEST_ORDER, NOBODY
from trodden.streams.files.messages.rows import Cells
from trodden.streams.files.table import EMAIL
from trodden.streams.schemas.events import MAX_ID

_NOBODY = frozenset(["", *NOBODY])

_holds_address, _holds_email = re.compile(HOLDS_ADDRESS).search, re.compile(EMAIL).search


class AddressHasher:
    """With another key than the one that a topic was added with, a visitor would become two."""

    def __init__(self, fingerprint: str | None) -> None:
        self._fingerprint = fingerprint

    def without_address(self, text: str) -> str:
        """An id that holds an IP or e-mail address becomes its hash. InputError if none will do."""
        if "." not in text and ":" not in text:
            return text
        if _holds_address(text):
            return keyed_hash(text, self._key)
        return keyed_hash(text.lower(), self._key) if _is_email(text) else text

    @cached_property
    def _key(self) -> bytes:
        key = visitor_key()
        if self._fingerprint not in (None, key_fingerprint()):
            raise InputError(
                "This process's visitor key is not the one that the topic was added with. Give "
                "the workers and `trodden topic add` one TRODDEN_VISITOR_KEY, and add it again."
            )
        return key


def key_fingerprint() -> str:
    """It tells visitor keys apart. It is empty if this process has none, and can keep none."""
    with suppress(InputError):
        return keyed_hash("", visitor_key())
    return ""


def is_somebody(text: str) -> bool:
    return text not in _NOBODY


def visitor_of(row: Cells) -> str:
    """A session of nobody's is a visitor. GA4's session id is a time, which strangers may share."""
    if is_somebody(visitor := row.get("visitor_id", "")):
        return visitor
    session = "" if TRACKED in row else row.get("session_id", "")
    return f"session:{session}" if is_somebody(session) else ""


def customer_of(row: Cells) -> str:
    """An order with no customer's id is that of its e-mail address, or else its own visitor."""
    visitor, email = visitor_of(row), row.get("email", "")
    if visitor in ("", "0") and len(email) <= MAX_ID and _is_email(email):
        return email
    order = row.get("order_id") or row.get("id")
    return visitor or (GUEST_ORDER + order if order else "")


def _is_email(text: str) -> bool:
    return "@" in text and bool(_holds_email(text))
