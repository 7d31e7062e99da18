"""What users rely on, written out, so that it changes only on purpose."""

import argparse
import dataclasses
import inspect
import io
import json
import re

import pytest
from support import TESTS, run

import cublas_safe as cs
from cublas_safe._guard.settings import Settings
from cublas_safe._pytest.residency import Residency
from cublas_safe._report.rules import RULES
from cublas_safe._tools.commands.main import build_parser
from cublas_safe._tools.explain.explanation import explain

GEMM = "(a, b, out=None, *, alpha=1, beta=0, trans_a=False, trans_b=False, stream=None)"
POINTER = "(dtype=None, *, count=None, ndim=None, order=None, writable=False, optional=False)"
SIGNATURES = {
    **dict.fromkeys(("gemm", "sgemm", "dgemm", "cgemm", "zgemm", "hgemm"), GEMM),
    "memcpy": "(dst, src, nbytes=None, *, direction=None, stream=None)",
    "to_device": "(host_array, *, device=None)",
    "to_host": "(array)",
    "empty": "(shape, dtype, *, device=None)",
    "classify": "(x)",
    "require_device": "(x, *, name=None)",
    "require_host": "(x, *, name=None)",
    "wrap": "(library, *, signatures=None, **settings)",
    "guard": "(**settings)",
    "report_of": "(library)",
    "audit": "(lib, header=None, *, include_dirs=(), defines=())",
    "DevicePtr": POINTER,
    "HostPtr": POINTER,
}
EXCEPTION_BASES = {
    "CheckError": Exception,
    "CheckWarning": UserWarning,
    "CudaError": RuntimeError,
    "NoDeviceError": cs.CudaError,
    "NothingCheckedError": AssertionError,
}
FINDING = """
    rule severity routine argument also message details hint caller location stack test count
    refused source lines"""
ATTRIBUTES = {
    "DeviceArray": "T device dtype nbytes ndim ptr shape size strides",
    "Finding": FINDING,
    "Kind": "DEVICE MANAGED PINNED HOST NULL INVALID UNKNOWN",
    "PointerInfo": "kind address device base size",
    "Report": """
        findings errors warnings checked unchecked no_contract gaps checked_by_library operands
        launches kernels failed_calls expect summary to_json""",
}
RULE_IDS = """
    host-pointer device-pointer pointer-mode invalid-pointer out-of-bounds misaligned overlap
    read-only wrong-device bad-dimension wrong-dtype wrong-layout copy-direction invalid-handle
    truncated-argument wrong-prototype launch-config kernel-fault kernel-timeout context-poisoned
    kernel-race divergent-barrier
    forked-context pinned-pointer leak use-after-free launch-arguments call-failed native-crash
    short-workspace stream-race capture-escape index-overflow"""
SETTINGS = """
    deep strict ignore warn_only allow_pageable poison kernel_timeout require_calls
    require_calls_from json"""
COMMANDS = {
    "demo": "--simulate",
    "doctor": "--simulate --link-flags",
    "rules": "",
    "explain": "--json",
    "audit": """
        --header -I -D --json --simulate --require-calls --ignore --baseline --write-baseline
        --output-format""",
    "run": """
        -m -c --ignore --kernel-timeout --json --simulate --no-simulate --exact --no-exact
        --deep --no-deep --warn-only --no-warn-only --allow-pageable --no-allow-pageable
        --poison --no-poison --require-calls --no-require-calls --strict --no-strict
        --require-calls-from --sanitize --no-sanitize --baseline --write-baseline
        --output-format --audit --no-audit""",
}
PYTEST_FLAGS = """
    --cublas-safe --cublas-safe-isolate --cublas-safe-simulate --cublas-safe-exact
    --cublas-safe-deep --cublas-safe-ignore --cublas-safe-warn-only --cublas-safe-allow-pageable
    --cublas-safe-poison --cublas-safe-kernel-timeout --cublas-safe-require-calls
    --cublas-safe-json --cublas-safe-strict --cublas-safe-require-calls-from
    --cublas-safe-baseline --cublas-safe-write-baseline --cublas-safe-output-format
    --cublas-safe-audit"""
INI_NAMES = """
    cublas_safe cublas_safe_isolate cublas_safe_simulate cublas_safe_exact cublas_safe_deep
    cublas_safe_ignore cublas_safe_warn_only cublas_safe_allow_pageable cublas_safe_poison
    cublas_safe_kernel_timeout cublas_safe_require_calls cublas_safe_json cublas_safe_strict
    cublas_safe_require_calls_from cublas_safe_baseline cublas_safe_output_format
    cublas_safe_audit"""
REPORT = """
    version errors warnings findings checked unchecked no_contract gaps checked_by_library operands
    ignores launches kernels failed_calls foreign_unchecked audited"""
EXPLANATION = "version tool errors_reported errors_printed causes harmless notes"
CAUSE = """
    kind severity likely message details next count consequences consequences_in noticed_at
    kernel routine address code sources callers python processes"""


def words(text):
    return set(text.split())


def public(names):
    return {name for name in names if not name.startswith("_")}


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def test_names():
    assert sorted(cs.__all__) == sorted([*SIGNATURES, *EXCEPTION_BASES, *ATTRIBUTES])
    assert public(dir(cs)) == set(cs.__all__)


def test_signatures():
    assert {name: signature(getattr(cs, name)) for name in SIGNATURES} == SIGNATURES
    assert signature(cs.Report().expect) == "(rule, *, routine=None, argument=None)"
    assert set(Settings.__annotations__) == words(SETTINGS)


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_attributes(name):
    kind = getattr(cs, name)
    fields = [x.name for x in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    assert public([*dir(kind), *fields]) == words(ATTRIBUTES[name])


def test_exceptions():
    assert {name: getattr(cs, name).__base__ for name in EXCEPTION_BASES} == EXCEPTION_BASES
    finding = cs.Finding("leak", "routine", None, "message")
    error = cs.CheckError([finding])
    assert (error.finding, error.findings) == (finding, (finding,))
    assert cs.CudaError("message", 700).code == 700


def test_rule_ids():
    assert set(RULES) == words(RULE_IDS)


def test_commands_and_their_flags():
    def flags(parser):
        return set(parser._option_string_actions) - {"-h", "--help"}

    parser = build_parser()
    (commands,) = (x.choices for x in parser._actions if isinstance(x, argparse._SubParsersAction))
    assert flags(parser) == {"--version"}
    assert {name: flags(command) for name, command in commands.items()} == {
        name: words(text) for name, text in COMMANDS.items()
    }


def test_pytest_flags_ini_names_markers_and_fixtures(suite):
    def found(pattern, option):
        return set(re.findall(pattern, str(suite("", option, simulate=False).stdout)))

    assert found(r"(?m)^  (--cublas-safe[\w-]*|cublas_safe\w*)", "--help") == words(
        PYTEST_FLAGS + INI_NAMES
    )
    ours = found(r"@pytest\.mark\.(\w+)", "--markers") - {"xdist_group"}
    built_in = "filterwarnings skip skipif xfail parametrize usefixtures tryfirst trylast"
    assert ours - words(built_in) == {"cublas_safe", "requires_gpu"}
    fixtures = found(r"(?m)^(\w+) -- .*_pytest/plugin\.py", "--fixtures")
    assert fixtures == {"residency", "cublas_guard"}


def test_the_residency_fixture():
    assert {name: signature(getattr(Residency(), name)) for name in public(dir(Residency))} == (
        dict.fromkeys(
            ("assert_device", "assert_host", "assert_managed", "assert_pinned"), "(x, *, name=None)"
        )
    )


def test_json_of_a_run_and_of_its_child(tmp_path):
    fault = "import ctypes; ctypes.CDLL('libcublas.so.13').cublasDestroy_v2(None)"
    code = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {fault!r}])"
    path = tmp_path / "report.json"
    run("-m", "cublas_safe", "run", "--simulate", "--json", path, "-c", code, status=1)
    whole = json.loads(path.read_text())
    child = json.loads((tmp_path / whole["children"][0]).read_text())
    assert (set(whole), whole["version"]) == (words(f"{REPORT} children simulated sanitized"), 1)
    assert set(child) == words(f"{REPORT} pid argv rank")
    assert set(whole["findings"][0]) == words(FINDING)


def test_json_of_a_guard_and_of_an_audit():
    assert set(cs.Report().to_json()) == words(REPORT)
    assert set(cs.audit(cs.wrap("libc.so.6")).to_json()) == words(f"{REPORT} correction")


def test_json_of_an_explanation():
    explanation = explain(io.BytesIO((TESTS / "explain/logs/traceback-cupy.log").read_bytes()))
    assert (set(explanation), explanation["version"]) == (words(EXPLANATION), 1)
    assert set(explanation["causes"][0]) == words(CAUSE)
    assert set(explanation["causes"][0]["code"]) == {"name", "number", "sticky"}
