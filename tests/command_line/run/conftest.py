"""`cublas-safe run` is tested from outside, on the simulator, which starts sooner than a GPU."""

import os
import subprocess

import pytest
from support import ROOT

LIBRARY = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int cudaMalloc(float **, size_t), cublasCreate_v2(void **);
int cublasSgemm_v2(void *, int, int, int, int, int, const float *, const float *, int,
                   const float *, int, const float *, float *, int);
static void *handle;
static float *device, host[16], one = 1;
static inline __attribute__((always_inline)) int multiply(int on_host, int lda) {
    if (!handle && (cublasCreate_v2(&handle) || cudaMalloc(&device, 512))) abort();
    volatile int status = cublasSgemm_v2(handle, 0, 0, 4, 4, 4, &one, on_host ? host : device, lda,
                                         device, 4, &one, device + 64, 4);
    return status;
}
int good(void) { return multiply(0, 4); }
int bad(void) { return multiply(1, 4); }
int short_lda(void) { return multiply(0, 3); }
void call(void (*back)(void)) { back(); }
float first(float *x) { return *x; }
void leak(void) { void *made; cublasCreate_v2(&made); }
static void print_maps(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;) putchar(c);
}
void print_maps_at_exit(void) { atexit(print_maps); }
void bad_then_exit(void) { bad(); exit(0); }
void bad_then_quick_exit(void) { bad(); _exit(0); }
void bad_then_abort(void) { bad(); abort(); }
void bad_then_crash(void) { bad(); *(volatile int *)0 = 0; }
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    from cublas_safe._native import simulator

    folder = tmp_path_factory.mktemp("run")
    (folder / "mine.c").write_text(LIBRARY)
    links = [f"-L{simulator.FOLDER}", "-Wl,--no-as-needed,-l:libcublas.so.13,-l:libcudart.so.13"]
    command = ["cc", "-shared", "-fPIC", "mine.c", "-o", "libmine.so", *links]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "libmine.so"


@pytest.fixture(autouse=True)
def project(tmp_path, library, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIBRARY", str(library))
    monkeypatch.setenv("CUBLAS_SAFE_SIMULATE", "1")
    paths = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(str(ROOT / path) for path in paths))
