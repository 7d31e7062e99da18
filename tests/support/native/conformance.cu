// Kernels whose results the tests work out for themselves. Each thread takes an element of a, b and c, and
// writes one result in each row of `out`.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#include <cstdint>
namespace cg = cooperative_groups;

#define ROWS(name, T, R, ...) \
    extern "C" __global__ void name(const T *as, const T *bs, const T *cs, R *out) { \
        int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x, row = 0; \
        T a = as[i], b = bs[i], c = cs[i]; \
        auto put = [&](R value) { out[row++ * n + i] = value; }; \
        __VA_ARGS__ \
    }

// The tests compile these expressions for the host too.
#include "conformance.h"
ROWS(int8, int8_t, int64_t, INTEGERS(int8_t, uint8_t))
ROWS(uint16, uint16_t, int64_t, INTEGERS(uint16_t, uint16_t))
ROWS(int32, int32_t, int64_t, INTEGERS(int32_t, uint32_t))
ROWS(uint32, uint32_t, int64_t, INTEGERS(uint32_t, uint32_t))
ROWS(int64, int64_t, int64_t, INTEGERS(int64_t, uint64_t))
ROWS(uint64, uint64_t, int64_t, INTEGERS(uint64_t, uint64_t))
ROWS(functions, uint32_t, int64_t, FUNCTIONS)

ROWS(intrinsics, uint32_t, uint32_t,
     put(__popc(a)); put(__clz(a)); put(__ffs(a)); put(__brev(a)); put(__byte_perm(a, b, c));
     put(__umulhi(a, b)); put(__mulhi(a, b)); put(__umul24(a, b)); put(__usad(a, b, c));
     put(__funnelshift_l(a, b, c)); put(__funnelshift_rc(a, b, c % 40)); put(__dp4a(int(a), int(b), int(c)));)

#define EXACT(T, add, multiply, divide, fused, root) \
    put(add(a, b)); put(multiply(a, b)); put(divide(a, b)); put(fused(a, b, c)); put(root(a));
ROWS(singles, float, float, EXACT(float, __fadd_rn, __fmul_rn, __fdiv_rn, __fmaf_rn, __fsqrt_rn))
ROWS(singles_down, float, float, EXACT(float, __fadd_rd, __fmul_rd, __fdiv_rd, __fmaf_rd, __fsqrt_rd))
ROWS(singles_up, float, float, EXACT(float, __fadd_ru, __fmul_ru, __fdiv_ru, __fmaf_ru, __fsqrt_ru))
ROWS(doubles, double, double, EXACT(double, __dadd_rn, __dmul_rn, __ddiv_rn, __fma_rn, __dsqrt_rn))
ROWS(doubles_down, double, double, EXACT(double, __dadd_rd, __dmul_rd, __ddiv_rd, __fma_rd, __dsqrt_rd))
ROWS(doubles_up, double, double, EXACT(double, __dadd_ru, __dmul_ru, __ddiv_ru, __fma_ru, __dsqrt_ru))

#define SHORT(pair, make) \
    put(__hadd_rn(a, b)); put(__hmul_rn(a, b)); put(__hmax(a, b)); put(a < b ? c : a); \
    pair both = __hadd2_rn(make(a, b), make(c, c)); put(both.x); put(both.y);
ROWS(halves, __half, __half, SHORT(__half2, __halves2half2))
ROWS(bfloats, __nv_bfloat16, __nv_bfloat16, SHORT(__nv_bfloat162, __halves2bfloat162))

ROWS(conversions, float, double,
     put(__float2int_rn(a)); put(__float2int_rz(a)); put(__float2int_rd(a)); put(__float2uint_ru(a));
     put(__half2float(__float2half_rn(a))); put(__bfloat162float(__float2bfloat16_rn(a)));
     put(__bfloat162float(__float2bfloat16_rz(a))); put(float(__float_as_int(a))); put(__saturatef(a));
     put(fminf(a, b)); put(floorf(a)); put(rintf(a)); put(a < b); put(!(a >= b));)

#define LIBRARY put(exp(a)); put(log(b)); put(sin(c)); put(cos(c)); put(tanh(a)); put(pow(b, a)); put(atan2(a, b)); put(rsqrt(b));
ROWS(library_single, float, float, LIBRARY)
ROWS(library_double, double, double, LIBRARY)

ROWS(warps, int, int,
     put(__shfl_sync(~0u, a, b)); put(__shfl_up_sync(~0u, a, 3)); put(__shfl_down_sync(~0u, a, 3, 8));
     put(__shfl_xor_sync(~0u, a, 5)); put(__ballot_sync(~0u, a < b)); put(__any_sync(~0u, a % 32 == 0));
     put(__all_sync(~0u, a % 32)); put(__match_any_sync(~0u, a & 3));
     put(cg::reduce(cg::tiled_partition<8>(cg::this_thread_block()), a, cg::greater<int>()));
     put(__syncthreads_count(a < b));
     if (i & 1) put(__shfl_xor_sync(~0u, a, 1) ^ 1); else put(__shfl_xor_sync(~0u, b, 1));)

extern "C" __global__ void atomics(const unsigned *a, unsigned *out, double *sum, __half *small) {
    unsigned x = a[blockIdx.x * blockDim.x + threadIdx.x], old = out[6], seen;
    atomicAdd(out, x), atomicMax(out + 1, x), atomicMin((int *)out + 2, x), atomicOr(out + 3, 1u << x % 20);
    atomicXor(out + 4, x), atomicInc(out + 5, 99), atomicAdd(sum, x), atomicAdd(small, __half(1));
    do seen = old, old = atomicCAS(out + 6, seen, seen + 3); while (old != seen);
}

__constant__ short weights[4] = {2, -3, 5, 7};
__device__ int table[3] = {10, 20, 30}, *last = table + 2;
__device__ double calls = 0.5;
extern "C" __global__ void variables(int4 *out) {
    int t = threadIdx.x;
    out[t] = make_int4(weights[t % 4], table[t % 3], *last, 2 * calls);
    __syncthreads();
    if (!t) calls++;
}

extern "C" __global__ void across_the_grid(int *x, int *y) {
    cg::grid_group grid = cg::this_grid();
    x[grid.thread_rank()] = grid.thread_rank();
    grid.sync();
    y[grid.thread_rank()] = x[grid.size() - 1 - grid.thread_rank()];
}

#if __CUDA_ARCH__ >= 800
ROWS(wide_tiles, int, int, put(cg::reduce(cg::tiled_partition<64>(cg::this_thread_block()), a, cg::greater<int>()));
     put(__vmaxs2(a, b)); put(__vadd2(a, b));)
#endif

extern "C" __global__ void staged(const int *x, int *y) {
    __shared__ int tile[64];
    __pipeline_memcpy_async(tile + threadIdx.x, x + threadIdx.x, 4), __pipeline_commit(), __pipeline_wait_prior(0);
    __syncthreads();
    y[threadIdx.x] = tile[63 - threadIdx.x];
}
