"""Puts the learner's slates into the words of the records."""

from models.arrays import Array
from models.recommend.model import Model
from models.recommend.visitor import SLATE_SIZE
from streams.events import Choice, Recommended


def choices_of(model: Model, slates: Array) -> list[Choice]:
    """`slates` is an array of visitor.SLATE."""
    item_ids = model.ids_of(slates["items"])
    scores = slates["scores"].astype(float).round(5).ravel().tolist()
    slots = list(map(Recommended, item_ids, scores))
    rows = [slots[start : start + SLATE_SIZE] for start in range(0, len(slots), SLATE_SIZE)]
    if "" in item_ids:
        rows = [[slot for slot in row if slot.item_id] for row in rows]
    probabilities = slates["probability"].astype(float).round(7).tolist()
    return list(map(Choice, rows, slates["explored"].tolist(), probabilities))
