"""Which Python code throws a call's result away."""

import sys
import textwrap

import pytest

from cublas_safe._signatures.dropped import is_result_dropped

DROPS = (
    "call()",
    "_ = call()",
    "status = call()",
    "status, = call()\nstatus, = other()\nassert status",
    "def launch(*_): return call()\nlaunch(1, other(), size or 2)",
    "class Kernel:\n  def launch(self): return call()\nKernel().launch()",
)
USES = (
    "assert call()",
    "print(call()[0])",
    "status = call()\nif status: pass",
    "status = call()\nif size: status = other()\nassert status",
    "status = call()\ndef check(): assert status\ncheck()\nstatus = other()",
    "status = call()\n'{status}'.format(**locals())",
    "class Limits: fails = call()",
    "def launch(_): return call()\n[].extend(map(launch, [1]))",
    "def launch(_): return call()\n_, last = map(launch, [1, 2])",
    "for _ in filter(lambda _: call(), [1]): pass",
)


def verdicts(code, **names):
    found = []

    def call():
        found.append(is_result_dropped(sys._getframe(1)))
        return (1,)

    exec(code, {"call": call, "other": lambda: (1,), "size": 0, "__name__": "binding", **names})
    return set(found)


@pytest.mark.parametrize("code", DROPS + USES)
def test_in_a_function(code):
    assert verdicts(f"def work():\n{textwrap.indent(code, '  ')}\nwork()") == {code in DROPS}


@pytest.mark.parametrize("code", DROPS + USES)
def test_in_a_script(code):
    assert verdicts(code, __name__="__main__", __file__="script.py") == {code in DROPS}


@pytest.mark.parametrize("name", ["binding", "__main__"], ids=["module", "notebook"])
def test_other_code_may_read_the_variable_of_a_module_or_a_cell(name):
    assert verdicts("status = call()", __name__=name) == {False}
