"""How every Kafka client reaches the brokers: over TLS and with SASL if the settings say so."""

import logging
import re
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import Any

from kafka import KafkaAdminClient
from kafka.errors import KafkaError, KafkaTimeoutError

from models.errors import InputError, ServiceError
from streams.settings import Site


def client_options(site: Site) -> dict[str, Any]:
    """kafka-python and aiokafka name these alike."""
    access, options = site.access, dict[str, Any](bootstrap_servers=site.kafka.split(","))
    protocol = "SSL" if access.uses_tls else "PLAINTEXT"
    if access.uses_tls:
        options["ssl_context"] = _context(access.ca, access.certificate)
    if access.username:
        protocol = f"SASL_{protocol}"
        options |= {
            "sasl_mechanism": access.mechanism,
            "sasl_plain_username": access.username,
            "sasl_plain_password": access.password,
        }
    return options | {"security_protocol": protocol}


@cache
def _context(ca: str, certificate: str) -> ssl.SSLContext:
    name = "TRODDEN_KAFKA_CA must be a PEM file of certificates"
    try:
        context = ssl.create_default_context(cafile=ca or None)
        name = "TRODDEN_KAFKA_CERTIFICATE must be a PEM file with a certificate and its plain key"
        if certificate:
            context.load_cert_chain(certificate, password="")  # None would prompt for one
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None
    return context


class _LastWords(logging.Handler):
    """kafka-python raises a bare timeout for a wrong password or certificate, and only logs why."""

    def __init__(self) -> None:
        super().__init__()
        self.causes: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if found := re.search(r"failed: (.+) \(backoff", record.getMessage()):
            self.causes.add(found[1])


_CONNECTIONS = logging.getLogger("kafka.net.manager")
_CONNECTIONS.setLevel(logging.WARNING)
_CONNECTIONS.propagate = False


def unusable(site: Site, error: Exception | str) -> ServiceError:
    return ServiceError(f"Cannot use Kafka at {site.kafka}: {error}")


@contextmanager
def administering(site: Site) -> Iterator[KafkaAdminClient]:
    _CONNECTIONS.addHandler(last_words := _LastWords())
    try:
        patience = {"bootstrap_timeout_ms": 5000, "request_timeout_ms": 15_000}
        with closing(KafkaAdminClient(**client_options(site), **patience)) as admin:
            yield admin
    except KafkaError as error:
        causes = sorted(last_words.causes) if isinstance(error, KafkaTimeoutError) else []
        if site.access.username and any("disconnected" in cause for cause in causes):
            causes.append("a broker also hangs up when authentication fails")
        raise unusable(site, "; ".join(causes) or error) from None
    finally:
        _CONNECTIONS.removeHandler(last_words)
