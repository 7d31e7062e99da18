import os

import pytest
from findings_support import BINDING, FILL, build, write
from support import ROOT


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working directory has fill.c, its library and binding.py. Children use the simulator."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUBLAS_SAFE_SIMULATE", "1")
    paths = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(str(ROOT / path) for path in paths))
    write("fill.c", FILL)
    write("binding.py", BINDING)
    build("-g")
    return tmp_path
