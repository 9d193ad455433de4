"""What the environment says about where Trodden keeps its data and which servers it uses."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
import platformdirs

from models.errors import InputError

DEFAULT_SITE = "trodden"

_PREFIX = "TRODDEN_"
_Group = TypeVar("_Group")


class Site(msgspec.Struct, frozen=True):
    """Where one site's topics and keys are. Their names all start with `name`."""

    name: str
    kafka: str  # host:port, several joined by commas
    redis: str  # a URL

    def environment(self) -> dict[str, str]:
        """The variables that point another Trodden process at this site."""
        return {"TRODDEN_SITE": self.name, "TRODDEN_KAFKA": self.kafka, "TRODDEN_REDIS": self.redis}


class Settings(msgspec.Struct, frozen=True, rename=lambda field: _PREFIX + field.upper()):
    home: str = platformdirs.user_data_dir("trodden")
    kafka: Annotated[str, msgspec.Meta(pattern=r"^([^\s,/]+:\d{1,5}(,|$))+$")] | None = None
    redis: Annotated[str, msgspec.Meta(pattern="^(rediss?|unix)://")] | None = None
    site: Annotated[str, msgspec.Meta(pattern="^[a-z0-9-]{1,64}$")] | None = None

    @property
    def home_path(self) -> Path:
        return Path(self.home).expanduser().resolve()


_FORMS = {
    "TRODDEN_KAFKA": "host:port, or several joined by commas",
    "TRODDEN_REDIS": "a URL such as redis://host:6379/0",
    "TRODDEN_SITE": "up to 64 lower-case letters, digits and hyphens",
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
