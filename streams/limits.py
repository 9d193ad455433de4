"""What the environment says about the use of the publishable key."""

from typing import Annotated

from msgspec import Meta, Struct

from trodden.streams.settings import from_environment

_ORIGIN = r"\s*(https?://[^\s/,]+/?|\*)\s*"


class Limits(Struct, rename=lambda field: f"TRODDEN_{field.upper()}"):
    origins: Annotated[str, Meta(pattern=f"^({_ORIGIN}(,{_ORIGIN})*)?$")] = ""
    rate: Annotated[int, Meta(ge=1)] = 50  # requests a second from one address

    def allowed_origins(self) -> list[str]:
        return [it.strip().rstrip("/").lower() for it in self.origins.split(",") if it]


def read_limits() -> Limits:
    forms = {
        "TRODDEN_ORIGINS": "origins such as https://shop.example, joined by commas",
        "TRODDEN_RATE": "a whole number of requests a second, from 1 up",
    }
    return from_environment(Limits, forms)
