// A ctypes library with its own kernels. Build it: nvcc -shared -Xcompiler -fPIC -o liblaunches.so
#include <cooperative_groups.h>

__global__ void relax(float *x) {
    x[0] = 1;
    cooperative_groups::this_grid().sync();
}

template <typename T> __global__ void add(int n, const T *from, T *to) {
    if (threadIdx.x < n) to[threadIdx.x] += from[threadIdx.x];
}

__global__ void gather(const float *from, const int *indices, float *to) {
    to[threadIdx.x] = from[indices[threadIdx.x]];
}

// Every block of a cooperative launch must be resident at once.
extern "C" int relax_in(int blocks, float *x) {
    void *arguments[] = {&x};
    cudaError_t status = cudaLaunchCooperativeKernel((void *)relax, blocks, 256, arguments);
    return status ? status : cudaDeviceSynchronize();
}

// Both pointers must be device memory.
extern "C" int accumulate(int n, const float *from, float *to) {
    add<<<1, n>>>(n, from, to);
    cudaError_t status = cudaGetLastError();
    return status ? status : cudaDeviceSynchronize();
}

// Which elements are read depends on data, so it cannot be known before the launch.
extern "C" int pick(int n, const float *from, const int *indices, float *to) {
    gather<<<1, n>>>(from, indices, to);
    cudaError_t status = cudaGetLastError();
    return status ? status : cudaDeviceSynchronize();
}
