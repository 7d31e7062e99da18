"""All of the user's code gets the checks that ctypes gets, and frameworks only the certain ones."""

import ctypes
import signal
from ctypes import c_size_t, c_void_p

import extension_support
import natives
import pytest
from extension_support import RUNTIMES
from kernel_support import device, readings
from launch_support import kernel
from support import refused, run_code, went_on

import cublas_safe as cs
from cublas_safe._contracts.callers import only_passes_on


@pytest.fixture(params=RUNTIMES)
def extension(request, cuda):
    with extension_support.loaded(request.param) as module:
        yield module


@pytest.mark.parametrize("way", ["unchecked", "in_a_thread"])
def test_an_extensions_kernels_are_read_on_any_thread(extension, way):
    y, launch = device(32), getattr(extension, way)
    with cs.guard(strict=True) as report:
        launch(y.address, 32)
    assert readings(report) == {"whole": 1}
    with refused("out-of-bounds", "parameter 1 of fill", "libextension.so"), cs.guard():
        launch(y.address, 33)


def test_they_get_the_probable_checks_too(extension):
    y = device(32, "f8")
    with went_on("wrong-dtype", "float64"), cs.guard():
        extension.unchecked(y.address, 32)


def test_a_crash_inside_an_extension_is_named():
    code = f"""
        import resource, extension_support, cublas_safe as cs
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with cs.guard():
            extension_support.module_at({extension_support.path_of("shared")!r}).crashes(0, 0)
    """
    said = run_code(code, status=-signal.SIGSEGV).stderr
    assert "[native-crash]" in said
    assert "crashed with SIGSEGV inside libextension.so" in said


@pytest.mark.simulator
@pytest.mark.parametrize(("module", "users"), [("mine", 1), ("cupy.linalg", 0), ("cupy_tools", 1)])
def test_a_bridges_call_belongs_to_the_python_code_that_makes_it(cuda, module, users):
    driver = pytest.importorskip("cuda.bindings.driver")
    names = {"__name__": module, "launch": driver.cuLaunchKernel, "function": kernel().value}
    with cs.guard() as report:
        exec("assert launch(function, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0) == (0,)", names)
    assert report.to_json()["launches"]["foreign"] == users


def test_a_status_of_cuda_bindings_that_is_dropped_is_an_error(cuda):
    driver = pytest.importorskip("cuda.bindings.driver")
    with cs.guard(strict=True):
        status, _ = driver.cuStreamCreate(0x7000)
        assert status
    with went_on("call-failed", "cuStreamCreate", "test_origins.py"), cs.guard():
        _, _ = driver.cuStreamCreate(0x7000)


@pytest.mark.parametrize("way", ["data_ptr", "argument"])
def test_a_tensor_that_an_extension_takes_is_described(cuda, torch, way):
    folder = f"{torch.__path__[0]}/lib"
    flags = (f"-L{folder}", f"-Wl,-rpath,{folder}", "-ltorch_cpu", "-ltorch_python", "-lc10")
    with cs.guard():
        path = natives.build("takes_tensors", *flags)
        library, nothing = ctypes.PyDLL(path), ctypes.CDLL(f"{folder}/libc10.so")
    undefined = ctypes.c_char.in_dll(nothing, "_ZN3c1019UndefinedTensorImpl10_singletonE")
    target = c_void_p(cuda.alloc(4096))

    def upload(x):
        x[-1].data_ptr()  # the CPU's memory is followed once Python has seen a view of it
        size, address = c_size_t(x.numel() * 8), c_void_p(x.untyped_storage().data_ptr())
        if way == "data_ptr":
            return library.upload_by_data_ptr(target, c_void_p(x._cdata), size)
        return library.upload_as_argument(
            target, ctypes.py_object(x), address, ctypes.byref(undefined), size
        )

    with cs.guard(strict=True):
        assert upload(torch.zeros(8, 4, dtype=torch.float64)) == 0
    with went_on("wrong-layout", "(8, 2)"), cs.guard():
        upload(torch.zeros(8, 4, dtype=torch.float64)[:, :2])


@pytest.mark.parametrize(
    ("path", "passes_on"),
    [
        ("/env/site-packages/cuda/bindings/driver.so", True),
        ("/env/site-packages/torch/lib/../../nvidia/cu13/lib/libcudart.so.13", True),
        ("/env/site-packages/torch_scatter/_scatter_cuda.so", False),
        ("/home/me/.cache/torch_extensions/ssim/ssim.so", False),
    ],
)
def test_a_library_that_only_passes_calls_on_is_not_named_as_the_caller(path, passes_on):
    assert only_passes_on(path) == passes_on
