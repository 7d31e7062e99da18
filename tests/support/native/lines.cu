// The tests find each line by the comment at its end.
#include <cuda_runtime.h>

namespace mine {
template <class T> __global__ void twice(const T *input, T *output, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    output[i] = 2 * input[i]; // in twice
}

__global__ void inner(const float *, float *result, int) { result[threadIdx.x] = 3; } // in inner
} // namespace mine

__global__ void copy(const float *from, float *to, int) { to[threadIdx.x] = from[threadIdx.x]; } // in copy
static __global__ void hidden(const float *, float *other, int);
static __global__ void __launch_bounds__(128)
    hidden(const float *, // not used, (yet)
           float *__restrict__ filled /* out, */, int = 0)
{
    filled[threadIdx.x] = 1; // in hidden
}
extern "C" __global__ void plain(const float *, float *zeroed, int) { zeroed[threadIdx.x] = 0; } // in plain

#define LAUNCHER(name) extern "C" int launch_##name(const float *x, float *y, int n)
LAUNCHER(twice) {
    mine::twice<<<1, n>>>(x, y, n); // launch of twice
    return cudaGetLastError();
}
LAUNCHER(copy) {
    copy<<<1, n>>>(x, y, n); // launch of copy
    return cudaGetLastError();
}
LAUNCHER(hidden) {
    hidden<<<1, n>>>(x, y, n); // launch of hidden
    return cudaGetLastError();
}
LAUNCHER(plain) {
    plain<<<1, n>>>(x, y, n); // launch of plain
    return cudaGetLastError();
}
LAUNCHER(by_address) {
    void *arguments[] = {&x, &y, &n};
    cudaLaunchKernel(copy, 1, n, arguments); // launch of by_address
    return cudaGetLastError();
}
LAUNCHER(inner) {
    mine::inner<<<1, n>>>(x, y, n); // launch of inner
    return cudaGetLastError();
}
LAUNCHER(in_lambda) {
    auto go = [&]() __attribute__((noinline)) {
        mine::twice<<<1, n>>>(x, y, n); // launch of in_lambda
    };
    return go(), cudaGetLastError();
}
extern "C" void launch_last(const float *x, float *y, int n) {
    mine::inner<<<1, n>>>(x, y, n); // launch of last
}
LAUNCHER(pair) {
    copy<<<1, n>>>(x, y, n); // first of a pair
    copy<<<1, n>>>(x, y, n); // second of a pair
    return cudaGetLastError();
}
LAUNCHER(unchecked) {
    copy<<<1, n>>>(x, y, n); // launch of unchecked
    return 0;
}
