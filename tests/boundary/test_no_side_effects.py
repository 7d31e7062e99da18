"""A program cannot notice that its arrays are noted, or that its variables are read for a name."""

import ctypes
import signal
import sys
import warnings
import weakref
from ctypes import c_void_p

import natives
import numpy as np
import pytest
from boundary_support import Array, probable, ptr, scale, sevens, silent, user_library, user_path
from support import SIMULATED, run_code

import cublas_safe as cs

pytestmark = pytest.mark.usefixtures("cuda")


def nosy_objects(heard):
    def hear(name):
        return lambda *_: heard.append(name)

    class Meta(type):
        __eq__, __getattr__, __hash__ = hear("=="), hear("class attribute"), type.__hash__

    methods = ("__getattr__", "__len__", "__iter__", "__bool__", "__repr__", "items", "keys")
    members = {name: hear(name) for name in methods}
    members |= {
        name: property(hear(name)) for name in ("__class__", "shape", "__cuda_array_interface__")
    }
    made = [Meta("Nosy", (base,), members)() for base in (object, list, dict, tuple)]
    made.append(Meta("Proxy", (), {**members, "__dict__": property(hear("__dict__"))})())
    made.append(Meta("Tensor", (), {**members, "data_ptr": hear("data_ptr")})())
    made.append(np.ones(4).view(type("Sub", (np.ndarray,), {"__array_finalize__": hear("view")})))
    heard.clear()
    return made


def test_none_of_the_program_s_code_runs():
    doubles, heard = Array(np.ones(8)), []
    for _each in nosy_objects(heard):
        with probable("wrong-dtype", "doubles"):
            scale(ptr(doubles), 8)
    assert heard == []


def test_an_exception_from_a_signal_handler_always_reaches_the_program():
    def on_alarm(*_):
        fired.append(True)
        raise TimeoutError

    target, x, copy = sevens(), np.ones(16, "f4"), natives.cudart().cudaMemcpy
    earlier = signal.signal(signal.SIGALRM, on_alarm)
    try:
        with silent():
            for turn in range(50):
                fired = []
                with pytest.raises(TimeoutError):
                    signal.setitimer(signal.ITIMER_REAL, 2e-4 + turn * 1e-5)
                    while not fired:
                        copy(target, c_void_p(x.ctypes.data), 64, 1)
    finally:
        signal.signal(signal.SIGALRM, earlier)


def test_a_tensor_subclass_is_not_asked_for_its_sizes(torch):
    class Nosy(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, function, *_):
            heard.append(function)

    heard, x = (
        [],
        torch.Tensor._make_subclass(Nosy, torch.ones(4), dispatch_sizes_strides_policy="sizes"),
    )
    with silent():
        assert x.data_ptr()
    assert set(heard) <= {torch.ops.aten.numel.default}  # data_ptr itself asks that


def test_arrays_that_mind_weak_references_get_none(torch):
    x, a, b = np.ones(4), torch.ones(4), torch.zeros(4)
    with silent():
        for array in (x, a, b):
            user_library().echo(ptr(array))
        del array
        x.resize(8)
        torch.utils.swap_tensors(a, b)
    assert (len(x), a.sum()) == (8, 0)


@pytest.mark.skipif(natives.SANITIZED, reason="a sanitizer holds freed blocks back")
@pytest.mark.parametrize("route", ["plain", "c_void_p", "wrapped"])
@pytest.mark.parametrize("count", [300, 10_000])
def test_the_first_call_does_not_take_the_block_of_a_dead_temporary(count, route):
    code = f"""
        import ctypes, numpy as np, natives, cublas_safe as cs
        runtime, device = natives.cudart(), cs.empty({count}, "float32")
        runtime.cudaMemcpy.argtypes = [*[ctypes.c_void_p] * 2, ctypes.c_size_t, ctypes.c_int]
        copy = (cs.wrap(runtime) if {route == "wrapped"} else runtime).cudaMemcpy
        passed = ctypes.c_void_p if {route == "c_void_p"} else int
        with cs.guard(warn_only=True) as report:
            x = np.ones({count})
            copy(device.ptr, passed(x.astype("float32").ctypes.data), device.nbytes, 1)
    """
    assert "[use-after-free] cudaMemcpy: src" in run_code(code).stderr


def test_numpy_is_not_made_to_warn():
    _row, _column = np.broadcast_arrays(np.ones(3), np.ones((2, 1)))
    with warnings.catch_warnings(record=True) as heard, silent():
        warnings.simplefilter("always")
        user_library().echo(_row.ctypes)
    assert heard == []


def test_a_torch_mode_sees_only_the_programs_own_call(torch):
    class Listening(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            heard.append(function)
            return function(*args, **kwargs or {})

    heard, _tensors = [], [torch.ones(4), torch.ones(4).to_sparse(), torch.ones(4, device="meta")]
    with silent(), Listening():
        _tensors[0].data_ptr()
    assert heard == [torch.Tensor.data_ptr]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torch_traces_and_compiles_only_the_program(torch):
    def step(x):
        y = x * 2
        echo(y.data_ptr() % 16)
        return y + 1

    def compiled():
        torch._dynamo.reset()
        torch._dynamo.utils.counters.clear()
        result = torch.compile(step, backend="eager")(torch.ones(4))
        return result.tolist(), torch._dynamo.utils.counters["frames"]["total"]

    echo = user_library().echo
    plain = compiled(), str(torch.jit.trace(step, torch.ones(4)).graph).count("aten::")
    with silent():
        assert compiled() == plain[0]
        assert str(torch.jit.trace(step, torch.ones(4)).graph).count("aten::") == plain[1]


def test_del_frees_at_once():
    with silent():
        values, row = np.ones(4), (ctypes.c_float * 4)()
        watched = [weakref.ref(values), weakref.ref(row)]
        user_library().echo(values.ctypes, row, ctypes.addressof(row) % 16)
        del values, row
        assert [reference() for reference in watched] == [None, None]


def test_del_frees_at_once_after_a_finding():
    with probable("wrong-dtype", "doubles"):
        doubles = Array(np.ones(8))
        watched = weakref.ref(doubles)
        scale(ptr(doubles), 8)
        del doubles
        assert watched() is None


def test_a_loop_over_locals_is_not_disturbed():
    def configure(doubles, width=3, height=4):
        total = 0
        for name, value in locals().items():
            total += value + scale(ptr(doubles), 8) if name in ("width", "height") else 0
        return total

    with probable("wrong-dtype"):
        assert configure(Array(np.ones(8))) == 7


def test_a_function_that_calls_eval_or_vars_on_something_still_names_its_variable():
    def step(model):
        doubles = Array(np.ones(8))
        scale(ptr(doubles), 8)
        return model and (model.eval(), vars(model))

    with probable("wrong-dtype", "doubles"):
        step(None)


@pytest.mark.parametrize("kind", ["trace", "profile"])
def test_a_tracer_that_calls_the_library_leaves_the_variables_bound(kind):
    """As do the profilers that ask CUDA for its free memory at every line."""
    doubles, earlier = Array(np.ones(8)), getattr(sys, f"get{kind}")()

    def tracer(frame, event, argument):
        if frame.f_code is traced.__code__:
            scale(ptr(doubles), 8)
            return tracer

    def traced(first):
        second = first + 1
        return first + second

    with pytest.warns(cs.CheckWarning, match="doubles"), cs.guard(warn_only=True):
        getattr(sys, f"set{kind}")(tracer)
        try:
            result = traced(1)
        finally:
            getattr(sys, f"set{kind}")(earlier)
    assert result == 3


def test_code_with_odd_globals_still_calls():
    odd = {"__name__": None, "scale": scale, "ptr": ptr, "x": Array(np.ones(8)), 7: np.ones(4)}
    with probable("wrong-dtype", "x, Array"):
        assert eval("scale(ptr(x), 8)", odd) == 0


def test_numpy_is_not_imported():
    run_code(f"""
        import ctypes, sys, cublas_safe as cs
        from cuda.pathfinder import load_nvidia_dynamic_lib
        if not {SIMULATED}:
            load_nvidia_dynamic_lib("cudart"), load_nvidia_dynamic_lib("cublas")
        try:
            with cs.guard():
                out, block = (ctypes.c_float * 4)(), ctypes.c_void_p()
                ctypes.CDLL("libcudart.so.13").cudaMalloc(ctypes.byref(block), 64)
                ctypes.CDLL({user_path()!r}).download(out, block, 17)
        except cs.CheckError as error:
            assert "out, ctypes float32 (4,)" in str(error)
        else:
            sys.exit("the overrun was not refused")
        assert "numpy" not in sys.modules
    """)
