"""Loads the kernels. Those that this machine has yet to compile are compiled on two cores."""

import gc
from collections.abc import Callable
from multiprocessing import get_context
from multiprocessing.process import BaseProcess

from trodden.models.kernel import NotCompiledError, only_cached
from trodden.models.pipeline import warm_up, warm_up_catalogue
from trodden.streams.catalogue.warming import warm_up_preview, warm_up_rules, warm_up_serving


def load_kernels() -> None:
    """It may fork, so call it before any thread starts."""
    gc.disable()
    try:
        with only_cached():
            warm_up()
            warm_up_serving()
    except NotCompiledError:
        _compile()
    finally:
        gc.freeze()  # what is loaded stays for good
        gc.enable()


def _compile() -> None:
    """Learning and serving both build on the kernels under a preview, which a fork inherits."""
    first = _fork(warm_up_catalogue, warm_up_rules)
    warm_up_preview()
    second = _fork(warm_up_serving)
    warm_up()
    first.join()
    second.join()
    warm_up_serving()  # from the cache, unless a child has failed


def _fork(*steps: Callable[[], object]) -> BaseProcess:
    child = get_context("fork").Process(target=lambda: [step() for step in steps], daemon=True)
    child.start()
    return child
