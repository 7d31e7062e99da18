// Kernels for the checks of types. Those with C linkage have no types but for their PTX.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void
#define I threadIdx.x

KERNEL scale(const float *x, float *y, float by) { y[I] = by * x[I]; }
KERNEL scale_doubles(const double *x, double *y, double by) { y[I] = by * x[I]; }
KERNEL fill_first(float *y, int n) { if ((int)I < n) y[I] = 1; }
KERNEL fill_first_wide(float *y, long long n) { if (I < n) y[I] = 1; }
KERNEL gather(const float *x, const int *indices, float *y) { y[I] = x[indices[I]]; }
KERNEL gather_narrowed(const float *x, const long long *indices, float *y) { y[I] = x[(int)indices[I]]; }
KERNEL move_words(const unsigned *x, unsigned *y) { y[I] = x[I]; }
KERNEL move_vectors(const int4 *x, int4 *y) { y[I] = x[I]; }
KERNEL hash(const unsigned *x, unsigned *y) { y[I] = (x[I] ^ x[I] >> 16) * 2654435761u; }
KERNEL square_halves(const __half2 *x, __half2 *y) { y[I] = __hmul2(x[I], x[I]); }
KERNEL widen_halves(const __half *x, float *y) { y[I] = __half2float(x[I]); }
KERNEL clear_signs(const float *x, float *y) { y[I] = __int_as_float(__float_as_int(x[I]) & 0x7FFFFFFF); }
__global__ void next_float(const float *x, float *y) { y[I] = __int_as_float(__float_as_int(x[I]) + 1); }
__global__ void twice_bits(const int *x, float *y) { y[I] = 2 * __int_as_float(x[I]); }
KERNEL gather_twice(const void *x, const int *indices, float *y) { y[I] = 2 * ((const float *)x)[indices[I]]; }
__global__ void typed_gather(const float *x, const int *indices, float *y) { y[I] = x[indices[I]]; }
__global__ void typed_copy(const float *x, float *y) { y[I] = x[I]; }
__global__ void typed_clear(float *y) { y[I] = 0; }
KERNEL widen_either(const unsigned short *x, float *y, int is_brain) {
    y[I] = is_brain ? __bfloat162float(__ushort_as_bfloat16(x[I])) : __half2float(__ushort_as_half(x[I]));
}
KERNEL through_workspace(const float *x, float *work, float *y) {
    work[I] = 2 * x[I];
    __syncthreads();
    y[I] = work[blockDim.x - 1 - I] + 1;
}

static __device__ void add_neighbours(const float *x, float *y) {
    __shared__ float tile[64];
    tile[I] = x[I];
    __syncthreads();
    y[I] = tile[I] + tile[(I + 1) % 64];
}
KERNEL through_shared(const float *x, float *y) { add_neighbours(x, y); }
__global__ void typed_through_shared(const float *x, float *y) { add_neighbours(x, y); }
__global__ void typed_reverse(const float *x, float *y) {
    __shared__ float tile[64];
    tile[I] = x[I];
    __syncthreads();
    y[I] = tile[63 - I];
}
