"""What the environment says about where Trodden keeps its data and which servers it uses."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
import platformdirs

from trodden.models.errors import InputError

DEFAULT_SITE = "trodden"
SITE_NAME = "^[a-z0-9-]{1,64}$"

_PREFIX = "TRODDEN_"
_Group = TypeVar("_Group")


class Access(msgspec.Struct, frozen=True, rename=lambda field: f"{_PREFIX}KAFKA_{field.upper()}"):
    """What a Kafka of the user's own asks of its clients."""

    tls: bool | None = None
    ca: str = ""  # a file; without it, the system's authorities are trusted
    certificate: str = ""  # a file with the client's certificate and key
    username: str = ""
    password: str = ""
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"

    def __post_init__(self) -> None:
        if bool(self.username) != bool(self.password):
            raise ValueError("TRODDEN_KAFKA_PASSWORD")

    def __repr__(self) -> str:
        return f"Access(username={self.username!r})"

    @property
    def uses_tls(self) -> bool:
        """A password travels in the clear only if the user asks for that."""
        return bool(self.ca or self.certificate or self.username) if self.tls is None else self.tls


class Site(msgspec.Struct, frozen=True):
    """Where one site's topics and keys are. Their names all start with `name`."""

    name: str
    kafka: str  # host:port, several joined by commas
    redis: str  # a URL
    access: Access = Access()

    def environment(self) -> dict[str, str]:
        """The variables that point another Trodden process at this site."""
        servers = {"TRODDEN_KAFKA": self.kafka, "TRODDEN_REDIS": self.redis}
        access = msgspec.to_builtins(self.access).items()
        given = {name: str(value) for name, value in access if value is not None}
        return {"TRODDEN_SITE": self.name} | servers | given


class Settings(msgspec.Struct, frozen=True, rename=lambda field: _PREFIX + field.upper()):
    home: str = platformdirs.user_data_dir("trodden")
    kafka: Annotated[str, msgspec.Meta(pattern=r"^([^\s,/]+:\d{1,5}(,|$))+$")] | None = None
    # A / ? or # in a password would make its rest a part of the address, which messages quote.
    redis: Annotated[str, msgspec.Meta(pattern="^(rediss?|unix)://([^/?#]*@)?[^@]*$")] | None = None
    site: Annotated[str, msgspec.Meta(pattern=SITE_NAME)] | None = None

    @property
    def access(self) -> Access:
        """It is about the Kafka that the settings name. The local one asks for nothing."""
        if not self.kafka:
            return Access()
        given = from_environment(Access, _ACCESS_FORMS)
        ca, certificate = (it and str(Path(it).resolve()) for it in (given.ca, given.certificate))
        return msgspec.structs.replace(given, ca=ca, certificate=certificate)

    @property
    def home_path(self) -> Path:
        return Path(self.home).expanduser().resolve()


_FORMS = {
    "TRODDEN_KAFKA": "host:port, or several joined by commas",
    "TRODDEN_REDIS": "a URL such as redis://host:6379/0, with any password percent-encoded",
    "TRODDEN_SITE": "up to 64 lower-case letters, digits and hyphens",
}
_ACCESS_FORMS = {
    "TRODDEN_KAFKA_TLS": "true or false",
    "TRODDEN_KAFKA_MECHANISM": "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512",
    "TRODDEN_KAFKA_PASSWORD": "set together with TRODDEN_KAFKA_USERNAME",
}


def read_settings() -> Settings:
    return from_environment(Settings, _FORMS)


def from_environment(group: type[_Group], forms: Mapping[str, str]) -> _Group:
    """`forms` says what each variable must be."""
    try:
        given = {name: text for name, text in os.environ.items() if text}
        return msgspec.convert(given, group, strict=False)
    except msgspec.ValidationError as error:
        name = next(name for name in forms if name in str(error))
        raise InputError(f"{name} must be {forms[name]}.") from None
