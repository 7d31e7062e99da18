"""Right and wrong callers of native/kernels.cu. Run as `real_programs.py LIBRARY`, it prints a line
of JSON for each, so that a crash loses only those that come after it.

Each gives CUDA's status, its output array, and what that should hold if the call goes through.
"""

import ctypes
import json
import sys
from contextlib import suppress
from ctypes import addressof, byref, c_int, c_size_t, c_void_p

import numpy as np
import support
from launch_support import launch

import cublas_safe as cs

NUMBERS = np.arange(1, 129, dtype="f4")
SQUARE = np.arange(1, 257, dtype="f4").reshape(16, 16)


class Torch:
    def __init__(self):
        import torch

        self.on_host, self.new_stream = torch.from_numpy, torch.cuda.Stream

    def put(self, values):
        return self.on_host(values).cuda()

    def get(self, x):
        return x.cpu().numpy()

    def handle(self, stream):
        return stream.cuda_stream


class CuPy:
    def __init__(self):
        import cupy

        self.on_host, self.new_stream = np.asarray, cupy.cuda.Stream
        self.put, self.get = cupy.asarray, cupy.asnumpy

    def handle(self, stream):
        return stream.ptr


def at(x):
    if isinstance(x, np.ndarray):
        return c_void_p(x.ctypes.data)
    return c_void_p(x.data_ptr() if hasattr(x, "data_ptr") else x.data.ptr)


def zeros(xp, count, dtype="f4"):
    return xp.put(np.zeros(count, dtype))


def negate_kernel(library):
    function = c_void_p()
    assert library.find_negate(byref(function)) == 0
    return function


def extern_c(library, xp):
    x, y = xp.put(NUMBERS), zeros(xp, 128)
    return library.negate(at(x), at(y), 128, None), y, -NUMBERS


def template_with_restrict(library, xp):
    x, y = xp.put(NUMBERS.astype("f8")), zeros(xp, 128, "f8")
    return library.negate_doubles(at(x), at(y), 128), y, -NUMBERS


def halves_in_wide_vectors(library, xp):
    x, y = xp.put(NUMBERS.astype("f2"))[8:], zeros(xp, 120, "f2")
    return library.copy_wide(at(x), at(y), 240), y, NUMBERS[8:]


def halves_as_words(library, xp):
    x, y = xp.put(np.full(64, 0x3C00, "i2")), zeros(xp, 64, "f8")
    return library.widen_halves(at(x), at(y), 64), y, np.ones(64)


def stride_in_a_structure(library, xp):
    x, y = xp.put(SQUARE)[:10, :6], zeros(xp, 60)
    return library.pack(at(x), 10, 6, 16, at(y)), y, SQUARE[:10, :6].ravel()


def end_pointer_and_null(library, xp):
    x, _neighbour, y = xp.put(NUMBERS), zeros(xp, 64, "f8"), zeros(xp, 1)
    return library.sum(at(x), 128, at(y)), y, [NUMBERS.sum()]


def own_stream(library, xp):
    x, y, stream = xp.put(NUMBERS), zeros(xp, 128), xp.new_stream()
    support.driver().cuCtxSynchronize()
    status = library.negate(at(x), at(y), 128, c_void_p(xp.handle(stream)))
    stream.synchronize()
    return status, y, -NUMBERS


def cub(library, xp):
    x, y, work = xp.put(np.ones(100_000, "f4")), zeros(xp, 1), zeros(xp, 1 << 15, "f8")
    status = library.sum_with_cub(at(x), 100_000, at(y), at(work), c_size_t(1 << 18))
    return status, y, [100_000]


def through_the_driver(library, xp):
    x, y = xp.put(NUMBERS), zeros(xp, 128)
    return launch(negate_kernel(library), 1, 128, at(x), at(y), c_int(128)), y, -NUMBERS


def output_of_other_dtype(library, xp):
    x, y = xp.put(NUMBERS), zeros(xp, 128, "i8")
    return library.negate(at(x), at(y), 128, None), y, -NUMBERS


def template_of_other_dtype(library, xp):
    x, y = xp.put(NUMBERS), zeros(xp, 64, "f8")
    return library.negate_doubles(at(x), at(y), 64), y, -NUMBERS[:64]


def strided(library, xp):
    x, y = xp.put(SQUARE)[:, ::2], zeros(xp, 128)
    return library.negate(at(x), at(y), 128, None), y, -SQUARE[:, ::2].ravel()


def on_the_host(library, xp):
    x, y = xp.on_host(NUMBERS.copy()), zeros(xp, 128)
    return library.negate(at(x), at(y), 128, None), y, -NUMBERS


def misaligned(library, xp):
    x, y = xp.put(NUMBERS.astype("f2"))[1:], zeros(xp, 120, "f2")
    return library.copy_wide(at(x), at(y), 240), y, NUMBERS[1:121]


def overrun_into_the_pool(library, xp):
    x, y, _neighbour = zeros(xp, 256), zeros(xp, 128), zeros(xp, 128)
    return library.negate(at(x), at(y), 129, None), y, np.zeros(128)


def short_table(library, xp):
    x, y = xp.put(NUMBERS), zeros(xp, 128)
    values = at(x), at(y)
    return launch(negate_kernel(library), 1, 128, table=[*map(addressof, values)]), y, -NUMBERS


def number_for_a_stream(library, xp):
    x, y = xp.put(NUMBERS), zeros(xp, 128)
    return library.negate(at(x), at(y), 128, c_void_p(35)), y, -NUMBERS


TYPED = (extern_c, template_with_restrict, halves_in_wide_vectors, halves_as_words)
TYPED += (stride_in_a_structure, end_pointer_and_null, own_stream)
RIGHT = (*TYPED, cub, through_the_driver)
# Those that would do most harm, were they not refused, come last.
WRONG = {
    output_of_other_dtype: ("wrong-dtype", "parameter 2 of negate_kernel"),
    template_of_other_dtype: ("wrong-dtype", "parameter 1 of demo::negate"),
    strided: ("wrong-layout", "parameter 1 of negate_kernel"),
    overrun_into_the_pool: ("out-of-bounds", "negate_kernel writes 4 bytes past the end"),
    on_the_host: ("host-pointer", "parameter 1 of negate_kernel"),
    misaligned: ("misaligned", "parameter 1 of demo::copy"),
    short_table: ("launch-arguments", "negate_kernel takes 3 parameters"),
    number_for_a_stream: ("invalid-handle", "35, which is not a valid stream"),
}


def outcome(program, library, xp):
    with suppress(cs.CheckError), cs.guard(strict=True) as report:
        status, y, expected = program(library, xp)
    got = xp.get(y)
    return {
        "status": status,
        "untouched": not got.any(),
        "correct": np.array_equal(got, expected),
        "rules": [finding.rule for finding in report],
        "text": "\n".join(map(str, report)),
        "launches": report.launches,
        "kernels": report.kernels,
    }


def main(path):
    support.driver()
    with cs.guard():  # a runtime is seen only if it starts after the first guard
        packages = Torch(), CuPy()
        for xp in packages:
            xp.get(zeros(xp, 1))
        library = ctypes.CDLL(path)
        negate_kernel(library)
    for program in (*RIGHT, *WRONG):
        for xp in packages:
            key = f"{program.__name__} {type(xp).__name__}"
            print(json.dumps({key: outcome(program, library, xp)}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
