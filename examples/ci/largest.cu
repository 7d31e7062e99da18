// The binding's own kernel: the largest element of a vector, by one block.
#include <cmath>

constexpr int THREADS = 128;

__global__ void find_largest(const double *x, int n, double *result) {
    __shared__ double best[THREADS];
    int t = threadIdx.x;
    best[t] = -INFINITY;
    for (int i = t; i < n; i += THREADS) best[t] = fmax(best[t], x[i]);
    for (int half = THREADS / 2; half; half /= 2) {
        __syncthreads();
        if (t < half) best[t] = fmax(best[t], best[t + half]);
    }
    if (t == 0) *result = best[0];
}

extern "C" int largest(const double *x, int n, double *result) {
    find_largest<<<1, THREADS>>>(x, n, result);
    return cudaGetLastError();
}
