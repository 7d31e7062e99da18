"""The sanitizer's rarer records, its notices, and lines that nobody has seen yet."""

import pytest
from explain_support import explained, hit, kinds, log, marked, only_cause

from cublas_safe._tools.explain.explanation import as_text, has_errors

THREADS = "threads starting at (32,0,0) in block (1,0,0)"
WAITERS = f"called by {THREADS}, (active mask: 0xff)"


def run_of(*lines, errors=0):
    return marked("COMPUTE-SANITIZER", *lines, "", f"ERROR SUMMARY: {errors} errors")


@pytest.mark.parametrize(
    "line",
    [
        "A kind of fault that a later release reports",
        "Stack overflow",
        "NEWCHECK SUMMARY: 3 faults",
        "Tensor Memory is not deallocated before CTA exit (tensor memory leak).",
    ],
)
def test_a_line_that_is_not_understood_is_quoted_as_an_error(line):
    for text in (run_of(line), marked("COMPUTE-SANITIZER", line), log("cpp-clean") + marked(line)):
        cause = only_cause(text)
        assert (cause["kind"], cause["details"]) == ("unrecognised", [line])
        assert has_errors(explained(text))


def test_a_line_that_is_not_understood_comes_last_and_explains_nothing():
    text = log("cpp-null").replace("SANITIZER\n", "SANITIZER\n" + marked("Something new"))
    assert kinds(text) == ["null-pointer", "unrecognised"]
    ending = run_of("Something new", "Target application returned an error")
    assert kinds(ending) == ["program-failed", "unrecognised"]


def test_a_programs_own_rule_of_equals_signs_is_no_sanitizer():
    assert kinds(marked("Epoch 1") + "done\n" + marked("Epoch 2") + log("traceback-far")) == [
        "sticky-error"
    ]
    with pytest.raises(ValueError, match="nothing recognisable"):
        explained(marked("Epoch 1"))


@pytest.mark.parametrize(
    "lines",
    [
        ["LEAK SUMMARY: 0 bytes leaked in 0 allocations"],
        [f"Barrier {WAITERS} at step()+0x20 in step.cu:3"],
        [f"Syncwarp {WAITERS} at step()+0x20 in step.cu:3", "        Sync mask of thread 1: 0xff"],
        ["CUDA_COREDUMP_FILE is not supported by compute-sanitizer, clearing it before launch."],
        ["This tool is deprecated and will be removed", "Please use the compute-sanitizer tool"],
    ],
)
def test_a_notice_is_no_error(lines):
    assert as_text(explained(run_of(*lines))) == "no errors in this compute-sanitizer log"


@pytest.mark.parametrize(
    "line",
    [
        "LEAK SUMMARY: 64 bytes leaked in 1 allocations",
        "ERROR SUMMARY: 12 errors were not printed. Use --print-limit",
        "ERROR SUMMARY: 12 errors were skipped (error buffer overflow).",
        "    Address 0x10 is out of bounds",
    ],
)
def test_a_count_or_a_detail_without_its_record_is_not_clean(line):
    assert kinds(marked("COMPUTE-SANITIZER", line)) == ["unprinted"]


def test_a_deadlock_has_its_kernel_line_and_threads():
    line = f"Deadlock detected in Cuda::barrier wait {WAITERS}, barrier address: 0x8 at "
    cause = only_cause(run_of(line + "tiles::step(int *)+0x90 in /src/step.cu:41"))
    assert (cause["kind"], cause["kernel"]) == ("deadlock", "tiles::step")
    assert cause["sources"] == ["step.cu:41"]
    assert cause["details"] == [f"{THREADS} are stuck in a Cuda::barrier wait"]


@pytest.mark.parametrize(
    ("line", "name", "routine"),
    [
        (
            "invalid copy direction for memcpy (error 21) on CUDA API call to cudaMemcpy2D.",
            *("cudaErrorInvalidMemcpyDirection", "cudaMemcpy2D"),
        ),
        ("error 4 on CUDA API call.", "CUDA_ERROR_DEINITIALIZED", None),
        ("error 4 on CUDA API call to cudaFree", "CUDA_ERROR_LAUNCH_FAILED", "cudaFree"),
    ],
)
def test_a_failed_call_without_the_codes_name(line, name, routine):
    cause = only_cause(marked(f"Program hit {line}"))
    assert (cause["code"]["name"], cause["routine"]) == (name, routine)


REASON = marked("CUDA API Error: The copy is too long", "")
COPY, FREE = (hit("cudaErrorInvalidValue", 1, name) for name in ("cudaMemcpy", "cudaFree"))
SAYS = "the driver says: The copy is too long"


def test_the_drivers_reason_joins_the_call_that_follows_it():
    result = explained(REASON + COPY + FREE)
    assert [SAYS in cause["details"] for cause in result["causes"]] == [True, False]
    assert result["errors_printed"] == 3


def test_a_reason_between_two_calls_is_given_to_neither():
    causes = explained(COPY + REASON + FREE)["causes"]
    assert [cause["routine"] for cause in causes if SAYS in cause["details"]] == [None]
    assert only_cause(REASON)["kind"] == "api-error"


def test_the_drivers_word_of_a_sticky_error_follows_from_the_fault():
    text = log("cpp-null") + marked("CUDA API Error: Sticky error detected")
    assert only_cause(text)["consequences"] == only_cause(log("cpp-null"))["consequences"] + 1
