"""A call that a baseline accepts goes ahead, and no other does."""

import pytest
from ci_support import HEAD, SSCAL, USE, WRITE, through
from support import TESTS

# Its source and destination overlap, which does no harm when the call goes ahead.
COPY = """import ctypes as C
runtime, device = C.CDLL("libcudart.so.13"), C.c_void_p()
runtime.cudaMalloc(C.byref(device), 4096)
def shift(by, size):
    return runtime.cudaMemcpy(device, C.c_void_p(device.value + by), C.c_size_t(size), 3)
def work():
    assert shift(8, 64) == 0
"""
LAYERS = "def outer(*x): return middle(*x)\ndef middle(*x): return inner(*x)\n"
LAYERS += "def inner(*x): return last(*x)\ndef last(*x): return shift(*x)\n"


@through("run", "pytest", "run-pytest")
def test_an_accepted_call_goes_ahead(project):
    project.write("mine/blas.py", COPY)
    project.check(status=1)
    project.check(WRITE, status=0)
    assert "accepted 1 known fault" in project.check(USE, status=0)


NATIVE = """import ctypes as C, natives, pathlib, support
def work():
    x, lib = support.driver().alloc(128), natives.load(pathlib.Path({!r}))
    print("status", lib.upload(C.c_void_p(x), C.c_void_p(x + 8), 64))
"""
STATIC = (TESTS / "failures/hidden_runtime.c").read_text().replace("HtoD", "DtoD")
IN_CPP = """
extern "C" int cudaMemcpy(void *, const void *, unsigned long, int);
namespace mine {
template <class T> __attribute__((noinline)) int send(void *to, const T *from) {
    volatile int status = cudaMemcpy(to, from, 64, 3);
    return status;
}}
extern "C" int upload(void *to, const double *from) { return mine::send(to, from); }
"""
OPERATOR = (
    IN_CPP.replace("int send(void *to", "int operator<<(end to")
    .replace("namespace mine {", "namespace mine { struct end { void *at; };")
    .replace("Memcpy(to,", "Memcpy(to.at,")
    .replace("mine::send(to, from)", "mine::end{to} << from")
)
KERNEL = """from launch_support import *
HOST = (ctypes.c_float * 16)()
def work():
    fill = kernel("_ZN4mine4fillIfEEvPT_", sizes=[8])
    print("status", launch(fill, 1, 1, ctypes.addressof(HOST)))
"""


@through("run")
@pytest.mark.parametrize("kind", ["static runtime", "C++", "operator", "kernel"])
def test_the_shim_knows_an_entry_whatever_names_it_has(project, kind):
    name = "mine.c" if kind == "static runtime" else "mine.cc"
    project.write(name, {"C++": IN_CPP, "operator": OPERATOR}.get(kind, STATIC))
    project.write("mine/blas.py", NATIVE.format(str(project.folder / name)))
    if kind == "kernel":
        project.write("pyproject.toml", "[tool.cublas-safe]\nstrict = true")
        project.write("mine/blas.py", KERNEL)
    assert "CheckError" in project.check(status=1)
    assert "with 1 known fault" in project.check(WRITE, status=0)
    text = project.check(USE, status=0)
    assert "status 0" in text and "accepted 1 known fault" in text


@through("run")
def test_it_knows_a_script_that_is_reached_through_a_link(project):
    project.write("real.py", f"{COPY}work()")
    (project.folder / "main.py").unlink()
    (project.folder / "main.py").symlink_to("real.py")
    project.check(WRITE, status=0)
    assert "accepted 1 known fault" in project.check(USE, status=0)


@through("run")
def test_a_call_that_python_would_have_stopped_goes_ahead_too(project):
    call = "lib.cublasGetVersion_v2(1 << 40, HOST); assert HOST.value"
    project.write("mine/blas.py", f"{HEAD}    {call}\n")
    project.check(status=1)
    project.check(WRITE, status=0)
    assert "accepted 1 known fault" in project.check(USE, status=0)


@through("run", "pytest")
def test_a_call_that_was_not_made_is_never_accepted(project):
    wrapped = "    import cublas_safe as cs, threading\n"
    wrapped += "    call = lambda: cs.wrap(lib).cublasSscal_v2(None, 4, HOST, HOST, 1)\n"
    in_thread = "    (thread := threading.Thread(target=call)).start(), thread.join()\n"
    last = in_thread if project.front_end == "run" else "    call()\n"
    project.write("mine/blas.py", HEAD + wrapped + last)
    project.check(WRITE, status=None)
    assert project.entries() == [(SSCAL, 1)]
    assert "accepted 0 known faults" in project.check(USE, status=1)


@through("run", "pytest")
@pytest.mark.parametrize("depth", ["shift", "outer"])
def test_a_new_mistake_through_a_known_line_fails(project, depth):
    project.write("mine/blas.py", COPY.replace("assert shift", f"assert {depth}") + LAYERS)
    project.check(WRITE, status=0)
    new = f"from mine.blas import *\ndef feature(): print('status', {depth}(16, 4000))\n"
    project.write("mine/new.py", new)
    with open(project.folder / "mine/blas.py", "a") as file:
        file.write("import mine.new\nold = work\ndef work(): old(), mine.new.feature()\n")
    text = project.check(USE, status=1)
    assert "new.py:2" in text and "status 0" not in text


@through("run")
def test_so_does_one_from_the_same_file_after_a_long_loop_of_the_known_one(project):
    project.write("mine/blas.py", COPY + LAYERS)
    loop = "from mine.blas import *\nfor _ in range(500): outer(8, 64)\n"
    project.write("main.py", loop)
    project.check(WRITE, status=0)
    project.write("main.py", f"{loop}outer(16, 4000)")
    assert "accepts this at 1 place, but it is now at 2" in project.check(USE, status=1)


@through("run", "pytest")
def test_a_baseline_of_the_first_release_accepts_its_faults_from_any_caller(project):
    project.write("mine/blas.py", COPY)
    entry = '"file": "mine/blas.py", "rule": "overlap", "routine": "cudaMemcpy", '
    entry += '"argument": "dst", "severity": "error", "places": 1'
    project.write("known.json", f'{{"version": 1, "audit": [], "runtime": [{{{entry}}}]}}')
    text = project.check(USE, status=0)
    assert "accepted 1 known fault" in text and "have no `via`" in text and "stale" not in text
    project.check(WRITE, status=0)
    assert "have no `via`" not in project.check(USE, status=0)


@through("run", "isolate")
def test_thousands_of_findings_can_be_accepted(project):
    project.make_mistakes("S" * 2100)
    project.write("test_it.py", "from mine.blas import work\ndef test_it(): work()")
    project.check(WRITE, status=0)
    assert "accepted 2,100 known faults" in project.check(USE, status=0)


@through("pytest")
def test_a_test_that_expects_its_mistake_still_has_it_refused(project):
    project.write("mine/blas.py", f"{HEAD}    return lib.cublasSscal_v2(handle, 4, HOST, HOST, 1)")
    test = "def test_it(cublas_guard):\n    assert mine.blas.work() == 7\n"
    project.write("test_it.py", f"import mine.blas\n{test}    cublas_guard.expect('host-pointer')")
    assert "with 0 known faults" in project.check(WRITE, status=0)
    project.check(USE, status=0)
