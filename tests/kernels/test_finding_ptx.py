"""Each way in which a kernel is loaded leads to its own PTX, or to a gap that says why not."""

import ctypes
import os
import struct
from ctypes import c_void_p

import natives
import pytest
from kernel_support import Launch, device, readings
from nvcc_support import Module, compiled, launches_succeed, library, native_arch
from support import driver, run_code

import cublas_safe as cs

SOURCE = natives.SOURCES / "loaded.cu"
NO_OPTIONS = (None, None, 0, None, None, 0)


def built(kind, *flags):
    return compiled(SOURCE, f"-{kind}", *flags, name=f"loaded.{kind}")


def fatbin(*flags):
    return built("fatbin", f"-arch={native_arch()}", *flags)


def text(*flags):
    return built("ptx", "-arch=compute_75", *flags)


FORMATS = {
    "fatbin": fatbin,
    "cubin": lambda: built("cubin", f"-arch={native_arch()}", "-lineinfo"),
    "text": text,
}


def made(name, *arguments):
    """The handle that the driver gives, through a function that is looked up under a guard."""
    driver()
    handle = c_void_p()
    with cs.guard():
        assert getattr(ctypes.CDLL("libcuda.so.1"), name)(ctypes.byref(handle), *arguments) == 0
    return handle


def fill_of(module):
    return made("cuModuleGetFunction", module, b"fill")


def assert_read(function, step=1):
    """The checks know just how far this kernel writes."""
    y = device(31 * step + 1)
    Launch(function, y, block=32).assert_silent()
    Launch(function, y, block=33).assert_refused("out-of-bounds", f"writes {4 * step} bytes past")


def assert_unread(function, *words):
    y = device(100)
    with launches_succeed(), cs.guard(strict=True) as report:
        assert Launch(function, y, block=32).go() == 0
    assert readings(report) == {"unread": 1}
    (gap,) = (gap for gap in report.gaps if "were not read" in gap)
    assert [word for word in words if word not in gap] == []


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("loader", ["cuModuleLoad", "cuModuleLoadData", "cuModuleLoadDataEx"])
def test_a_modules_kernel_is_read(loader, kind):
    path = FORMATS[kind]()
    given = os.fsencode(path) if loader == "cuModuleLoad" else path.read_bytes()
    assert_read(fill_of(made(loader, given, *(0, None, None) * loader.endswith("Ex"))))


def test_also_from_the_loader_of_fatbins():
    assert_read(fill_of(made("cuModuleLoadFatBinary", fatbin().read_bytes())))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("loader", ["cuLibraryLoadData", "cuLibraryLoadFromFile"])
@pytest.mark.parametrize("handle", ["kernel", "kernel's function", "module's function"])
def test_a_librarys_kernel_is_read_by_each_of_its_handles(handle, loader, kind):
    path = FORMATS[kind]()
    given = os.fsencode(path) if loader.endswith("File") else path.read_bytes()
    loaded = made(loader, given, *NO_OPTIONS)
    if handle == "module's function":
        assert_read(fill_of(made("cuLibraryGetModule", loaded)))
    else:
        kernel = made("cuLibraryGetKernel", loaded, b"fill")
        assert_read(kernel if handle == "kernel" else made("cuKernelGetFunction", kernel))


def test_a_kernel_that_the_runtime_launches_is_read(cuda):
    y = device(32)
    with launches_succeed(), cs.guard() as report:
        fill_first = ctypes.CDLL(library(SOURCE)).fill_first
        assert fill_first(c_void_p(y.address), 32) == 0
        assert fill_first(c_void_p(y.address), 33) != 0
        finding = report.expect("out-of-bounds")
    assert "fill writes 4 bytes past the end" in finding.message
    assert report.kernels == {"libloaded.so": {"whole": 2, "part": 0, "unread": 0}}
    assert report.to_json()["kernels"] == report.kernels


@pytest.mark.parametrize(
    ("option", "flag"),
    [("-Xfatbin=-compress-all", 0x8000), ("--compress-mode=speed", 0x2000), ("--no-compress", 0)],
    ids=["zstd", "LZ4", "none"],
)
def test_ptx_may_be_compressed(option, flag):
    binary = built("fatbin", "-arch=compute_75", option).read_bytes()
    (flags_of_first_part,) = struct.unpack_from("<Q", binary, 56)
    assert flags_of_first_part & 0xA000 == flag
    assert_read(Module(binary)["fill"])


def test_a_cubin_without_lineinfo_has_no_ptx():
    cubin = built("cubin", f"-arch={native_arch()}").read_bytes()
    assert_unread(Module(cubin)["fill"], "no PTX", "-lineinfo")


@pytest.mark.simulator
def test_ptx_for_another_architecture_than_the_running_codes_is_not_used():

    other = "-gencode=arch=compute_100,code=compute_100"
    own = "-gencode=arch=compute_90,code=sm_90"
    function = Module(built("fatbin", "-DBY_ARCH", other, own).read_bytes())["fill"]
    assert_unread(function, "no PTX for this GPU's code")
    Launch(function, device(32), block=32).assert_silent(read="unread")


def test_but_it_is_if_the_driver_compiles_it():
    assert_read(Module(built("fatbin", "-DBY_ARCH", "-arch=compute_75").read_bytes())["fill"], 2)


@pytest.mark.simulator
def test_code_for_one_gpu_does_not_come_from_the_portable_ptx_beside_it():
    portable = "-gencode=arch=compute_90,code=compute_90"
    special = "-gencode=arch=compute_90a,code=sm_90a"
    assert_unread(Module(built("fatbin", portable, special).read_bytes())["fill"], "no PTX")
    with_ptx = "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]"
    assert_read(Module(built("fatbin", portable, with_ptx).read_bytes())["fill"], 3)


@pytest.mark.parametrize("kind", FORMATS)
def test_the_image_may_be_overwritten_once_it_is_loaded(kind):
    image = ctypes.create_string_buffer(FORMATS[kind]().read_bytes())
    module = made("cuModuleLoadData", image)
    ctypes.memset(image, 0xFF, len(image))
    del image
    assert_read(fill_of(module))


def test_and_the_file_may_be_replaced(tmp_path):
    path = tmp_path / "loaded.ptx"
    path.write_bytes(text().read_bytes())
    module = made("cuModuleLoad", os.fsencode(path))
    path.write_bytes(text("-DSTEP=2").read_bytes())
    assert_read(fill_of(module))


@pytest.mark.parametrize("kind", ["Module", "Library"])
def test_after_an_unload_the_same_name_may_have_other_code(kind):
    for step, path in [(1, text()), (2, text("-DSTEP=2"))] * 3:
        loaded = made(f"cu{kind}LoadData", path.read_bytes(), *NO_OPTIONS * (kind == "Library"))
        getter = "cuModuleGetFunction" if kind == "Module" else "cuLibraryGetKernel"
        assert_read(made(getter, loaded, b"fill"), step)
        assert getattr(ctypes.CDLL("libcuda.so.1"), f"cu{kind}Unload")(loaded) == 0


def test_two_modules_may_have_kernels_of_one_name():
    modules = {1: Module(text().read_bytes()), 2: Module(text("-DSTEP=2").read_bytes())}
    for step, module in [*modules.items()] * 2:
        assert_read(module["fill"], step)


def test_a_module_that_was_loaded_before_the_first_guard_is_a_gap():
    code = f"""
        from ctypes import c_void_p
        import support
        cuda = support.driver()
        module = c_void_p(cuda.made("cuModuleLoad", {os.fsencode(text())!r}))
        from kernels.test_finding_ptx import assert_unread, fill_of
        assert_unread(fill_of(module), "loaded unseen", "cublas-safe run")
        print("unread")
    """
    assert run_code(code).stdout == "unread\n"
