"""Reads the manual's Python blocks, and runs the examples of docs/rules.md."""

import re
import warnings

from support import ROOT

import cublas_safe as cs

BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
RULES_PAGE = ROOT / "docs" / "rules.md"
SECTIONS = dict(x.split("\n", 1) for x in re.split(r"(?m)^## ", RULES_PAGE.read_text())[1:])
_HELPERS = SECTIONS.pop("Helpers")


def examples(rule):
    """The wrong program and the right one. What comes before both belongs to both."""
    ((_, code),) = BLOCK.findall(SECTIONS[rule])
    shared, wrong, right = re.fullmatch(r"(?s)(.*)# wrong\n(.+)# right\n(.+)", code).groups()
    return shared + wrong, shared + right


def rules_broken(code, names):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cs.CheckWarning)  # they are in the report too
        try:
            with cs.guard() as report:
                exec(code, dict(names))
        except cs.CheckError:
            assert report.errors
    return {finding.rule for finding in report}


def prove_examples(rule):
    """The right one goes first, since the wrong one may end the context."""
    names = {}
    for _, code in BLOCK.findall(_HELPERS):
        exec(code, names)
    wrong, right = examples(rule)
    assert (found := rules_broken(right, names)) == set(), found
    assert (found := rules_broken(wrong, names)) == {rule}, found
    if rule not in ("kernel-fault", "context-poisoned"):
        assert (cs.to_host(cs.sgemm(names["a"], names["a"])) == names["host"]).all()
        names["cublas"].cublasDestroy_v2(names["handle"])
