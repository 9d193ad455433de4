"""The site's secrets: given by the environment, or else made once and kept in the home folder."""

import hmac
import secrets
from hashlib import sha256
from typing import NamedTuple

from filelock import FileLock

from trodden.models.errors import InputError
from trodden.streams.config.settings import read_settings

_SHORTEST = 16  # characters; there are so few addresses that a guessed key would give them away


class ApiKeys(NamedTuple):
    secret: str

    def __repr__(self) -> str:
        return "ApiKeys()"

    @property
    def publishable(self) -> str:
        """It is the token of the empty id, which no visitor can have."""
        return "pk_" + self.token_for("")[:32]

    def token_for(self, visitor_id: str) -> str:
        return hmac.new(self.secret.encode(), visitor_id.encode(), "sha256").hexdigest()


def read_keys() -> ApiKeys:
    return ApiKeys(
        read_settings().admin_key.strip() or _stored_key("admin.key", "TRODDEN_ADMIN_KEY")
    )


def visitor_key() -> bytes:
    """It hashes an access log's visitors, and must stay the same for a replay to know them."""
    variable = "TRODDEN_VISITOR_KEY"
    secret = read_settings().visitor_key.strip() or _stored_key("visitor.key", variable)
    if len(secret) < _SHORTEST:
        raise InputError(
            f"{variable}, or else visitor.key in TRODDEN_HOME, "
            f"must have {_SHORTEST} characters or more."
        )
    return sha256(secret.encode()).digest()


def _stored_key(file: str, variable: str) -> str:
    path = read_settings().home_path / file
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            path.touch(mode=0o600)
            if not path.read_text().strip():
                path.write_text(secrets.token_hex(32))
            return path.read_text().strip()
    except OSError as error:
        raise InputError(
            f"Cannot keep a key in {path}: {error.strerror}. Set {variable}."
        ) from None
