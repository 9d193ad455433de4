"""Runs Trodden and the baselines over one log under the same protocol."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from models.arrays import Array
from models.evaluation.baselines import item_to_item, top_from_category
from models.evaluation.offline import OfflineLearner
from models.evaluation.protocol import Exam
from models.ontology.graph import Combine
from models.recommend.event import Event
from models.recommend.lesson import Lesson
from models.recommend.model import Model


class Comparison(NamedTuple):
    usefulness: dict[str, float | None]  # by method
    slates: Array  # Trodden's, a row of item keys for each event
    model: Model


def compare(
    batches: Iterable[Sequence[Event]],
    items: Array,
    exam: Exam,
    categories: Mapping[str, str],
    combine: Combine,
) -> Comparison:
    """`items` holds the item key of each event, and `categories` each catalogue item's filing."""
    learner = OfflineLearner(Model())
    learner.model.follow(Lesson.of_catalogue(categories, combine))
    learned = [learner.learn(batch).results["slate"]["items"].copy() for batch in batches]

    slates = {"trodden": np.concatenate(learned)}
    if any(categories.values()):
        slates["top_n_category"] = top_from_category(items, exam, categories)
    slates["item_to_item"] = item_to_item(items, exam)
    usefulness = {method: exam.usefulness(rows[exam.scored]) for method, rows in slates.items()}
    return Comparison(usefulness, slates["trodden"], learner.model)
