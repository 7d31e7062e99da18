// A library of the kind that people call through ctypes. Each function returns CUDA's status.
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cub/device/device_reduce.cuh>

extern "C" __global__ void negate_kernel(const float *in, float *out, int n) {
    if (threadIdx.x < n) out[threadIdx.x] = -in[threadIdx.x];
}

namespace demo {
struct Rows {
    int count, columns;
    long long pitch;
};

template <typename T> __global__ void copy(const T *__restrict__ in, T *__restrict__ out) {
    out[threadIdx.x] = in[threadIdx.x];
}

template <typename T> __global__ void negate(const T *__restrict__ in, T *__restrict__ out) {
    out[threadIdx.x] = -in[threadIdx.x];
}

__global__ void pack(const float *in, Rows rows, float *out) {
    out[blockIdx.x * rows.columns + threadIdx.x] = in[blockIdx.x * rows.pitch + threadIdx.x];
}
} // namespace demo

namespace {
__global__ void total(const float *begin, const float *end, const float *weights, float *out) {
    for (*out = 0; begin != end; begin++) *out += *begin * (weights ? *weights++ : 1);
}
} // namespace

static __global__ void widen(const __half *in, double *out) {
    out[threadIdx.x] = __half2float(in[threadIdx.x]);
}

extern "C" {
int negate(const float *in, float *out, int n, cudaStream_t stream) {
    negate_kernel<<<1, n, 0, stream>>>(in, out, n);
    return cudaGetLastError();
}

int negate_doubles(const void *in, void *out, int n) {
    demo::negate<<<1, n>>>((const double *)in, (double *)out);
    return cudaGetLastError();
}

int copy_wide(const void *in, void *out, int bytes) {
    demo::copy<<<1, bytes / 16>>>((const int4 *)in, (int4 *)out);
    return cudaGetLastError();
}

int pack(const float *in, int rows, int columns, int pitch, float *out) {
    demo::pack<<<rows, columns>>>(in, demo::Rows{rows, columns, pitch}, out);
    return cudaGetLastError();
}

int sum(const float *in, int n, float *out) {
    total<<<1, 1>>>(in, in + n, nullptr, out);
    return cudaGetLastError();
}

int widen_halves(const void *in, double *out, int n) {
    widen<<<1, n>>>((const __half *)in, out);
    return cudaGetLastError();
}

int sum_with_cub(const float *in, int n, float *out, void *work, size_t bytes) {
    return cub::DeviceReduce::Sum(work, bytes, in, out, n);
}

// For a launch through the driver.
int find_negate(cudaFunction_t *function) {
    return cudaGetFuncBySymbol(function, (const void *)negate_kernel);
}
}
