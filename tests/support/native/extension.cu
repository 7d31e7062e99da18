// A user's extension module, whose other functions are for ctypes. Each launch is of one block, so one of
// more than 1,024 threads is rejected.
#include <Python.h>

#include <stdexcept>
#include <thread>

__global__ void fill(float *y) { y[threadIdx.x] = 1; }
__global__ void fill_plainly(float *y) { y[threadIdx.x] = 2; }

static int start(void (*kernel)(float *), float *y, int threads) {
    void *table[] = {&y};
    return cudaLaunchKernel((void *)kernel, dim3(1), dim3(threads), table, 0, 0);
}

extern "C" {
cudaError_t __cudaPopCallConfiguration(dim3 *, dim3 *, size_t *, void *);

void unchecked(float *y, int threads) { fill<<<1, threads>>>(y); }
void in_a_thread(float *y, int threads) { std::thread(unchecked, y, threads).join(); }
int gives_count(float *y, int threads) { return unchecked(y, threads), threads; }
int gives_wait(float *y, int threads) { return unchecked(y, threads), cudaDeviceSynchronize(); }
int gives_last_error(float *y, int threads) { return unchecked(y, threads), cudaGetLastError(); }
int gives_minus_one(float *y, int threads) { return start(fill, y, threads) ? -1 : 0; }
bool gives_bool(float *y, int threads) { return !start(fill, y, threads); }
void tunes(float *y, int threads) {
    while (unchecked(y, threads), cudaGetLastError()) threads /= 64;
}
void tunes_by_status(float *y, int threads) {
    while (start(fill, y, threads)) threads /= 64;
}
void falls_back(float *y, int threads) {
    if (start(fill, y, threads)) start(fill_plainly, y, 32);
}
// What <<<...>>> compiled to before CUDA 13, and then another kernel.
void as_in_cuda_12(float *y, int threads) {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
    __cudaPushCallConfiguration(1, threads);
    __cudaPopCallConfiguration(&grid, &block, &shared, &stream);
    start(fill, y, threads), start(fill_plainly, y, 32);
}
void throws_and_catches(float *y, int threads) {
    try {
        if (start(fill, y, threads)) throw std::runtime_error("too many threads");
    } catch (const std::exception &) {
    }
}
void probes(float *, int) {
    if (cudaSetDevice(99)) cudaGetLastError();
}
void crashes(float *, int) { *(volatile int *)8 = 1; }
int last_error() { return cudaGetLastError(); }
}

template <void (*function)(float *, int)> static PyObject *method(PyObject *, PyObject *arguments) {
    unsigned long long y;
    int number;
    if (!PyArg_ParseTuple(arguments, "Ki", &y, &number)) return NULL;
    function((float *)y, number);
    return PyErr_Occurred() ? NULL : Py_BuildValue("");
}

static void raises(float *y, int threads) {
    if (int status = start(fill, y, threads)) PyErr_Format(PyExc_ValueError, "status %d", status);
}

#define METHOD(name) {#name, method<name>, METH_VARARGS, NULL}
static PyMethodDef methods[] = {METHOD(unchecked), METHOD(in_a_thread),     METHOD(tunes),
                                METHOD(falls_back), METHOD(tunes_by_status), METHOD(throws_and_catches),
                                METHOD(probes),              METHOD(crashes),
                                METHOD(raises), METHOD(as_in_cuda_12),   {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "extension", NULL, -1, methods};
PyMODINIT_FUNC PyInit_extension() { return PyModule_Create(&definition); }
