"""Each way that a call can reach cuBLAS is caught, whenever the libraries were loaded."""

import _ctypes
import ctypes
import os
from ctypes import c_double, c_float, c_int, c_long

import natives
import pytest
from support import SIMULATED, refused, run_code

import cublas_safe as cs

BINDINGS = {
    "lazy": ("square", "-Wl,-z,lazy"),
    "now": ("square", "-Wl,-z,relro,-z,now"),
    "no_plt": ("square", "-fno-plt"),
    "table": ("square_through_table", "-DTHROUGH_TABLE"),
    "dlsym": ("square_through_dlsym", "-Wl,-z,lazy"),
    "deepbind": ("square", "-Wl,-z,lazy"),
}
if natives.SANITIZED:
    del BINDINGS["deepbind"]


def dlopen(path, mode):
    """ctypes itself always binds at once."""
    libc = ctypes.CDLL(None)
    libc.dlopen.restype = ctypes.c_void_p
    return ctypes.CDLL(path, handle=libc.dlopen(os.fsencode(path), mode))


def load(binding, state):
    function, flag = BINDINGS[binding]
    path = natives.build("square", flag, name=f"lib{binding}_{state}.so")
    return dlopen(path, os.RTLD_LAZY | os.RTLD_DEEPBIND * (binding == "deepbind")), function


def assert_caught(library, function):
    square, wrapped = natives.Square(), getattr(cs.wrap(library), function)
    with refused("host-pointer", "A", f"{function}() in {os.path.basename(library._name)}"):
        wrapped(*square.bad)
    square.assert_untouched()
    assert wrapped(*square.good) == 0
    square.assert_squared()


@pytest.mark.parametrize("binding", BINDINGS)
def test_a_library_loaded_after_the_hooks_is_caught(binding):
    with cs.guard():
        pass
    assert_caught(*load(binding, "late"))


def test_libraries_loaded_or_used_before_the_hooks_are_caught():
    run_code("""
        import ctypes, cffi, cublas_safe as cs, natives, support
        from guard.test_interception import BINDINGS, assert_caught, load
        square = natives.Square()
        loaded = [load(binding, "loaded") for binding in BINDINGS]
        used = [load(binding, "used") for binding in BINDINGS]
        for library, function in used:
            assert getattr(library, function)(*square.good) == 0
        sgemm = natives.cublas().cublasSgemm_v2
        ffi = cffi.FFI()
        ffi.cdef("int cublasDestroy_v2(void *);")
        through_cffi = ffi.dlopen("libcublas.so.13")
        assert through_cffi.cublasDestroy_v2(ffi.NULL) == 1

        for case in loaded + used:
            assert_caught(*case)
        with support.refused("host-pointer"), cs.guard():
            sgemm(*natives.sgemm_arguments(*square.bad))
        with support.refused("invalid-handle"):
            cs.wrap(through_cffi).cublasDestroy_v2(ffi.NULL)
    """)


@pytest.mark.parametrize("by", ["wrap", "guard"])
def test_a_constructor_is_checked(cuda, by):
    def load(function):
        path = natives.build("host_pointer", f"-DAT_LOAD={function}", name=f"lib{by}.so")
        return cs.wrap(path) if by == "wrap" else cs.guard()(ctypes.cdll.LoadLibrary)(path)

    with refused("host-pointer", "A", f"lib{by}.so"):
        load("run")
    assert c_float.in_dll(load("run_repaired"), "product_at_load").value == 6


def test_a_cublas_that_loads_inside_the_guard_is_hooked_before_its_first_call():
    code = f"""
        import ctypes, cublas_safe as cs
        from cublas_safe._native import simulator
        with cs.guard() as report:
            assert not simulator.is_loaded("libcublas.so.13")
            for name in ("libcuda.so.1", "libcudart.so.13", "libcublas.so.13"):
                if {SIMULATED}:
                    ctypes.CDLL(simulator.FOLDER / name)
            ctypes.CDLL({natives.build("host_pointer", "-DAT_LOAD=run")!r})
            assert "was copied to" in report.expect("host-pointer").hint
            repaired = ctypes.CDLL({natives.build("host_pointer", "-DAT_LOAD=run_repaired")!r})
        assert ctypes.c_float.in_dll(repaired, "product_at_load").value == 6
        assert report.checked["cublasSgemm_v2"] == 2 and not report.gaps, report
    """
    run_code(code, CUBLAS_SAFE_SIMULATE="0")


def test_hooked_pages_are_left_as_protected_as_they_were():
    run_code(f"""
        import ctypes, cublas_safe as cs, natives
        natives.handle()
        ctypes.CDLL({natives.build("square", "-Wl,-z,relro,-z,now")!r})
        def writable():
            rows = [line.split() for line in open("/proc/self/maps")]
            ours = ("libsquare", "libcublas.so", "libcublas_safe_simulator")
            return [r[:2] for r in rows if "w" in r[1] and any(name in r[-1] for name in ours)]
        before = writable()
        with cs.guard():
            assert before and writable() == before
    """)


def other_cublas(name):
    """Bound lazily, so that its call to its own routine meets the hooks."""
    path = natives.build("other_cublas", "-Wl,-z,lazy", name=f"libcublas-{name}.so", cuda=False)
    return dlopen(path, os.RTLD_LAZY)


def assert_copy_is_checked(library):
    square = natives.Square()
    with refused("host-pointer"):
        cs.wrap(library).cublasSgemm_v2(*natives.sgemm_arguments(*square.bad))
    cs.wrap(library).cublasSgemm_v2(*natives.sgemm_arguments(*square.good))
    assert c_int.in_dll(library, "products").value == 1
    square.assert_untouched()


def test_two_copies_of_cublas_each_get_their_own_calls():
    library = other_cublas("second")
    assert_copy_is_checked(library)
    assert_caught(natives.load("square"), "square")
    assert c_int.in_dll(library, "products").value == 1
    _ctypes.dlclose(library._handle)


@pytest.mark.parametrize("displaced", [False, True])
def test_a_cublas_that_is_closed_and_loaded_again_is_hooked_again(displaced):
    for turn in range(5):
        library = other_cublas("reloaded")
        assert_copy_is_checked(library)
        _ctypes.dlclose(library._handle)
        if displaced:  # another library takes the addresses that it had
            natives.load("plain", name=f"libfiller{turn}.so", cuda=False)


def test_a_caller_that_is_closed_and_loaded_again_is_caught_again():
    for _ in range(2):
        library = natives.load("square", name="libreloaded.so")
        assert_caught(library, "square")
        _ctypes.dlclose(library._handle)


def test_no_library_is_taken_for_the_loader_around_it():
    """On RHEL 8, and so in the release's container, libraries lie between the loader's segments."""
    run_code("""
        import cublas_safe
        from cublas_safe._native import ffi, lib
        rows = [line.split(maxsplit=5) for line in open("/proc/self/maps")]
        files = {int(row[0].split("-")[0], 16): row for row in rows if ".so" in row[-1]}
        code = [start for start, row in files.items() if "x" in row[1]]
        assert code
        for start in code:
            bounds = ffi.new("uint64_t[2]")
            assert lib.cs_library_range(start, bounds), files[start]
            assert files[bounds[0]][-1] == files[start][-1], (files[bounds[0]], files[start])
    """)


def test_a_routine_with_no_contract_runs_unharmed_and_is_listed():
    with cs.guard() as report:
        library = other_cublas("later")
        library.cublasMadeUp.argtypes = [c_long] * 10 + [c_double] * 9
        library.cublasMadeUpNorm.restype = c_double
        assert library.cublasMadeUp(*(1 << n for n in range(19))) == (1 << 19) - 1
        assert library.cublasMadeUpNorm(c_double(3)) == 1.5
    _ctypes.dlclose(library._handle)
    assert report.unchecked == {"cublasMadeUp": 1, "cublasMadeUpNorm": 1}
    assert (
        "calls of cublasMadeUp (1) and cublasMadeUpNorm (1), with no contract" in report.summary()
    )


def test_what_cublas_calls_inside_a_checked_call_is_not_listed():
    library = other_cublas("nested")
    with cs.guard() as report:
        library.cublasSgemm_v2(*natives.sgemm_arguments(*natives.Square().good))
    _ctypes.dlclose(library._handle)
    assert (report.checked["cublasSgemm_v2"], report.no_contract) == (1, [])


@pytest.mark.simulator
def test_more_unknown_routines_than_can_be_watched_are_a_gap(tmp_path):
    source = tmp_path / "many.c"
    source.write_text("".join(f"int cublasNew{n}(void) {{ return {n}; }}\n" for n in range(4200)))
    run_code(f"""
        import ctypes, cublas_safe as cs
        with cs.guard() as report:
            library = ctypes.CDLL({natives.build(source, name="libcublas-many.so", cuda=False)!r})
            assert all(library[f"cublasNew{{n}}"]() == n for n in range(4200))
        assert report.no_contract and any("libcublas-many.so" in gap for gap in report.gaps), report
    """)


@pytest.mark.simulator
def test_a_copy_that_cannot_be_hooked_is_reported():
    run_code("""
        import cublas_safe as cs
        from guard.test_interception import other_cublas
        with cs.guard() as report:
            copies = [other_cublas(f"copy{n}") for n in range(2)]
            assert "could not be hooked" not in report.summary()
            other_cublas("surplus")
        assert "libcublas-surplus.so could not be hooked" in report.summary()
    """)


@pytest.mark.simulator
def test_a_library_that_shadows_the_loader_hook_is_reported_and_the_next_guard_catches_up(tmp_path):
    (tmp_path / "profiler.c").write_text("void __gmon_start__(void) {}\n")
    run_code(f"""
        import ctypes, cublas_safe as cs
        from guard.test_interception import assert_copy_is_checked, other_cublas
        ctypes.CDLL({natives.build(tmp_path / "profiler.c", cuda=False)!r}, ctypes.RTLD_GLOBAL)
        with cs.guard() as report:
            library = other_cublas("unheard")
            library.cublasSgemm_v2
        assert "__gmon_start__" in report.summary()
        assert "libcublas-unheard.so could not be hooked" in report.summary()
        assert_copy_is_checked(library)
    """)
