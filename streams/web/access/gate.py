"""Decides what a caller may do by its key, and tells the publishable key's clients apart."""

import logging
import re
import socket
import time
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from hmac import compare_digest
from ipaddress import ip_network
from typing import NamedTuple

from litestar.exceptions import NotAuthorizedException, PermissionDeniedException

from trodden.models.tightening.names import is_private
from trodden.streams.config.secrets import ApiKeys, OldKey
from trodden.streams.schemas.events import milliseconds_now, moment
from trodden.streams.web.access.buckets import RateLimit
from trodden.streams.web.processes.sharing import hash_key

TOKEN_HEADER = "Trodden-Token"

_log = logging.getLogger(__name__)

_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_WARNING_INTERVAL = 600  # seconds
_UNGUESSABLE = re.compile("anon-[0-9a-f]{32}")
# Fewer than are dropped from an access log: an app or a test may have any other agent.
_CRAWLER = re.compile(rb"(?i)(?<!cu)bot\b|crawl|spider|slurp")

_HASH_KEY = hash_key()
_MAPPED = bytes(10) + b"\xff\xff"  # how an IPv4 address starts when it is written as IPv6

_LOCAL_NETWORKS = "127.0.0.0/8 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 ::/64 fc00::/7 fe80::/10"
_LOCAL = [  # the first and the last address of each
    (it.network_address.packed, it.broadcast_address.packed)
    for it in map(ip_network, _LOCAL_NETWORKS.split())
]


class HashedClient(NamedTuple):
    """A user of the publishable key, known only by keyed hashes."""

    address: bytes
    id: bytes  # the same, unless it is behind a proxy that hides addresses

    @property
    def is_hidden(self) -> bool:
        return self.id != self.address


def is_anonymous(visitor_id: str) -> bool:
    """Whether a page may make up this id, with no token from the site's server."""
    return bool(_UNGUESSABLE.fullmatch(visitor_id))


class Caller(NamedTuple):
    keys: ApiKeys
    client: HashedClient | None = None  # None if it has the secret key
    token: str = ""
    crawler: bool = False

    @property
    def trusted(self) -> bool:
        return self.client is None

    def require_trust(self, what: str) -> None:
        if not self.trusted:
            raise PermissionDeniedException(f"{what} needs the secret key.")

    def may_filter_by(self, names: Iterable[str]) -> None:
        """A page could find out a cost by filtering on it."""
        for name in () if self.trusted else filter(is_private, names):
            self.require_trust(f"A filter on the private column '{name}'")

    def known_as(self, visitor_id: str | None, *, consent: bool = True) -> str:
        """The id under which to read and store, or "" for none.

        A slate reflects a history, so nobody may ask as a visitor whose id they merely know.
        """
        if not visitor_id or not consent or self.crawler:
            return ""
        if self.trusted or is_anonymous(visitor_id):
            return visitor_id
        if not self.token:
            raise PermissionDeniedException(
                "With the publishable key, a visitor's id is anon- and 32 random hex digits, "
                f"or comes with its token in the header {TOKEN_HEADER}."
            )
        if not (
            _same(self.token, self.keys.token_for(visitor_id)) or self._has_old_token(visitor_id)
        ):
            raise PermissionDeniedException(
                f"The token in the header {TOKEN_HEADER} is wrong for the id '{visitor_id}'. "
                "It must be the id's HMAC-SHA256 under the secret key, in hex."
            )
        return visitor_id

    def _has_old_token(self, visitor_id: str) -> bool:
        overlapping = (it.key for it in self.keys.old_secrets if it.until > milliseconds_now())
        return any(_same(self.token, ApiKeys(it).token_for(visitor_id)) for it in overlapping)


def is_same_origin(headers: Mapping[bytes, bytes]) -> bool:
    """Whether the request comes from one of Trodden's own pages, or from no page."""
    origin = headers.get(b"origin")
    return origin is None or origin.partition(b"://")[2] == headers.get(b"host")


class Gate:
    def __init__(self, keys: ApiKeys, origins: Sequence[str], limit: RateLimit) -> None:
        self._limit, self._warn_at = limit, dict[str, float]()
        self.reconfigure(keys, origins)

    def reconfigure(self, keys: ApiKeys, origins: Sequence[str]) -> None:
        self._keys, self.publishable, self._origins = keys, keys.publishable, frozenset(origins)

    def admit(self, headers: Mapping[bytes, bytes], peer: tuple[str, int] | None) -> Caller:
        scheme, _, key = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        key, keys = key.strip() if scheme.lower() == "bearer" else "", self._keys
        if _same(key, keys.secret):
            return Caller(keys)
        if key != self.publishable and not self._overlaps(key, "publishable", keys.old_publishable):
            if self._overlaps(key, "secret", keys.old_secrets):
                return Caller(keys)
            raise NotAuthorizedException(
                "Send a key as Authorization: Bearer KEY. `trodden keys` shows both.",
                headers=_CHALLENGE,
            )
        if not (is_same_origin(headers) or self.allows(headers[b"origin"].decode("latin-1"))):
            raise PermissionDeniedException(
                "This origin is not among the site's origins. `trodden settings` shows them."
            )
        client = client_of(peer[0] if peer else "", headers)
        self._limit.count(client.address)
        crawler = bool(_CRAWLER.search(headers.get(b"user-agent", b"")))
        token = headers.get(TOKEN_HEADER.lower().encode(), b"").decode("latin-1")
        return Caller(keys, client, token, crawler)

    def allows(self, origin: str) -> bool:
        return "*" in self._origins or origin in self._origins

    def _overlaps(self, key: str, kind: str, old_keys: Iterable[OldKey]) -> bool:
        """Whether it is one of these. It is refused, with the reason, if its overlap has ended."""
        until = next((it.until for it in old_keys if _same(key, it.key)), None)
        if until is None:
            return False
        if until <= milliseconds_now():
            raise NotAuthorizedException(
                f"This {kind} key has been replaced. `trodden keys` shows the new one.",
                headers=_CHALLENGE,
            )
        if (now := time.monotonic()) > self._warn_at.get(kind, 0):
            self._warn_at[kind], end = now + _WARNING_INTERVAL, moment(until)
            _log.warning(f"An old {kind} key is in use. It works until {end:%Y-%m-%d %H:%M} UTC.")
        return True


def client_of(host: str, headers: Mapping[bytes, bytes]) -> HashedClient:
    """`host` is the peer's address, or what uvicorn took from a trusted X-Forwarded-For.

    A local address that was not forwarded is most likely a proxy's, with a whole site behind it.
    Its clients are then told apart as well as their browsers allow.
    """
    network = _network_of(host)
    address = _hash(network)
    if host.encode() in headers.get(b"x-forwarded-for", b"") or not _is_local(network):
        return HashedClient(address, address)
    browser = headers.get(b"user-agent", b""), headers.get(b"accept-language", b"")
    return HashedClient(address, _hash(b"\n".join([address, *browser])))


def _network_of(host: str) -> bytes:
    """An IPv4 address, or the /64 of an IPv6 one, since a household may use any address in that.

    The ipaddress module would take several times as long.
    """
    try:
        if ":" not in host:
            return socket.inet_pton(socket.AF_INET, host)
        packed = socket.inet_pton(socket.AF_INET6, host.partition("%")[0])
    except (OSError, ValueError):  # a proxy may write "unknown"
        return b""
    return packed[12:] if packed.startswith(_MAPPED) else packed[:8] + bytes(8)


def _is_local(network: bytes) -> bool:
    return any(len(first) == len(network) and first <= network <= last for first, last in _LOCAL)


def _hash(data: bytes) -> bytes:
    return blake2b(data, digest_size=8, key=_HASH_KEY).digest()


def _same(given: str, expected: str) -> bool:
    return compare_digest(given.encode(), expected.encode())
