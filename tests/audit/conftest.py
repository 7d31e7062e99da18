import gc

import pytest


@pytest.fixture(autouse=True)
def _small_heap():
    """Each audit collects garbage and walks the heap, which is mostly pytest's own objects."""
    gc.freeze()
    yield
    gc.unfreeze()
