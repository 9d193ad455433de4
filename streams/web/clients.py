"""Tells the clients of the publishable key apart, by keyed hashes of their addresses."""

import os
import socket
from collections.abc import Mapping
from hashlib import blake2b
from ipaddress import ip_network
from typing import NamedTuple

_KEY = os.urandom(16)  # it ends with the process, and then no hash says anything
_MAPPED = bytes(10) + b"\xff\xff"  # how an IPv4 address starts when it is written as IPv6

_LOCAL_NETWORKS = "127.0.0.0/8 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 ::/64 fc00::/7 fe80::/10"
_LOCAL = [  # the first and the last address of each
    (it.network_address.packed, it.broadcast_address.packed)
    for it in map(ip_network, _LOCAL_NETWORKS.split())
]


class Client(NamedTuple):
    address: bytes  # a hash
    id: bytes  # the same, unless it is behind a proxy that hides addresses

    @property
    def is_hidden(self) -> bool:
        return self.id != self.address


def client_of(host: str, headers: Mapping[bytes, bytes]) -> Client:
    """`host` is the peer's address, or what uvicorn took from a trusted X-Forwarded-For.

    A local address that was not forwarded is most likely a proxy's, with a whole site behind it.
    Its clients are then told apart as well as their browsers allow.
    """
    network = _network_of(host)
    address = _hash(network)
    if host.encode() in headers.get(b"x-forwarded-for", b"") or not _is_local(network):
        return Client(address, address)
    browser = headers.get(b"user-agent", b""), headers.get(b"accept-language", b"")
    return Client(address, _hash(b"\n".join([address, *browser])))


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
    return blake2b(data, digest_size=8, key=_KEY).digest()
