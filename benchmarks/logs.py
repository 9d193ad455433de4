"""Reads a folder that has `events.csv.gz` and perhaps `items.csv`, for the other benchmarks."""

from pathlib import Path

from trodden.models.evaluation.dataset import Dataset
from trodden.models.ontology.records import OntologyConfig
from trodden.streams.files.catalogues.catalog import read_catalog
from trodden.streams.files.logs.log import read_log


def dataset_in(folder):
    log, catalogue = read_log(Path(folder, "events.csv.gz")), Path(folder, "items.csv")
    items = read_catalog(catalogue).items if catalogue.exists() else []
    return Dataset.of(log.events, log.encoded(), items, OntologyConfig())
