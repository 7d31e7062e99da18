"""cuSOLVER under the guard: each mistake is refused, and the nearest right call is silent.

The prover tries each operand of each routine on the wrong side, and one element short.
"""

import ctypes
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_void_p

import natives
import numpy as np
import pytest
from natives import pointer
from solver_support import INVALID_VALUE, RAN, cusolver, new
from support import went_on

import cublas_safe as cs
from cublas_safe._tools.commands.main import main

N, LOWER, LEFT, R_32F, VECTOR, RANGE_ALL = 8, 0, 0, 0, 1, 1001
DEFINITE = np.eye(N, dtype="f4") * 4


@pytest.fixture
def handle(cuda):
    with cs.guard():  # so that the hooks see it made
        made = new()
    yield made
    cuda.cuCtxSynchronize()
    assert cusolver().cusolverDnDestroy(made) == 0


def device(contents):
    return pointer(cs.to_device(contents))


def room(count, dtype="f4"):
    return pointer(cs.empty(count, dtype))


def asked(name, *arguments):
    size = c_int()
    assert getattr(cusolver(), f"cusolverDn{name}_bufferSize")(*arguments, byref(size)) == 0
    return size.value


def guarded(name, *arguments, library=None, **settings):
    """The status and the findings."""
    function = getattr(library or cusolver(), f"cusolverDn{name}")
    with cs.guard(**settings) as report:
        status = function(*arguments)
        findings = [report.expect(finding.rule) for finding in report.findings]
    return status, findings


def assert_silent(*call):
    assert guarded(*call) == (RAN, [])


def refused(rule, argument, name, *arguments):
    status, (finding,) = guarded(name, *arguments)
    assert (finding.rule, finding.argument, finding.severity) == (rule, argument, "error")
    assert (finding.routine, status) == (f"cusolverDn{name}", INVALID_VALUE)
    return finding


def getrf(handle, **changed):
    a = device(DEFINITE)
    work = room(asked("Sgetrf", handle, N, N, a, N))
    right = {
        "A": a,
        "lda": N,
        "Workspace": work,
        "devIpiv": room(N, "i4"),
        "devInfo": room(1, "i4"),
    }
    return ("Sgetrf", handle, N, N, *{**right, **changed}.values())


def test_a_host_matrix_is_refused_and_left_alone(handle):
    host = DEFINITE.copy()
    refused("host-pointer", "A", *getrf(handle, A=pointer(host)))
    assert (host == DEFINITE).all()
    assert_silent(*getrf(handle))


@pytest.mark.parametrize("name", ["devIpiv", "devInfo"])
def test_the_info_and_the_pivots_lie_on_the_device(handle, name):
    finding = refused("host-pointer", name, *getrf(handle, **{name: (c_int * N)()}))
    assert (
        finding.hint == f"pass device memory, and copy {name} to the host after the call to read it"
    )


def test_without_pivots_nothing_is_pivoted(handle):
    assert_silent(*getrf(handle, devIpiv=None))


def test_a_short_leading_dimension_is_told_in_rows_and_names_the_library(handle):
    finding = refused("bad-dimension", "lda", *getrf(handle, lda=N - 1))
    assert finding.message == f"lda is {N - 1}, but A has {N} rows in memory"
    assert finding.hint.startswith("cuSOLVER is column-major")


def test_an_empty_problem_needs_no_memory(handle):
    assert not guarded("Sgetrf", handle, 0, 0, None, 1, None, None, room(1, "i4"))[1]


def test_a_workspace_in_bytes_is_told_that_elements_are_meant(handle):
    count = asked("Sgetrf", handle, N, N, device(DEFINITE), N)
    finding = refused("short-workspace", "Workspace", *getrf(handle, Workspace=room(count, "u1")))
    assert finding.message == (
        f"Workspace has room for {count:,} bytes, but cusolverDnSgetrf_bufferSize asks for "
        f"{count:,} elements ({4 * count:,} bytes)"
    )
    assert finding.hint == "Lwork counts elements, not bytes: allocate 4 * Lwork bytes"


@pytest.mark.parametrize("dtype", ["u1", "i4", "f8"])
def test_a_workspace_may_be_an_array_of_any_type(handle, dtype):
    library, a, info = cs.wrap(cusolver()), cs.to_device(DEFINITE), cs.empty(1, "i4")
    work = cs.empty(4 * asked("Sgetrf", handle, N, N, pointer(a), N), dtype)
    assert library.cusolverDnSgetrf(handle, N, N, a, N, work, None, info) == RAN
    assert not cs.report_of(library).findings


def test_the_pivots_of_the_x_forms_have_64_bits(handle):
    library, a, info = cs.wrap(cusolver()), cs.to_device(DEFINITE), cs.empty(1, "i4")

    def solve(dtype):
        pivots, b = cs.to_device(np.arange(1, 2 * N + 1, dtype=dtype)), cs.to_device(DEFINITE)
        return library.cusolverDnXgetrs(
            handle, None, 0, N, N, R_32F, a, N, pivots, R_32F, b, N, info
        )

    assert solve("i8") == RAN
    with pytest.raises(cs.CheckError, match=r"wrong-dtype.*ipiv is taken as int64"):
        solve("i4")


class Reflections:
    """Q times a matrix of so many columns, whose workspace grows with them."""

    def __init__(self, handle, columns):
        a, tau, c = device(DEFINITE), device(np.zeros(N, "f4")), room(N * columns)
        self.arguments = (handle, LEFT, 0, N, columns, N, a, N, tau, c, N)
        self.needed = asked("Sormqr", *self.arguments)

    def call(self, work, lwork):
        return ("Sormqr", *self.arguments, work, lwork, room(1, "i4"))


def test_a_workspace_that_was_sized_for_other_arguments_is_refused(handle):
    few, many = Reflections(handle, 1), Reflections(handle, 1 << 16)
    finding = refused("short-workspace", "work", *many.call(room(few.needed), few.needed))
    assert f"lwork={few.needed} may be the answer for another routine" in finding.hint
    assert_silent(*many.call(room(many.needed), many.needed))
    assert_silent(*few.call(room(many.needed), many.needed))


def test_a_right_lwork_does_not_excuse_a_short_buffer(handle):
    x = Reflections(handle, N)
    refused("short-workspace", "work", *x.call(room(x.needed - 1), x.needed))


def test_too_small_an_lwork_with_enough_memory_is_only_probably_wrong(handle):
    x = Reflections(handle, N)
    call = x.call(room(x.needed), x.needed - 1)
    (finding,) = guarded(*call)[1]
    assert (finding.rule, finding.severity, finding.refused) == ("short-workspace", "error", False)
    assert finding.message.startswith(f"work is given with lwork={x.needed - 1}, but")
    status, (finding,) = guarded(*call, strict=True)
    assert (status, finding.rule, finding.refused) == (INVALID_VALUE, "short-workspace", True)


def test_a_workspace_may_follow_the_matrix_in_one_allocation_but_not_overlap_it(handle):
    count = asked("Sgetrf", handle, N, N, device(DEFINITE), N)
    both = cs.to_device(np.concatenate([DEFINITE.ravel(), np.zeros(count, "f4")]))
    assert_silent(*getrf(handle, A=pointer(both), Workspace=pointer(both, 4 * N * N)))
    overlapping = getrf(handle, A=pointer(both), Workspace=pointer(both, 4 * N * N - 4))
    refused("overlap", "Workspace", *overlapping)


def eigenvalues(handle):
    """The start of the arguments of Xgeev, which needs both workspaces, and their sizes."""
    n, unused = c_int64(N), (R_32F, None, c_int64(N))
    start = (handle, new("CreateParams"), 0, 0, n, R_32F, device(DEFINITE), n, R_32F, room(2 * N))
    start += (*unused, *unused, R_32F)
    sizes = c_size_t(), c_size_t()
    assert cusolver().cusolverDnXgeev_bufferSize(*start, *map(byref, sizes)) == 0
    return ("Xgeev", *start), *sizes


def test_the_two_workspaces_of_an_x_form_cannot_trade_places(handle):
    start, on_device, on_host = eigenvalues(handle)
    size = max(on_device.value, on_host.value)
    gpu, cpu, info = room(size, "u1"), pointer(np.empty(size, "u1")), room(1, "i4")
    assert_silent(*start, gpu, on_device, cpu, on_host, info)
    _, findings = guarded(*start, cpu, on_device, gpu, on_host, info)
    assert [(finding.rule, finding.argument) for finding in findings] == [
        ("host-pointer", "bufferOnDevice"),
        ("device-pointer", "bufferOnHost"),
    ]


def test_a_host_workspace_is_held_to_its_array_and_to_its_stated_size(handle):
    start, on_device, on_host = eigenvalues(handle)
    start, info = (*start, room(on_device.value, "u1"), on_device), room(1, "i4")
    short = np.empty(on_host.value - 1, "u1")
    refused("short-workspace", "bufferOnHost", *start, pointer(short), on_host, info)
    libc = ctypes.CDLL(None)
    libc.malloc.restype = c_void_p
    unknown = c_void_p(libc.malloc(on_host))
    refused("short-workspace", "bufferOnHost", *start, unknown, c_size_t(short.size), info)
    assert_silent(*start, unknown, on_host, info)
    libc.free(unknown)


def test_asking_for_the_size_changes_nothing_of_the_callers(handle):
    found, w = c_int(-7), room(N)
    start = (handle, VECTOR, RANGE_ALL, LOWER, N, device(DEFINITE), N, c_float(), c_float(), 0, 0)
    refused(
        "short-workspace", "work", "Ssyevdx", *start, byref(found), w, room(1), 1, room(1, "i4")
    )
    assert found.value == -7


def test_singular_vectors_that_are_not_asked_for_need_no_memory(handle):
    def svd(job):
        count = asked("Sgesvd", handle, N, N)
        start = ("Sgesvd", handle, ord(job), ord("N"), N, N, device(DEFINITE), N, room(N))
        return (*start, None, N, None, N, room(count), count, None, room(1, "i4"))

    assert_silent(*svd("N"))
    assert_silent(*svd("O"))
    refused("invalid-pointer", "U", *svd("S"))


def test_jacobis_method_needs_memory_for_vectors_even_if_none_are_asked_for(handle):
    def svd(u, v):
        params = new("CreateGesvdjInfo")
        start, count = (handle, 0, 0, N, N, device(DEFINITE), N, room(N), u, N, v, N), c_int()
        assert cusolver().cusolverDnSgesvdj_bufferSize(*start, byref(count), params) == 0
        return ("Sgesvdj", *start, room(count.value), count, room(1, "i4"), params)

    assert_silent(*svd(room(N * N), room(N * N)))
    assert refused("invalid-pointer", "U", *svd(None, None)).also == ("V",)


def test_a_null_info_is_refused_only_where_it_would_kill_the_context(handle):
    refused("invalid-pointer", "devInfo", *getrf(handle, devInfo=None))
    a, b = device(DEFINITE), device(DEFINITE)
    assert_silent("Spotrs", handle, LOWER, N, N, a, N, b, N, None)


def test_a_null_or_destroyed_handle_is_refused_by_a_routine_and_by_its_query(handle):
    _, _, *arguments = getrf(handle)
    gone = new()
    assert cusolver().cusolverDnDestroy(gone) == 0
    assert (
        "cusolverDnDestroy" in refused("invalid-handle", "handle", "Sgetrf", gone, *arguments).hint
    )
    refused("invalid-handle", "handle", "Destroy", gone)
    query = ("Sgetrf_bufferSize", None, N, N, None, N, byref(c_int()))
    assert "cusolverDnCreate" in refused("invalid-handle", "handle", *query).hint


def test_a_number_is_no_stream(handle):
    refused("invalid-handle", "streamId", "SetStream", handle, c_void_p(7))
    assert guarded("SetStream", handle, None) == (0, [])


def test_the_handles_stream_is_followed_and_a_capture_survives_the_size_query(cuda, handle):
    """In a capture the entries of a table cannot be read, which shows whose stream it is."""
    matrix, stream = device(DEFINITE), c_void_p(cuda.stream())
    table, factor = device(np.array([matrix.value], "u8")), getrf(handle)
    batch = (handle, LOWER, N, table, N, room(1, "i4"), 1)
    assert cusolver().cusolverDnSetStream(handle, stream) == 0
    assert_silent(*factor)
    with cs.guard(deep=True) as report:
        assert cusolver().cusolverDnSpotrfBatched(*batch) == RAN
        assert not report.unchecked
        with cuda.capture(stream.value):
            assert cusolver().cusolverDnSpotrfBatched(*batch) == RAN
            assert cusolver().cusolverDnSgetrf(*factor[1:]) == RAN
    assert report.unchecked == {"cusolverDnSpotrfBatched": 1}
    assert report.checked["cusolverDnSgetrf"] == 1


@pytest.mark.parametrize(
    ("copied", "same_stream", "rules"),
    [("B", False, ["stream-race"]), ("B", True, []), ("A", False, [])],
    ids=["written in another stream", "written in the same stream", "only read by both"],
)
def test_a_routine_is_ordered_against_a_copy_of_its_operand(
    cuda, handle, copied, same_stream, rules
):
    operands = {"A": device(DEFINITE), "B": device(DEFINITE)}
    target, info, own = room(N * N), room(1, "i4"), c_void_p(cuda.stream())
    other = own if same_stream else c_void_p(cuda.stream())
    assert cusolver().cusolverDnSetStream(handle, own) == 0
    cuda.cuCtxSynchronize()
    with cs.guard() as report:
        cuda.cuMemcpyDtoDAsync_v2(target, operands[copied], c_size_t(4 * N * N), other)
        cusolver().cusolverDnSpotrs(handle, LOWER, N, N, operands["A"], N, operands["B"], N, info)
        assert [report.expect(x.rule).rule for x in report.findings] == rules
        cuda.cuCtxSynchronize()


@pytest.mark.simulator
def test_a_failure_is_given_its_name(cuda):
    no_handle = byref(c_int())
    with went_on("call-failed", "CUSOLVER_STATUS_NOT_INITIALIZED"), cs.guard():
        cusolver().cusolverDnSgesvd_bufferSize(no_handle, N, N, byref(c_int()))


@pytest.fixture
def other_release():
    library = natives.load("inner_product", name="libcusolver.so.98")
    c_void_p.in_dll(library, "blas").value = natives.handle().value
    return library


def test_the_routine_that_the_user_called_is_named_and_never_its_inner_product(other_release):
    def solve(a, b):
        start = (byref(c_int()), LOWER, N, N)
        return other_release.cusolverDnSpotrs(*start, pointer(a), N, pointer(b), N, room(1, "i4"))

    a, b = cs.to_device(DEFINITE), cs.empty((N, N), "f4")
    with cs.guard() as report:
        assert solve(DEFINITE, b) == INVALID_VALUE
        assert report.expect("host-pointer").routine == "cusolverDnSpotrs"
        assert solve(a, b) == 0
    assert report.checked == {"cusolverDnSpotrs": 2}
    assert not [gap for gap in report.gaps if "no cuBLAS call" in gap]
    assert (cs.to_host(b) == DEFINITE @ DEFINITE).all()


def test_with_no_size_query_the_workspace_counts_as_unchecked(other_release):
    arguments = (byref(c_int()), LOWER, N, device(DEFINITE), N, room(1), 1, room(1, "i4"))
    with cs.guard() as report:
        assert other_release.cusolverDnSpotrf(*arguments) == 0
    assert report.unchecked == {"cusolverDnSpotrf": 1}


def test_audit_knows_the_prototypes():
    library, P = cusolver(), c_void_p
    typed = [c_int, P, c_int64]
    library.cusolverDnXpotrs.argtypes = [P, P, c_int, c_int, c_int64, *typed, *typed, P]
    library.cusolverDnSgetrf_bufferSize.argtypes = [c_void_p, c_int, c_int] + [c_void_p] * 3
    report = cs.audit(library)
    assert {(finding.routine, finding.argument) for finding in report.findings} == {
        ("cusolverDnXpotrs", "n"),
        ("cusolverDnSgetrf_bufferSize", "lda"),
    }
    exec(report.correction, {"lib": library})
    assert cs.audit(library).findings == []


def test_rules_prints_the_unit_of_each_workspace(capsys):
    for name in ("cusolverDnSormqr", "cusolverDnXpotrf"):
        main(["rules", name])
    text = " ".join(capsys.readouterr().out.split())
    assert "float *work device; writes the lwork elements that the size query asks for" in text
    assert "bufferOnHost host; writes the workspaceInBytesOnHost bytes that the size query" in text
    assert "Its size query is cusolverDnXpotrf_bufferSize." in text
