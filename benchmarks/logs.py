"""Reads a folder that has `events.csv.gz` and perhaps `items.csv`, for the other benchmarks."""

from pathlib import Path

from trodden.models.evaluation.trial import Trial
from trodden.models.ontology.records import Recipe
from trodden.streams.files.catalog import read_catalog
from trodden.streams.files.log import read_log


def trial_in(folder):
    log, catalogue = read_log(Path(folder, "events.csv.gz")), Path(folder, "items.csv")
    items = read_catalog(catalogue).items if catalogue.exists() else []
    return Trial.of(log.events, log.encoded(), items, Recipe())
