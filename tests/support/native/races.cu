// Kernels for the checks of streams. Each is launched with just as many threads as it has elements.
#define KERNEL extern "C" __global__ void
#define INDEX int i = blockIdx.x * blockDim.x + threadIdx.x

KERNEL twice(float *x, float *y) { INDEX; y[i] = 2 * x[i]; }
KERNEL bump(float *y, int first, int step) { INDEX; y[first + step * i] += 1; }
KERNEL fill_tile(float *y, int first, int pitch) { y[first + blockIdx.x * pitch + threadIdx.x] = 1; }
KERNEL count(int *total) { atomicAdd(total, 1); }
KERNEL raise_to(int *most, int value) { if (*most < value) atomicMax(most, value); }
KERNEL multiply_into(int *product, float *y) {
    int seen = *product, expected;
    do expected = seen, seen = atomicCAS(product, expected, 3 * expected);
    while (seen != expected);
    y[threadIdx.x] = 1;
}
KERNEL scatter(const int *indices, float *y) { INDEX; y[indices[i]] = 1; }
KERNEL raise_flag(volatile int *flag) { *flag = 1; }
KERNEL copy_flag(volatile int *flag, int *seen) { *seen = *flag; }
KERNEL fill_and_signal(float *y, int *flag) {
    y[threadIdx.x] = 1;
    __threadfence();
    __syncthreads();
    if (!threadIdx.x) atomicExch(flag, 1);
}
KERNEL wait_and_copy(const float *x, float *y, int *flag) {
    while (!atomicAdd(flag, 0)) continue;
    __threadfence();
    y[threadIdx.x] = x[threadIdx.x];
}
KERNEL pick(const int *side, const float *a, const float *b, float *y) { INDEX; y[i] = (*side ? a : b)[i]; }
