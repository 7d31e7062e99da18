/* What the random kernels are written in. For nvcc an access is real; on the host it is recorded. */
typedef unsigned long ulong;
typedef unsigned short ushort;
#define PARAMETERS const int *in, int *out, char *bytes, int n, int m, int k, long wide
#define BEGIN() \
    int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y, *cursor = out

#ifdef __CUDACC__
#define KERNEL extern "C" __global__ void
#define HELPER __device__ __noinline__ void
#define INLINE static __device__ __forceinline__
#define ROLLED _Pragma("unroll 1")
#define EXACT(type, a, sign, b) ((a)sign(b))
#define NEAR(index) ((long)(index))
#define TICK()
#define READ(at) kept(*(at))
#define READ_PAIR(at) kept_pair(*(const int2 *)(at))
#define WRITE(at) (*(at) = n)
#define WRITE_FOUR(at) (*(int4 *)(at) = make_int4(n, m, k, n))
#define UPDATE(at) atomicAdd(at, 1)
extern __shared__ int dynamic[];

/* So that the compiler cannot drop the load. */
INLINE int kept(int x) {
    asm volatile("" ::"r"(x));
    return x;
}
INLINE void kept_pair(int2 x) { kept(x.x), kept(x.y); }

#else
#define KERNEL static void
#define HELPER __attribute__((unused)) static void
#define INLINE static inline
#define ROLLED
#define EXACT(type, a, sign, b) ((type)fitting((__int128)(a)sign(b), 8 * sizeof(type)))
#define NEAR(index) fitting((long)(index), 44)
#define TICK() tick()
#define READ(at) record(at, 4, READS)
#define READ_PAIR(at) record(at, 8, READS)
#define WRITE(at) record(at, sizeof *(at), WRITES)
#define WRITE_FOUR(at) record(at, 16, WRITES)
#define UPDATE(at) record(at, 4, UPDATES)
enum { READS, WRITES, UPDATES };
typedef void kernel(PARAMETERS);
extern kernel *const kernels[];
extern struct triple {
    unsigned x, y, z;
} threadIdx, blockIdx, blockDim, gridDim;
extern int *dynamic;
long fitting(__int128 value, int bits);
void tick(void);
int record(const void *at, int bytes, int manner);
#endif

#define EXTREMES(type) \
    INLINE type least_##type(type a, type b) { return a < b ? a : b; } \
    INLINE type most_##type(type a, type b) { return a > b ? a : b; }
EXTREMES(int)
EXTREMES(unsigned)
EXTREMES(long)
EXTREMES(ulong)
