"""What `explain` concludes from a log."""

import itertools

import pytest
from explain_support import NAMES, explained, hit, kinds, log, marked, only_cause, prefixed

from cublas_safe._report.messages.context import STICKY_ERRORS
from cublas_safe._tools.explain.explanation import as_text, has_errors

MAIN, LAUNCH = "main() in faults", "kernels.py:29 in launch"
RACERS = ["faults.cu:14 (write)", "faults.cu:15 (read)"]
# kind, kernel, sources, the user's frames, repeats, consequences
EXPECTED = {
    "cpp-barrier": ("barrier", "diverge", ["faults.cu:18"], [MAIN], 4, 0),
    "cpp-cublas": ("host-pointer", "gemmSN_NN_kernel", [], [MAIN], 2, 28),
    "cpp-freed": ("out-of-bounds", "total", ["faults.cu:10"], [MAIN], 2, 3),
    "cpp-leak": ("leak", None, [], [MAIN], 2, 0),
    "cpp-misaligned": ("misaligned", "misaligned", ["faults.cu:11"], [MAIN], 1, 3),
    "cpp-null": ("null-pointer", "total", ["faults.cu:10"], [MAIN], 2, 3),
    "cpp-overrun": ("out-of-bounds", "demo::fill", ["faults.cu:8"], [MAIN], 2, 3),
    "cpp-race": ("race", "reverse", RACERS, [], 1, 0),
    "cpp-race-hazards": ("race", "reverse", RACERS, [MAIN], 3, 0),
    "cpp-shared": ("out-of-bounds", "overrun_shared", ["faults.cu:23"], [MAIN], 2, 3),
    "cpp-uninitialised": ("uninitialised", "total", ["faults.cu:10"], [MAIN], 3, 0),
    "numba-overrun": ("out-of-bounds", "shift", ["kernels.py:11"], [LAUNCH], 1, 2),
    "numba-race": ("race", "reverse", ["kernels.py:17 (write)", "kernels.py:18 (read)"], [], 1, 0),
    "numba-swapped": ("api-error", None, [], ["kernels.py:27 in launch"], 1, 1),
    "numba-uninitialised": ("uninitialised", "shift", ["kernels.py:11"], [LAUNCH], 3, 8),
    "traceback-cupy": (
        "sticky-error",
        None,
        [],
        ["/home/user/demo/kernels.py:39 in in_cupy"],
        1,
        2,
    ),
    "traceback-far": ("sticky-error", None, [], ["/home/user/demo/kernels.py:30 in launch"], 1, 0),
    "traceback-torch": ("assertion", None, ["IndexKernel.cu:111"], [], 1, 1),
    "synthetic-old-host-pointer": (
        *("host-pointer", "dgemm_small_tile", [], ["solve() in libsolver.so"], 1, 2),
    ),
    "synthetic-old-pools": ("unsupported-pools", None, [], [], 1, 2),
    "synthetic-cuda11": (
        *("truncated-pointer", "image::blur", ["blur.cu:12"]),
        *(["apply() in libblur.so (blur.cu:30)"], 1, 0),
    ),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_mistake_has_one_cause(name):
    cause = only_cause(log(name))
    frames = cause["callers"] + cause["python"]
    found = cause["kind"], cause["kernel"], cause["sources"], frames
    assert (*found, cause["count"], cause["consequences"]) == EXPECTED[name]
    assert cause["next"]


@pytest.mark.parametrize("name", NAMES)
def test_the_text_is_short(name):
    lines = as_text(explained(log(name))).splitlines()
    assert len(lines) <= 25
    assert max(map(len, lines)) <= 120


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cpp-cublas", "cublasSgemm_v2 read what looks like a host address"),
        ("cpp-cublas", "rerun under `cublas-safe run` to name the argument"),
        ("cpp-freed", "likely a freed buffer"),
        ("cpp-overrun", "1 byte after the nearest allocation, 256 bytes at 0x7fc97c800000"),
        ("cpp-leak", "never freed 260 bytes"),
        ("cpp-barrier", "the summary counts 16 errors, but the log shows 4"),
        ("numba-swapped", "grid before block"),
        ("traceback-torch", "noticed at /home/user/demo/kernels.py:45 in in_torch"),
        ("synthetic-old-host-pointer", "a cuBLAS GEMM wrote to what looks like a host address"),
        ("synthetic-old-pools", "its 2,048 errors are no evidence against the program"),
        ("synthetic-old-pools", "harmless probe: cuPointerGetAttribute"),
    ],
)
def test_the_text_says(name, words):
    assert words in as_text(explained(log(name)))


def test_only_what_the_log_proves_is_certain():
    assert only_cause(log("cpp-cublas"))["likely"]
    assert not only_cause(log("cpp-misaligned"))["likely"]


@pytest.mark.parametrize("name", ["cpp-clean", "numba-clean"])
def test_a_clean_run_has_no_cause(name):
    assert as_text(explained(log(name))) == "no errors in this compute-sanitizer log"


def test_errors_that_are_not_sticky_are_independent():
    routines = [cause["routine"] for cause in explained(log("cpp-api"))["causes"]]
    assert routines == ["cudaMemcpy", "cudaLaunchKernel", "cudaFree"]


def test_runs_in_one_file_keep_their_own_consequences():
    causes = explained(log("cpp-null") + log("cpp-cublas") + log("cpp-race"))["causes"]
    assert [cause["consequences"] for cause in causes] == [3, 28, 0]


def test_a_fault_explains_nothing_in_the_next_run():
    later = marked("COMPUTE-SANITIZER") + hit("cudaErrorLaunchFailure", 719, "cudaFree")
    assert kinds(log("cpp-null") + later) == ["null-pointer", "sticky-error"]


@pytest.mark.parametrize(
    "label", ["[rank{}]: ", "{}: ", "[{}] ", "[1,{}]<stdout>:", "worker-{}  | "]
)
def test_labelled_processes_are_told_apart_line_by_line(label):
    logs = [
        prefixed(log(name), label.format(n)) for n, name in enumerate(["cpp-null", "cpp-cublas"])
    ]
    pairs = itertools.zip_longest(*(text.splitlines(True) for text in logs), fillvalue="")
    causes = explained("".join(itertools.chain(*pairs)))["causes"]
    found = [(cause["kind"], cause["kernel"], cause["consequences"]) for cause in causes]
    assert found == [("null-pointer", "total", 3), ("host-pointer", "gemmSN_NN_kernel", 28)]
    assert causes[0]["processes"] != causes[1]["processes"]


def test_unlabelled_processes_are_told_apart_record_by_record():
    logs = [log(name).split("========= \n") for name in ("cpp-null", "cpp-overrun")]
    result = explained("========= \n".join(itertools.chain(*zip(*logs, strict=True))))
    assert [cause["kernel"] for cause in result["causes"]] == ["total", "demo::fill"]
    assert (result["errors_reported"], result["errors_printed"]) == (10, 10)


def test_one_mistake_on_every_rank_is_one_cause():
    cause = only_cause("".join(prefixed(log("traceback-far"), f"[rank{n}]: ") for n in range(2)))
    assert (cause["count"], cause["processes"]) == (2, ["rank0", "rank1"])


def test_a_traceback_pasted_above_the_log_is_a_consequence():
    assert kinds(log("traceback-far") + log("numba-overrun")) == ["out-of-bounds"]


PROBE = hit("CUDA_ERROR_INVALID_VALUE", 1, "cuPointerGetAttribute")


def test_a_probe_and_the_clearing_of_its_error_are_harmless():
    text = PROBE + hit("cudaErrorInvalidValue", 1, "cudaGetLastError")
    result = explained(text + marked("ERROR SUMMARY: 2 errors"))
    assert (has_errors(result), len(result["harmless"])) == (False, 2)


def test_probes_do_not_excuse_the_errors_that_were_not_printed():
    cause = only_cause(PROBE + marked("ERROR SUMMARY: 9 errors"))
    assert (cause["kind"], cause["count"]) == ("unprinted", 8)


def test_a_probe_that_the_program_raises_is_an_error():
    assert kinds(PROBE + "CUDAError: CUDA_ERROR_INVALID_VALUE") == ["api-error"]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ("0 errors, 0 warnings", []),
        ("0 errors, 1 warning", [("warning", 1)]),
        ("0 errors, 3 warnings", [("warning", 3)]),
        ("2 errors, 1,024 warnings", [("error", 2), ("warning", 1024)]),
    ],
)
def test_warnings_that_only_the_summary_counts_are_a_cause(counts, expected):
    summary = f"RACECHECK SUMMARY: 3 hazards displayed ({counts})"
    result = explained(marked("COMPUTE-SANITIZER", summary))
    assert [(cause["severity"], cause["count"]) for cause in result["causes"]] == expected
    assert ("were warnings that this log does not describe" in as_text(result)) == bool(expected)


@pytest.mark.parametrize(("count", "notes"), [(1, []), (3, ["3 warnings, but the log shows 1"])])
def test_warnings_beyond_those_that_are_shown_are_a_note(count, notes):
    text = log("cpp-race").replace("Error:", "Warning:").replace("1 error, 0", f"0 errors, {count}")
    assert only_cause(text)["kind"] == "race"
    found = [note.partition("counts ")[2].partition(":")[0] for note in explained(text)["notes"]]
    assert found == notes


def test_a_race_warning_is_no_error():
    text = log("cpp-race").replace("Error:", "Warning:").replace("1 error, 0", "0 errors, 1")
    assert only_cause(text)["severity"] == "warning"
    assert not has_errors(explained(text))


@pytest.mark.parametrize(
    ("lines", "kind"),
    [
        (
            ["Error: Target application terminated before first instrumented API call"],
            "tool-failed",
        ),
        (["Target application returned an error", "ERROR SUMMARY: 0 errors"], "program-failed"),
        (["Illegal instruction", "    at f()+0x10", "    by thread (0,0,0)"], "other"),
        (
            [
                "Host API memory access error at host access to 0x7f0000000000 of size 8 bytes",
                "    Invalid range on access by cudaMemcpy source.",
            ],
            "bad-copy",
        ),
    ],
)
def test_other_reports_are_quoted(lines, kind):
    cause = only_cause(marked("COMPUTE-SANITIZER", *lines))
    assert cause["kind"] == kind
    assert cause["details"][0] in "".join(lines)


@pytest.mark.parametrize(
    ("line", "number", "sticky"),
    [
        ("RuntimeError: CUDA error: an illegal memory access was encountered", 700, True),
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", 2, False),
        (
            "RuntimeError: CUDA error: CUBLAS_STATUS_NOT_SUPPORTED when calling `cublasGemmEx(",
            15,
            False,
        ),
        ("cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 8 bytes", 2, False),
        ("jaxlib._jax.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying", 2, False),
        ("jax.errors.JaxRuntimeError: INTERNAL: sync: CUDA_ERROR_MISALIGNED_ADDRESS: x", 716, True),
        (
            "CudaAPIError: [400] Call to cuLaunchKernel results in CUDA_ERROR_INVALID_HANDLE",
            400,
            False,
        ),
        ("RuntimeError: <cudaError_t.cudaErrorNoDevice: 100>", 100, False),
        ("E       RuntimeError: cublasSgemm_v2 failed with status 13", 13, False),
        ("AssertionError: cudaMemcpy returned 700", 700, True),
        ("AssertionError: cuInit returned 100", 100, False),
        ("RuntimeError: cuBLAS error: 7", 7, False),
        ("RuntimeError: cudaMemcpy failed with status 77", 700, True),
        ("GPUassert: unspecified launch failure main.cu 12", 719, True),
        ("RuntimeError: CUDA error: operation not supported", 801, False),
        ("CUDA error: operation not supported on global/shared address space", 717, True),
        ("CudaAPIError: [700] Call to cuMemcpyDtoH results in UNKNOWN_CUDA_ERROR", 700, True),
        ("cuMemFree failed: an illegal memory access was encountered", 700, True),
        ("RuntimeError: the status is CUDA_ERROR_ILLEGAL_ADDRESS", 700, True),
        ("RuntimeError: CUDA failure 700", 700, True),
        ("error from cudaGetDeviceCount(). Error 804: forward compatibility was", 804, False),
        ("FAILED a.py::test[CUDA_ERROR_ASSERT] - CUDAError: CUDA_ERROR_NO_DEVICE", 100, False),
        ("RuntimeError: CUDA error: operation not permitted", None, None),
        ("pycuda._driver.LogicError: cuFuncSetBlockShape failed: invalid handle", None, None),
        ("CUDADriverError: CUDA_ERROR_OF_THE_FUTURE: x", None, None),
    ],
)
def test_a_code_gets_its_meaning_and_stickiness(line, number, sticky):
    cause = only_cause(line)
    assert (cause["code"]["number"], cause["code"]["sticky"]) == (number, sticky)
    assert cause["details"]
    assert cause["next"]


@pytest.mark.parametrize("number", STICKY_ERRORS)
def test_every_sticky_code_is_known_by_name_and_number(number):
    name, meaning = STICKY_ERRORS[number]
    for line in (f"CUDAError: {name}", f"RuntimeError: CUDA error {number}"):
        cause = only_cause(line)
        assert (cause["kind"], cause["details"][0]) == ("sticky-error", meaning)


def test_a_bare_status_belongs_to_the_call_in_the_source_line():
    cause = only_cause(
        "Traceback (most recent call last):\n"
        '  File "mine.py", line 3, in <module>\n'
        "    assert not (status := lib.cublasSgemm_v2(*arguments)), status\n"
        "AssertionError: 7\n"
    )
    assert cause["message"] == "cublasSgemm_v2 likely failed with CUBLAS_STATUS_INVALID_VALUE (7)"
    assert cause["python"] == ["mine.py:3 in <module>"]


def test_pytest_names_the_line_below_the_error():
    text = "E   RuntimeError: CUDA error: misaligned address\n\ntests/test_a.py:12: RuntimeError"
    assert only_cause(text)["noticed_at"] == "tests/test_a.py:12"


@pytest.mark.parametrize("status", ["EXECUTION_FAILED", "ALLOC_FAILED"])
def test_a_cublas_failure_after_a_fault_follows_from_it(status):
    text = log("traceback-far") + f"RuntimeError: CUBLAS_STATUS_{status}"
    assert only_cause(text)["consequences"] == 1


@pytest.mark.parametrize(
    "text",
    [
        "",
        "epoch 3 on cuda: 0 errors\ncuda error 0.25\ncudaGetDeviceCount returned 2",
        "========= 3 passed in 0.1s =========\n============ test session starts ============",
        "if (status == cudaErrorNotReady) wait();\nCUBLAS_STATUS_SUCCESS",
        '  File "a.py", line 1, in f\n    fail(CUDA_ERROR_ASSERT)\nMemoryError: out of memory',
        bytes(range(256)) * 100,
    ],
    ids=["empty", "training", "pytest", "source", "traceback", "binary"],
)
def test_other_text_is_not_mistaken_for_an_error(text):
    with pytest.raises(ValueError, match="nothing recognisable"):
        explained(text)


@pytest.mark.parametrize(
    "line",
    [
        "CUDA driver 535",
        "CUDA runtime 12, 0 errors",
        "cublasSgemm call 3",
        "cublasSgemm with 128 rows",
        "cudaMalloc call 100 took 3 ms",
        "cublasGetVersion returned 120",
        "OSError: [Errno 22] Invalid argument: '/data/gpu_run/x.npy'",
        "ValueError: invalid argument 'cuda:9' for --device",
        "RuntimeError: the worker on gpu-node-3 was killed: Out of memory",
        "XlaRuntimeError: INVALID_ARGUMENT: Invalid argument: shapes differ",
        "tests/test_a.py::test_status[CUDA_ERROR_ILLEGAL_ADDRESS] PASSED",
        '    with pytest.raises(CudaError, match="CUDA_ERROR_INVALID_VALUE"):',
        'if (error == cudaErrorMemoryAllocation) puts("out of memory");',
        "if status is CUresult.CUDA_ERROR_NOT_READY:",
    ],
)
def test_a_program_that_talks_about_cuda_leaves_a_clean_run_clean(line):
    assert kinds(f"{line}\n{log('cpp-clean')}") == []


def test_xla_out_of_memory_is_only_likely_to_be_cudas():
    assert only_cause("XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying")["likely"]


@pytest.mark.parametrize("message", ["CUBLAS_STATUS_EXECUTION_FAILED", "misaligned address"])
def test_a_message_that_pytest_shortened_is_no_second_cause(message):
    error = "RuntimeError: CUDA error:"
    assert len(kinds(f"E   {error} {message}\nFAILED a.py::test - {error} {message[:-8]}...")) == 1


@pytest.mark.parametrize("library", ["cublas_demo", "libcublas_utils.so", "libcudaops.so"])
def test_a_library_named_after_cuda_is_still_the_users(library):
    cause = only_cause(log("cpp-null").replace("] in faults", f"] in {library}"))
    assert cause["callers"] == [f"main() in {library}"]
    assert cause["message"].startswith("kernel total")


@pytest.mark.parametrize("library", ["libcublas-1a2b.so.12", "cublas64_12.dll"])
def test_cublas_is_known_by_its_other_file_names(library):
    text = log("cpp-cublas").replace("libcublas.so.13", library)
    assert explained(text) == explained(log("cpp-cublas"))


@pytest.mark.parametrize("summary", [True, False])
def test_the_retired_tool_excuses_nothing_in_a_later_run(summary):
    old = log("synthetic-old-pools")
    result = explained((old if summary else old.partition("========= ERROR")[0]) + log("cpp-null"))
    assert [cause["kind"] for cause in result["causes"]] == ["unsupported-pools", "null-pointer"]
    count = "2,048" if summary else "2"
    assert f"cuda-memcheck's {count} errors are no evidence" in as_text(result)


def test_a_barrier_does_not_explain_an_illegal_address():
    assert kinds(log("traceback-far") + log("cpp-barrier")) == ["sticky-error", "barrier"]


def test_an_unknown_report_with_an_address_is_quoted():
    assert kinds(marked("A new fault", "    Address 0x7f00 is gone", "")) == ["other"]
