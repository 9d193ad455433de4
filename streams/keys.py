"""The site's secrets: given by the environment, or else made once and kept in the home folder."""

import hmac
import os
import secrets
from typing import NamedTuple

from filelock import FileLock

from trodden.models.errors import InputError
from trodden.streams.settings import read_settings


class Keys(NamedTuple):
    secret: str

    def __repr__(self) -> str:
        return "Keys()"

    @property
    def publishable(self) -> str:
        """It is the token of the empty id, which no visitor can have."""
        return "pk_" + self.token_for("")[:32]

    def token_for(self, visitor_id: str) -> str:
        return hmac.new(self.secret.encode(), visitor_id.encode(), "sha256").hexdigest()


def read_keys() -> Keys:
    return Keys(secret_from("TRODDEN_ADMIN_KEY", "admin.key"))


def secret_from(variable: str, file: str) -> str:
    if given := os.environ.get(variable, "").strip():
        return given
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
