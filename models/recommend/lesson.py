"""A lesson: all that one batch changed in the model, in a form that any replica can apply."""

import msgspec

from trodden.models.monitoring.sightings import Sightings
from trodden.models.recommend.filing import Filed


class Lesson(msgspec.Struct, frozen=True):
    """Items are named by id or stable key. Nothing in it names a visitor."""

    new_items: list[str] = []
    filed: Filed = Filed()  # from the catalogue
    gone: list[str] = []  # out of stock or deleted, until they are filed again
    blocked: dict[str, bool] = {}
    transitions: bytes = b""  # an array of traffic.TRANSITION
    changed: bytes = b""  # which weights, as little-endian int32
    changes: bytes = b""  # and what to add to each
    sightings: Sightings = msgspec.field(default_factory=Sightings)  # no model needs them
