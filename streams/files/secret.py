"""Keeps the key with which the visitors of an access log are hashed."""

import os
import secrets
from hashlib import sha256

from filelock import FileLock

from models.errors import InputError
from streams.settings import read_settings

_VARIABLE = "TRODDEN_VISITOR_KEY"
_SHORTEST = 16  # characters; there are so few addresses that a guessed key would give them away


def visitor_key() -> bytes:
    """It must stay the same, or a log that is replayed again would have new visitors."""
    secret = os.environ.get(_VARIABLE) or _kept_secret()
    if len(secret) < _SHORTEST:
        raise InputError(
            f"{_VARIABLE}, or else visitor.key in TRODDEN_HOME, "
            f"must have {_SHORTEST} characters or more."
        )
    return sha256(secret.encode()).digest()


def _kept_secret() -> str:
    home = read_settings().home_path
    path = home / "visitor.key"
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(home / "visitor.lock"):
            path.touch(mode=0o600)
            if not path.read_text():
                path.write_text(secrets.token_hex(32))
            return path.read_text().strip()
    except OSError as error:
        raise InputError(
            f"cannot keep the visitors' key in {path}: {error.strerror}. Set {_VARIABLE}."
        ) from None
