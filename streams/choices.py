"""Puts the learner's slates into the words of the records."""

from trodden.models.arrays import Array
from trodden.models.recommend.model import Model
from trodden.streams.events import Choice, Recommended


def choices_of(model: Model, slates: Array) -> list[Choice]:
    """`slates` is an array of visitor.SLATE."""
    fields = (slates[name].tolist() for name in ("items", "scores", "explored", "probability"))
    item_id_of, choices = model.item_ids.get, []
    for keys, scores, explored, probability in zip(*fields, strict=True):
        slots = zip(map(item_id_of, keys), scores, strict=True)
        items = [Recommended(item_id, round(score, 5)) for item_id, score in slots if item_id]
        choices.append(Choice(items, explored, round(probability, 7)))
    return choices
