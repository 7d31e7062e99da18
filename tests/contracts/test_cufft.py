"""cuFFT under the guard. The prover tries every kind and layout; these are the other mistakes."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_void_p

import natives
import numpy as np
import pytest
from fft_support import INVALID_VALUE, Layout, Transform, cufft, execute, made_plan, new_plan
from support import SIMULATED, View, mirror, refused, run_code, verdict, went_on

import cublas_safe as cs
from cublas_safe._contracts.table import PROTOTYPES
from cublas_safe._native import lib
from cublas_safe._report.messages.gaps import SILENCE

N = 16
COMPLEX, BYTES = Transform("C2C", (N,)), N * 8
WITH_WORK_AREA = Transform("C2C", (N if SIMULATED else 20011,))
LOAD, STORE = 0, 4


@pytest.fixture(autouse=True)
def _hooks(cuda):
    """Plans are made outside the guards below, so the hooks must be in by then."""
    with cs.guard():
        pass
    yield
    cuda.cuCtxSynchronize()


def guarded(*call, function=execute, **settings):
    """The status, the findings and the report."""
    with cs.guard(**settings) as report:
        status = function(*call)
        findings = [report.expect(finding.rule) for finding in report.findings]
    return status, findings, report


def assert_silent(*call, unchecked=0):
    status, findings, report = guarded(*call)
    assert (status, findings, report.unchecked.total()) == (0, [], unchecked)
    assert SILENCE not in report.gaps


def refusal(rule, argument, *call, **options):
    status, (finding,), _ = guarded(*call, **options)
    assert (finding.rule, finding.argument, status) == (rule, argument, INVALID_VALUE)
    return finding


def test_an_output_that_is_sized_for_floats_is_refused_and_the_next_call_works(cuda):
    plan, ones = new_plan(COMPLEX, "1d"), cs.to_device(np.ones(N, "c8"))
    finding = refusal("out-of-bounds", "odata", "C2C", plan, ones.ptr, cuda.alloc(N * 4))
    assert "needs 128 bytes" in finding.message
    assert "a complex number takes two reals" in finding.hint
    assert_silent("C2C", plan, ones.ptr, ones.ptr)
    assert np.allclose(cs.to_host(ones), [N] + [0] * (N - 1), atol=1e-5)


def test_a_real_transform_needs_padding_only_in_place(cuda):
    plan, unpadded = new_plan(Transform("R2C", (4, N)), "2d"), cuda.alloc(4 * N * 4)
    padded = cuda.alloc(4 * (N + 2) * 4)
    assert_silent("R2C", plan, unpadded, padded)
    assert_silent("R2C", plan, padded, padded)
    status, findings, _ = guarded("R2C", plan, unpadded, unpadded)
    assert (status, {x.rule for x in findings}) == (INVALID_VALUE, {"out-of-bounds"})
    assert "padded to 2 * (n // 2 + 1)" in findings[0].hint


def test_buffers_may_be_the_same_or_apart_but_not_shifted(cuda):
    plan, both = new_plan(COMPLEX, "1d"), cuda.alloc(2 * BYTES)
    assert_silent("C2C", plan, both, both + BYTES)
    refusal("overlap", "odata", "C2C", plan, both, both + BYTES - 8)


def test_the_even_elements_may_be_transformed_into_the_odd_ones(cuda):
    spread = Layout((N,), 2, 2 * N)
    plan, both = new_plan(Transform("C2C", (N,), 2, (spread, spread))), cuda.alloc(4 * BYTES)
    assert_silent("C2C", plan, both, both + 8)


def test_the_windows_of_an_input_may_overlap(cuda):
    windows = Transform("R2C", (N,), 5, (Layout((N,), 1, 4), Layout((9,), 1, 9)))
    assert_silent("R2C", new_plan(windows), *(cuda.alloc(windows.extent(x)) for x in (0, 1)))


def test_a_null_or_misaligned_buffer_is_refused(cuda):
    plan, good = new_plan(COMPLEX, "1d"), cuda.alloc(2 * BYTES)
    refusal("invalid-pointer", "idata", "C2C", plan, 0, good)
    refusal("misaligned", "odata", "C2C", plan, good, cuda.alloc(2 * BYTES) + 4)
    assert_silent("C2C", plan, good, cuda.alloc(2 * BYTES) + 8)


def test_a_destroyed_plan_is_refused_until_its_number_is_given_out_again(cuda):
    plan, x = new_plan(COMPLEX, "1d"), cuda.alloc(BYTES)
    assert guarded(plan, function=cufft().cufftDestroy)[:2] == (0, [])
    finding = refusal("invalid-handle", "plan", "C2C", plan, x, x)
    assert finding.details[0] == f"plan = {plan}"
    assert "destroyed from" in finding.details[1]
    refusal("invalid-handle", "plan", plan, function=cufft().cufftDestroy)
    assert_silent("C2C", new_plan(COMPLEX, "1d"), x, x)


@pytest.mark.simulator
def test_a_number_that_is_given_out_again_has_only_its_new_shape(cuda):
    large = new_plan(Transform("C2C", (2 * N,)), "1d")
    cufft().cufftDestroy(large)
    assert new_plan(COMPLEX, "1d") == large
    assert_silent("C2C", large, *[cuda.alloc(BYTES)] * 2)


@pytest.mark.simulator
def test_a_plan_that_could_not_be_made_may_be_destroyed():
    number, plan = new_plan(COMPLEX, "1d"), c_int()
    cufft().cufftDestroy(number)
    assert cufft().cufftPlan1d(byref(plan), 0, 0x29, 1) != 0
    assert plan.value == number
    assert guarded(plan, function=cufft().cufftDestroy)[:2] == (0, [])


def test_a_cache_of_plans_is_no_leak():
    with cs.guard() as report:
        plans = [new_plan(Transform("C2C", (n,)), "1d") for n in range(2, 22)]
    assert report.findings == []
    assert not any(map(cufft().cufftDestroy, plans))


def test_a_plan_from_before_the_hooks_has_only_its_sides_checked():
    run_code("""
        import numpy as np, cublas_safe as cs, support
        from fft_support import *
        plan, x = new_plan(Transform("C2C", (16,)), "1d"), support.driver().alloc(128)
        host = np.ones(16, "c8")
        with cs.guard() as report:
            assert execute("C2C", plan, x, x) == 0
            assert not report.findings and report.unchecked == {"cufftExecC2C": 1}
            assert execute("C2C", plan, host.ctypes.data, x) == INVALID_VALUE
            report.expect("host-pointer", argument="idata")
    """)


def test_a_plan_of_another_kind_is_named(cuda):
    plan, x = new_plan(COMPLEX, "1d"), cuda.alloc(2 * BYTES)
    finding = refusal("wrong-dtype", "plan", "Z2Z", plan, x, x, strict=True)
    assert "made to turn complex64 into complex64" in finding.message


def test_the_extents_are_the_plans_whichever_routine_runs_it(cuda):
    plan, doubles = new_plan(Transform("Z2Z", (N,)), "1d"), cuda.alloc(2 * BYTES)
    status, findings, _ = guarded("C2C", plan, doubles, doubles)
    assert (status, list(map(verdict, findings))) == (0, [("wrong-dtype", "error", False)])
    status, findings, _ = guarded("C2C", plan, doubles, cuda.alloc(BYTES))
    assert (status, {x.rule for x in findings}) == (INVALID_VALUE, {"wrong-dtype", "out-of-bounds"})


def test_cufft_itself_rejects_a_missing_work_area(cuda):
    x, (plan, _) = cuda.alloc(WITH_WORK_AREA.extent(0)), made_plan(WITH_WORK_AREA, "1d", True)
    with went_on("call-failed", "CUFFT_NO_WORKSPACE"), cs.guard():
        execute("C2C", plan, x, x)


@pytest.mark.parametrize(("kind", "real"), [("R2C", "idata"), ("C2R", "odata")])
def test_reals_are_aligned_in_pairs_as_cufft_demands(cuda, kind, real):
    plan, x, reals = new_plan(Transform(kind, (N,)), "1d"), cuda.alloc(BYTES), cuda.alloc(BYTES)
    order = 1 if real == "idata" else -1
    assert_silent(kind, plan, *(reals + 8, x)[::order])
    refusal("misaligned", real, kind, plan, *(reals + 4, x)[::order])
    assert execute(kind, plan, *(reals + 4, x)[::order]) == INVALID_VALUE


def with_work_area(size_change=0, allocate=None):
    plan, size = made_plan(WITH_WORK_AREA, own_work_area=True)
    area = allocate(size + size_change)
    assert cufft().cufftSetWorkArea(plan, c_void_p(area)) == 0
    return plan, area, size


def test_a_work_area_needs_the_bytes_that_the_plan_asks_for(cuda):
    x = cuda.alloc(WITH_WORK_AREA.extent(0))
    assert_silent("C2C", with_work_area(0, cuda.alloc)[0], x, x)
    plan, _, size = with_work_area(-1, cuda.alloc)
    finding = refusal("short-workspace", "plan.workArea", "C2C", plan, x, x)
    assert f"room for {size - 1:,} bytes, but the plan asks for {size:,}" in finding.message


def test_a_freed_work_area_is_refused_until_another_is_set(cuda):
    x = cuda.alloc(WITH_WORK_AREA.extent(0))
    plan, area, size = with_work_area(0, cuda.alloc)
    other = cuda.alloc(size)
    cuda.free(area)
    assert "cufftSetWorkArea" in refusal("invalid-pointer", "plan.workArea", "C2C", plan, x, x).hint
    assert cufft().cufftSetWorkArea(plan, c_void_p(other)) == 0
    assert_silent("C2C", plan, x, x)


@pytest.mark.parametrize("reused", [False, True])
def test_a_work_area_must_outlive_its_use_though_a_pool_keeps_the_memory(cuda, reused):
    def from_pool(size):
        lib.cs_array_born(lib.CS_BY_CUPY, slab, size, 0)
        return slab

    x, slab = cuda.alloc(WITH_WORK_AREA.extent(0)), cuda.alloc(8 << 20)
    plan, _, size = with_work_area(0, from_pool)
    assert guarded("C2C", plan, x, x)[:2] == (0, [])
    lib.cs_array_died(lib.CS_BY_CUPY, slab, 0)
    if reused:
        from_pool(8)
    status, (finding,), _ = guarded("C2C", plan, x, x)
    assert (status, *verdict(finding)) == (0, "use-after-free", "error", False)
    assert "cufftSetWorkArea" in finding.hint
    assert f"plan.workArea = {slab:#x}" in str(finding)
    refusal("use-after-free", "plan.workArea", "C2C", plan, x, x, strict=True)
    lib.cs_array_died(lib.CS_BY_CUPY, slab, 0)
    assert cufft().cufftSetWorkArea(plan, c_void_p(from_pool(size))) == 0
    assert guarded("C2C", plan, x, x)[:2] == (0, [])
    cuda.cuCtxSynchronize()
    cuda.free(slab)


def test_a_work_area_may_not_be_a_temporary_that_died_before_it_was_set(cuda):
    def temporary(size):
        lib.cs_array_born(lib.CS_BY_CUPY, slab, size, 0)
        lib.cs_array_died(lib.CS_BY_CUPY, slab, 0)
        return slab

    x, slab = cuda.alloc(WITH_WORK_AREA.extent(0)), cuda.alloc(8 << 20)
    plan, _, size = with_work_area(0, temporary)
    lib.cs_array_born(lib.CS_BY_CUPY, slab, size, 0)
    refusal("use-after-free", "plan.workArea", "C2C", plan, x, x, strict=True)
    cuda.free(slab)


@pytest.mark.gpu
def test_a_cupy_work_area_that_nothing_keeps_is_found(cuda, cupy):
    x = cuda.alloc(WITH_WORK_AREA.extent(0))
    with cs.guard():
        plan, area, size = with_work_area(0, lambda size: cupy.empty(size, "B").data.ptr)
        other = cupy.zeros(size, "B")
    assert other.data.ptr == area
    refusal("use-after-free", "plan.workArea", "C2C", plan, x, x, strict=True)


@pytest.mark.simulator
@pytest.mark.parametrize(("kind", "other_end"), [(LOAD, "odata"), (STORE, "idata")])
def test_a_callback_leaves_its_own_end_unchecked_until_it_is_cleared(cuda, kind, other_end):
    def placed(**sizes):
        return [cuda.alloc(sizes.get(name, BYTES)) for name in ("idata", "odata")]

    plan, own_end = new_plan(COMPLEX, "1d"), "idata" if kind == LOAD else "odata"
    assert cufft().cufftXtSetCallback(plan, None, kind, None) == 0
    assert_silent("C2C", plan, *placed(), unchecked=1)
    # The simulator runs no callback, so both calls below have a fault that keeps them from it.
    short = placed(idata=8, odata=8)
    assert refusal("out-of-bounds", other_end, "C2C", plan, *short).also == ()
    assert cufft().cufftXtClearCallback(plan, kind) == 0
    _, findings, _ = guarded("C2C", plan, *short)
    assert own_end in {name for x in findings for name in (x.argument, *x.also)}


@pytest.mark.simulator
def test_a_callback_that_is_compiled_in_outlasts_the_making_of_the_plan(cuda):
    plan, size = c_int(), c_size_t()
    assert cufft().cufftCreate(byref(plan)) == 0
    assert cufft().cufftXtSetJITCallback(plan, b"f", b"", c_size_t(1), LOAD, None) == 0
    assert cufft().cufftMakePlan1d(plan, N, 0x29, 1, byref(size)) == 0
    assert_silent("C2C", plan, cuda.alloc(BYTES), cuda.alloc(BYTES), unchecked=1)


@pytest.mark.simulator
def test_a_transform_on_several_gpus_is_counted_as_unchecked():
    plan = c_int()
    assert cufft().cufftCreate(byref(plan)) == 0
    assert cufft().cufftXtSetGPUs(plan, 2, (c_int * 2)(0, 1)) == 0
    _, findings, report = guarded(plan, None, None, -1, function=cufft().cufftXtExecDescriptor)
    assert (findings, report.checked) == ([], {})
    assert report.unchecked == {"cufftXtExecDescriptor": 1}


@pytest.mark.simulator
def test_the_buffers_must_be_on_the_plans_gpu(cuda):
    plan, here = new_plan(COMPLEX, "1d"), cuda.alloc(BYTES)
    cuda.use(1)
    elsewhere = cuda.alloc(BYTES)
    cuda.use(0)
    assert "the plan" in str(refusal("wrong-device", "odata", "C2C", plan, here, elsewhere))


@pytest.mark.simulator
def test_two_releases_of_cufft_may_give_out_the_same_number(tmp_path):
    source = tmp_path / "other.c"
    source.write_text("""
        int cufftPlan1d(int *plan) { return *plan = 1, 0; }
        int cufftDestroy(int plan) { return plan != 1; }
    """)
    run_code(f"""
        import ctypes, cublas_safe as cs, support
        from fft_support import *
        with cs.guard():
            other = ctypes.CDLL({natives.build(source, name="libcufft-other.so", cuda=False)!r})
            plan, x = new_plan(Transform("C2C", (16,)), "1d"), support.driver().alloc(128)
            theirs = ctypes.c_int()
            assert other.cufftPlan1d(ctypes.byref(theirs), 4096, 0x29, 1) == 0
            assert theirs.value == plan and execute("C2C", plan, x, x) == 0
            assert other.cufftDestroy(theirs) == 0 and execute("C2C", plan, x, x) == 0
    """)


def test_a_work_area_may_be_sized_before_the_plan_is_made(cuda):
    (n,), plan, size = WITH_WORK_AREA.n, c_int(), c_size_t()
    assert cufft().cufftCreate(byref(plan)) == 0
    assert cufft().cufftSetAutoAllocation(plan, 0) == 0
    assert cufft().cufftGetSize1d(plan, n, 0x29, 1, byref(size)) == 0
    assert cufft().cufftMakePlan1d(plan, n, 0x29, 1, byref(c_size_t())) == 0
    assert cufft().cufftSetWorkArea(plan, c_void_p(cuda.alloc(size.value))) == 0
    assert_silent("C2C", plan, *[cuda.alloc(8 * n)] * 2)


@pytest.mark.simulator
def test_the_simulator_exports_every_function_of_cufft_and_nccl():
    names = [name for name in PROTOTYPES if name.startswith(("cufft", "nccl"))]
    assert len(names) > 90
    assert [name for name in names if not hasattr(cufft(), name)] == []


@pytest.fixture
def wrapped():
    library = cs.wrap(cufft()._name)
    yield library
    assert all(finding.refused for finding in cs.report_of(library))


def test_a_wrapped_call_holds_each_array_to_the_plans_type(wrapped):
    plan, result = new_plan(Transform("R2C", (N,)), "1d"), cs.empty(N, "c8")
    assert wrapped.cufftExecR2C(plan, cs.to_device(np.ones(N, "f4")), result) == 0
    with refused("wrong-dtype", "idata", "float32"):
        wrapped.cufftExecR2C(plan, cs.to_device(np.ones(N, "f8")), result)


@pytest.mark.parametrize("kind", ["R2C", "C2R"])
@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_an_array_that_is_transformed_in_place_may_be_of_either_type(wrapped, kind, dtype):
    x = cs.to_device(np.ones(N + 2, "f4").view(dtype))
    assert getattr(wrapped, f"cufftExec{kind}")(new_plan(Transform(kind, (N,)), "1d"), x, x) == 0


def test_a_strided_view_is_right_with_its_strides_in_the_plan(wrapped):
    view = np.ones((2, 5, 7, 2 * N), "c8")[:, :4, :6, ::2]
    layouts = Layout((5, 7, N), 2, 5 * 7 * 2 * N), Layout((4, 6, N), 1, 4 * 6 * N)
    plan = new_plan(Transform("C2C", (4, 6, N), 2, layouts))
    assert wrapped.cufftExecC2C(plan, mirror(view), cs.empty(view.shape, "c8"), -1) == 0


def test_a_strided_view_with_a_packed_plan_is_a_probable_mistake():
    library, view = cs.wrap(cufft()._name), mirror(np.ones(2 * N, "c8")[::2])
    with went_on("wrong-layout", "idata", "give the plan"):
        library.cufftExecC2C(new_plan(COMPLEX, "1d"), view, cs.empty(N, "c8"), -1)


def test_only_a_transform_to_real_numbers_writes_its_input(wrapped):
    fixed, result = (
        View(cs.to_device(np.ones(N, "c8")), (N,), "c8", readonly=True),
        cs.empty(BYTES, "u1"),
    )
    assert wrapped.cufftExecC2C(new_plan(COMPLEX, "1d"), fixed, result, -1) == 0
    with refused("read-only", "idata"):
        wrapped.cufftExecC2R(new_plan(Transform("C2R", (N,)), "1d"), fixed, result)


def test_audit_knows_that_a_plan_is_an_int_and_that_a_size_is_not():
    library = cufft()
    library.cufftExecR2C.argtypes = [ctypes.c_uint, c_void_p, c_void_p]
    library.cufftGetSize.argtypes = [c_int, ctypes.POINTER(c_int)]
    (finding,) = cs.audit(library).findings
    assert (finding.routine, finding.argument) == ("cufftGetSize", "workSize")
