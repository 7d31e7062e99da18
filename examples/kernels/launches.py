"""Five mistakes with the kernels of launches.cu. Usage: launches.py ./liblaunches.so [deep]"""

import sys
import traceback

import numpy as np

import cublas_safe as cs


def raise_on_error(status, function, arguments):
    if status:
        raise RuntimeError(f"CUDA error {status}")


def attempt(function, *arguments):
    function.errcheck = raise_on_error
    try:
        function(*arguments)
        print(f"{function.__name__} succeeded")
    except (cs.CheckError, RuntimeError) as error:  # the second has the reason as a note
        print(*traceback.format_exception_only(error), sep="", end="")


library = cs.wrap(sys.argv[1], deep="deep" in sys.argv[2:])
host = np.ones(32, np.float32)
x, y = cs.to_device(host), cs.to_device(host)
indices = cs.to_device(np.arange(32, dtype=np.int32))

attempt(library.relax_in, 1_000_000, x)  # more blocks than can be resident
attempt(library.relax_in, 8, x)
attempt(library.accumulate, 2048, x, y)  # more threads than a block holds
attempt(library.accumulate, 32, x, y)
attempt(library.accumulate, 33, x, y)  # one thread more than the arrays have elements
attempt(library.accumulate, 32, host, y)  # a host array
attempt(library.pick, 32, host, indices, y)  # here it is only probable, and ends the context
