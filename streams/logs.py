"""Sends the log to standard error, a line an event, as text or as JSON."""

import logging
from typing import Literal

from msgspec import Struct, field

from trodden.streams.settings import from_environment


class _Variables(Struct):
    form: Literal["text", "json"] = field(default="text", name="TRODDEN_LOG")


def start_logging() -> None:
    handler = logging.StreamHandler()
    if from_environment(_Variables, {"TRODDEN_LOG": "text or json"}).form == "json":
        from pythonjsonlogger.json import JsonFormatter

        names = {"levelname": "level", "name": "logger", "process": "pid"}
        handler.setFormatter(
            JsonFormatter([*names, "message"], rename_fields=names, timestamp=True)
        )
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", handlers=[handler])
    for library in "aiokafka", "faust", "kafka", "mode":  # they log each retry; we log the outcome
        logging.getLogger(library).setLevel(logging.CRITICAL)
