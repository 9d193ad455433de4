"""Keeps the key with which the visitors of an access log are hashed."""

from hashlib import sha256

from trodden.models.errors import InputError
from trodden.streams.keys import secret_from

_VARIABLE = "TRODDEN_VISITOR_KEY"
_SHORTEST = 16  # characters; there are so few addresses that a guessed key would give them away


def visitor_key() -> bytes:
    """It must stay the same, or a log that is replayed again would have new visitors."""
    secret = secret_from(_VARIABLE, "visitor.key")
    if len(secret) < _SHORTEST:
        raise InputError(
            f"{_VARIABLE}, or else visitor.key in TRODDEN_HOME, "
            f"must have {_SHORTEST} characters or more."
        )
    return sha256(secret.encode()).digest()
