// Kernels whose mistakes only their data or their threads' order can show. Most are right if `right` is set.
#include <cassert>
#include <cstdio>
#include <cub/block/block_reduce.cuh>
#include <cuda/atomic>
#include <mma.h>
#define KERNEL extern "C" __global__ void
#define T threadIdx.x
#define AT (blockIdx.x * blockDim.x + threadIdx.x)

template <class Index> __device__ void gather_by(const int *x, const Index *at, int *y) { y[T] = x[at[T]]; }
KERNEL gather(const int *x, const int *at, int *y) { y[T] = x[at[T]]; /* the gather */ }
KERNEL gather_wide(const int *x, const long *at, int *y) { gather_by(x, at, y); }
KERNEL scatter(int *x, const int *at) { x[at[T]] = 1; }
KERNEL through_table(int *const *rows, const int *at) { rows[0][*at] = 1; }
KERNEL in_shared(int *y, const int *at) {
    __shared__ int first[8], second[8];
    first[T] = second[T] = T;
    __syncthreads();
    y[T] = first[at[T]] + second[7 - T];
}
KERNEL in_dynamic(int *y, const int *at) {
    extern __shared__ int rest[];
    rest[at[T]] = T, y[T] = rest[T];
}
KERNEL in_local(int *y, const int *at) {
    int first[8], second[8];
    for (int i = 0; i < 8; i++) first[i] = y[i], second[i] = 2 * y[i];
    y[0] = first[at[0]] + second[at[1]];
}
__constant__ int primes[4] = {2, 3, 5, 7};
KERNEL in_constant(int *y, const int *at) { y[T] = primes[at[T]]; }
KERNEL as_vector(int *x, const int *at) { *(int4 *)(x + *at) = make_int4(1, 2, 3, 4); }

// One thread reads what another writes. The test chooses both.
KERNEL hand_over(int *x, int *y, const int *who, int sync) {
    if (AT == who[0]) *x = 7; // the write
    if (sync == 1) __syncwarp();
    if (sync == 2) __syncthreads();
    if (sync == 3 && T % 32 < 16) __syncwarp(0xffff);
    if (AT == who[1]) *y = *x; // the read
}
KERNEL overwrite(int *x, int *y, const int *who, int sync) {
    y[AT] = *x;
    if (sync) __syncthreads();
    if (AT == *who) *x = 7;
}
KERNEL store(int *x, const int *values) { *x = values[AT]; }
KERNEL store_twice(int *x, const int *first, int *y) {
    if (AT == *first) *x = 1, y[0] = y[1];
    *x = 2;
}
KERNEL agree(int *y, const int *value, const int *zero) {
    __shared__ int common[2];
    common[0] = *value, y[T] = common[*zero];
}
KERNEL bytes(char *x, int *y, int right) {
    x[T] = 1;
    if (right) __syncthreads();
    if (!T) *y = *(int *)x;
}
KERNEL count(int *total, int *y, int waits_before, int waits_after) {
    if (T == 40) *total = 0;
    if (waits_before) __syncthreads();
    atomicAdd(total, 1);
    if (waits_after) __syncthreads();
    if (T == 3) *y = *total;
}
KERNEL last_block(int *parts, unsigned *done, int *y, int fence) {
    __shared__ bool is_last;
    parts[AT] = 1;
    if (fence == 1) __threadfence_block();
    if (fence == 2) __threadfence();
    __syncthreads();
    if (!T) is_last = atomicInc(done, gridDim.x) == gridDim.x - 1;
    __syncthreads();
    for (int i = 0; is_last && i < gridDim.x; i++) y[T] += parts[i * blockDim.x + blockDim.x - 1 - T];
    if (is_last && !T) *done = 0;
}
KERNEL last_to_count(int *count, int *y) {
    cuda::atomic_ref<int, cuda::thread_scope_device> shared(*count);
    if (shared.fetch_add(1, cuda::memory_order_acq_rel) == gridDim.x - 1) *y = *count;
}
KERNEL largest(int *y, int right) {
    __shared__ int best;
    if (!T) best = 0;
    __syncthreads();
    atomicMax(&best, T);
    if (right) __syncthreads();
    y[T] = best;
}
KERNEL discard(int *y, const int *slots, int reads) {
    __shared__ int kept[3];
    kept[slots[T]] = T;
    __syncthreads();
    if (T < reads) y[T] = kept[T];
}
KERNEL locked(int *lock, int *sum) {
    while (atomicCAS(lock, 0, 1)) continue;
    __threadfence(), ++*sum, __threadfence();
    atomicExch(lock, 0);
}
KERNEL from_later_block(int *flag, int *x, int *y) {
    cuda::atomic_ref<int, cuda::thread_scope_device> ready(*flag);
    if (blockIdx.x == gridDim.x - 1) *x = 7, ready.store(1, cuda::memory_order_release);
    while (!ready.load(cuda::memory_order_acquire)) continue;
    y[blockIdx.x] = *x;
}
KERNEL producer(int *y, int right) {
    __shared__ int tile[32];
    if (T < 32) tile[T] = T;
    if (T < 32) asm volatile("bar.arrive 1, 64;" ::: "memory");
    else if (T / 32 == (right ? 1 : 2)) asm volatile("bar.sync 1, 64;" ::: "memory");
    if (T / 32 == 1) y[T % 32] = tile[31 - T % 32];
}

struct larger {
    __device__ int operator()(int a, int b) const { return a > b ? a : b; }
};
KERNEL reduce_twice(int *y, int right) {
    using Reduce = cub::BlockReduce<int, 64>;
    __shared__ Reduce::TempStorage storage;
    int first = Reduce(storage).Reduce(y[T], larger()); // the first reduction
    if (right) __syncthreads();
    int second = Reduce(storage).Reduce(T + 1, larger()); // the second reduction
    if (!T) y[64] = first + second;
}

KERNEL in_branch(int *y, int n) {
    if (T < n) y[T] = 1, __syncthreads(), y[T] += y[64 + T]; // the inner barrier
    __syncthreads(); // the outer barrier
}
KERNEL leave_early(int *y, int n) {
    if (T >= n) return;
    y[T] = T, __syncthreads(), y[64 + T] = y[n - 1 - T];
}
KERNEL half_shuffle(int *y, unsigned mask) {
    if (T < 16) y[T] = __shfl_xor_sync(mask, T, 1);
    __syncthreads();
}

KERNEL endless(const volatile int *flag) { while (!*flag) continue; }
KERNEL say(const char *word, int n) { printf("%d%% of %s is %*.2f, %lld\n", n + T, word, 5, 0.5f * n, -5ll << 32); }
KERNEL insist(int n) { assert(T < n); }
KERNEL give_up(int n) { if (T == n) __trap(); }
KERNEL on_heap(int *y, int n) {
    int *own = new int[4];
    for (int i = 0; i < n; i++) own[i] = i;
    y[T] = own[y[T]], delete[] own;
}
KERNEL tensor_cores(float *y, int wanted) {
    nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> sum;
    nvcuda::wmma::fill_fragment(sum, 1);
    if (wanted) nvcuda::wmma::store_matrix_sync(y, sum, 16, nvcuda::wmma::mem_row_major);
}
