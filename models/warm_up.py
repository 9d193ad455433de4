"""Runs every kernel of the service once, so that none is compiled or loaded while events wait."""

from trodden.models.ontology.catalogue import file_items
from trodden.models.ontology.records import Listing, Recipe
from trodden.models.recommend.event import Event
from trodden.models.recommend.keys import keys_of
from trodden.models.recommend.lesson import Lesson
from trodden.models.recommend.model import Model
from trodden.models.recommend.preview import preview
from trodden.models.recommend.ranking import rank
from trodden.models.recommend.step import Known, step
from trodden.models.tightening.finder import Finder


def warm_up() -> None:
    model, view = Model(), Event("view", "visitor", "item", time=1, clock=1)
    model.file(file_items([Listing("item", "title", "concept")], Recipe()))
    model.follow(Lesson(blocked={"item": False}))
    stepped = step(model, {"visitor": Known(None, horizon=1)}, [view])
    preview(model, [None], [view], [[]])
    rank(model, stepped.visitors["visitor"].state, keys_of(["item"]), 1)
    Finder(1, {"colour": ["red"]}).examine({})
