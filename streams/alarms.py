"""The one definition of an alarm, for its topic, for `status` and for the dashboard."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from trodden.streams.events import Source

# Causes come before their effects, and the dashboard's verdict names the first that is open.
Kind = Literal[
    "disk",
    "memory",
    "kafka",
    "jobs",
    "settings",
    "policy",
    "lag",
    "silence",
    "dead_letters",
    "refit",
    "shift",
]


class Alarm(Struct):
    """It is published again, under the same id, whenever its outcome changes."""

    id: str
    kind: Kind
    source: Source  # whose clock its times are by
    timestamp: datetime  # when it was raised
    began: datetime
    description: str
    outcome: str = "open"  # then "ended", or for a shift what became of usefulness
    aftermath: str = ""
    format: Literal[1] = 1

    @property
    def is_open(self) -> bool:
        return self.outcome == "open"

    def __str__(self) -> str:
        return " ".join(it.rstrip(".") + "." for it in (self.description, self.aftermath) if it)
