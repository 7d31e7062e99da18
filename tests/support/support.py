"""What the tests share. It reaches CUDA through plain ctypes, the same on GPU and simulator."""

import contextlib
import ctypes
import functools
import os
import re
import subprocess
import sys
import textwrap
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import cublas_safe as cs

SIMULATED = os.environ.get("CUBLAS_SAFE_SIMULATE") == "1"
SUPPORT = Path(__file__).parent
TESTS = SUPPORT.parent
ROOT = TESTS.parent


class Driver:
    def __init__(self):
        self.lib = ctypes.CDLL("libcuda.so.1")
        self.cuInit(0)
        self.contexts = {}

    def __getattr__(self, name):
        def call(*arguments):
            status = getattr(self.lib, name)(*arguments)
            assert status == 0, f"{name} returned {status}"

        return call

    def made(self, name, *arguments):
        result = c_uint64()
        getattr(self, name)(byref(result), *arguments)
        return result.value

    def use(self, device):
        if device not in self.contexts:
            self.contexts[device] = self.made("cuDevicePrimaryCtxRetain", device)
        self.cuCtxSetCurrent(c_void_p(self.contexts[device]))

    def alloc(self, nbytes):
        return self.made("cuMemAlloc_v2", c_size_t(nbytes))

    def free(self, address):
        self.cuMemFree_v2(c_uint64(address))

    def freed(self):
        address = self.alloc(256)
        self.free(address)
        return address

    def managed(self, nbytes):
        return self.made("cuMemAllocManaged", c_size_t(nbytes), 1)

    def pinned(self, nbytes):
        return self.made("cuMemHostAlloc", c_size_t(nbytes), 0)

    def stream(self):
        return self.made("cuStreamCreate", 1)

    @contextlib.contextmanager
    def capture(self, stream):
        """Yields a function that replays the captured graph, once the block has ended."""
        handle, graph = c_void_p(stream), c_void_p()

        def replay():
            self.cuGraphLaunch(
                c_void_p(self.made("cuGraphInstantiateWithFlags", graph, c_uint64())), handle
            )
            self.cuStreamSynchronize(handle)

        self.cuStreamBeginCapture_v2(handle, 0)
        try:
            yield replay
        finally:
            self.cuStreamEndCapture(handle, byref(graph))


_driver = functools.cache(Driver)


def driver():
    _driver().use(0)
    return _driver()


class View:
    """An array of no known library: it has only the CUDA Array Interface."""

    def __init__(self, data, shape, dtype="f4", strides=None, *, offset=0, readonly=False, **more):
        self.owner = data
        self.place = (data if isinstance(data, int) else cs.classify(data).address) + offset
        self.__cuda_array_interface__ = {
            "version": 3,
            "data": (self.place, readonly),
            "shape": shape,
            "strides": strides,
            "typestr": np.dtype(dtype).str,
            "stream": None,
            **more,
        }

    @property
    def address(self):
        """It is taken through a NumPy view that never touches the memory, and so is noted."""
        fields = ("version", "data", "shape", "strides", "typestr")
        interface = {name: self.__cuda_array_interface__[name] for name in fields}
        if not self.place:
            return 0
        return np.asarray(SimpleNamespace(__array_interface__=interface)).ctypes.data


def mirror(view, buffer=None):
    """The device twin of a NumPy view: the same strides at the same offset in its base."""
    base = view if view.base is None else view.base
    buffer = cs.to_device(base.ravel("K")) if buffer is None else buffer
    offset = view.ctypes.data - base.ctypes.data
    return View(buffer, view.shape, view.dtype, view.strides, offset=offset)


def random(shape, dtype="f4", seed=0):
    generator = np.random.default_rng([seed, *np.atleast_1d(shape).astype(int)])
    values = generator.uniform(-1, 1, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * generator.uniform(-1, 1, shape)
    return np.array(values, dtype)


def assert_close(got, expected, k=1):
    """Within rounding of the result's own type; TF32 would fail for float32."""
    got = got if isinstance(got, np.ndarray) else cs.to_host(got)
    half = {"bfloat16": 2.0**-7, "float16": 2.0**-10}.get(got.dtype.name)
    tolerance = half or np.finfo(got.dtype).eps * 8 * max(k, 1)
    assert got.shape == np.shape(expected)
    np.testing.assert_allclose(got.astype("c16"), expected, rtol=tolerance, atol=tolerance)


def wide(x):
    return x.astype("c16" if x.dtype.kind == "c" else "f8")


FOUND_AFTERWARDS = ("kernel-fault", "kernel-timeout", "context-poisoned", "forked-context")
FOUND_AFTERWARDS += ("launch-config", "call-failed")
"""The rules that may be found only once the call has been made."""


@contextlib.contextmanager
def refused(rule, argument=None, *words):
    import pytest  # which the many child processes that import this module seldom need

    with pytest.raises(cs.CheckError) as caught:
        yield caught
    finding = caught.value.finding
    assert finding.rule == rule, str(finding)
    assert argument in (None, finding.argument), str(finding)
    assert finding.refused or rule in FOUND_AFTERWARDS, str(finding)
    assert finding.hint
    for word in words:
        assert word in without_source(finding)


@contextlib.contextmanager
def went_on(rule, *words):
    """The block raises for one probable mistake, whose call was made, and for nothing else."""
    import pytest

    with pytest.raises(cs.CheckError) as caught:
        yield caught
    error = caught.value
    if error.__cause__:  # such as an assertion that failed inside a guard
        raise error.__cause__
    assert list(map(verdict, error.findings)) == [(rule, "error", False)], str(error)
    assert [word for word in words if word not in without_source(error)] == [], str(error)


def without_source(finding):
    """A test's own line may hold the very word that it looks for."""
    return re.sub(r"\n +\d+ \| .*\n +\| +\^+", "", str(finding))


def totals(output):
    """The errors, the warnings and the checked calls or functions in the last verdict."""
    *_, line = re.findall(r"(?m)^.*; (?:checked \d|no [\w ]+ was checked).*", str(output))
    counts = (
        re.findall(rf"([\d,]*\d) {x}", line)
        for x in ("error", "warning", "(?:other )?(?:call|func)")
    )
    return tuple(sum(int(n.replace(",", "")) for n in numbers) for numbers in counts)


def verdict(finding):
    return finding.rule, finding.severity, finding.refused


def simulator():
    library = ctypes.CDLL("libcublas_safe_simulator.so")
    library.cublas_safe_sim_trace_stop.restype = ctypes.c_char_p
    return library


@contextlib.contextmanager
def trace():
    """Yields a list that receives the simulator's operations, such as ("wait", stream)."""
    operations = []
    simulator().cublas_safe_sim_trace_start()
    try:
        yield operations
    finally:
        lines = simulator().cublas_safe_sim_trace_stop().decode().splitlines()
        operations += [(line.split()[0], int(line.split()[1])) for line in lines]


def run(*arguments, cwd=None, status=0, input=None, **variables):
    """Run Python in a process of its own, which can import this module."""
    path = os.pathsep.join(filter(None, [str(SUPPORT), str(TESTS), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        input=input,
        timeout=300,
        env={**os.environ, "PYTHONPATH": path, **variables},
    )
    assert status in (None, done.returncode), f"{done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def run_code(code, **options):
    return run("-c", textwrap.dedent(code), **options)
