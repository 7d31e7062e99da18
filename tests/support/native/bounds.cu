// Kernels for the checks of addresses. Those with C linkage have no types but for their PTX.
#define KERNEL extern "C" __global__ void
#define INDEX int i = blockIdx.x * blockDim.x + threadIdx.x

KERNEL twice(const float *x, float *y, int n) {
    INDEX;
    if (i < n) y[i] = 2 * x[i];
}
__global__ void typed_twice(const float *x, float *y, int n) { INDEX; if (i < n) y[i] = x[i] + x[i]; }
KERNEL fill_unchecked(float *y) { INDEX; y[i] = 1; }
KERNEL fill_from(float *y, int first) { INDEX; y[first + i] = 1; }
KERNEL fill_by_grid(float *y, int n) {
    for (INDEX; i < n; i += gridDim.x * blockDim.x) y[i] = 1;
}
KERNEL fill_matrix(float *y, int rows, int columns) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows && column < columns) y[row * columns + column] = 1;
}
KERNEL fill_range(float *begin, float *end) {
    for (float *at = begin + threadIdx.x; at < end; at += blockDim.x) *at = 1;
}
KERNEL fill_batch(float *y, long long stride) { y[blockIdx.x * stride + threadIdx.x] = 1; }
KERNEL bump_batch(float *y, long long stride) { y[blockIdx.x * stride + threadIdx.x] += 1; }
KERNEL copy_wide(const float4 *x, float4 *y) { y[threadIdx.x] = x[threadIdx.x]; }
KERNEL add_bias(float *y, const float *bias) { INDEX; y[i] += bias ? bias[i] : 1; }
KERNEL add_if(float *y, const float *bias, int wanted) { INDEX; y[i] += wanted ? bias[i] : 1; }
KERNEL gather(const float *x, const int *indices, float *y) { INDEX; y[i] = x[indices[i]]; }
KERNEL fill_where(const int *wanted, float *y) { INDEX; if (wanted[i]) y[i] = 1; }
KERNEL fill_counted(const int *count, float *y) { for (int i = 0; i < *count; i++) y[i] = 1; }

struct Pair {
    int n;
    const float *x;
    float *y;
};
KERNEL twice_pair(Pair p) { INDEX; if (i < p.n) p.y[i] = 2 * p.x[i]; }

__device__ float table[64];
KERNEL fill_table() { table[threadIdx.x] = 1; }

KERNEL reverse_static(float *y) {
    __shared__ float tile[64];
    tile[threadIdx.x] = y[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}
extern __shared__ float dynamic[];
KERNEL reverse_dynamic(float *y) {
    dynamic[threadIdx.x] = y[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = dynamic[blockDim.x - 1 - threadIdx.x];
}
KERNEL shift_dynamic(float *y) {
    dynamic[threadIdx.x] = y[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = dynamic[threadIdx.x + 1];
}
KERNEL doubles_after_floats(double *y, int floats) {
    double *part = (double *)(dynamic + floats);
    part[threadIdx.x] = y[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = part[0];
}

KERNEL rows_signed(char *y, int pitch) { y[(int)blockIdx.x * pitch + (int)threadIdx.x] = 1; }
KERNEL rows_unsigned(char *y, unsigned pitch) { y[blockIdx.x * pitch + threadIdx.x] = 1; }
KERNEL rows_wide(char *y, unsigned pitch) { y[(size_t)blockIdx.x * pitch + threadIdx.x] = 1; }
KERNEL count_narrow(char *y, long long n) {
    for (INDEX; i < n; i += gridDim.x * blockDim.x) y[i] = 1;
}
KERNEL count_wide(char *y, long long n) {
    for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] = 1;
}
KERNEL hash_by_remainder(char *y, unsigned size) { INDEX; y[i * 2654435761u % size] = 1; }
KERNEL hash_by_shift(char *y) { INDEX; y[i * 2654435761u >> 22] = 1; }
KERNEL ring(char *y, unsigned head, unsigned mask) { y[(head + threadIdx.x) & mask] = 1; }
KERNEL step_back(char *y, unsigned step) { y[threadIdx.x + 1 + step] = 1; }

KERNEL sum_three(const float4 *x, float *y) {
    float4 four;
    asm("ld.global.v4.f32 {%0, %1, %2, %3}, [%4];" : "=f"(four.x), "=f"(four.y), "=f"(four.z), "=f"(four.w) : "l"(x));
    *y = four.x + four.y + four.z;
}
