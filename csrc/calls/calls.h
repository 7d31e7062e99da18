/* Our own products, copies and allocations. They call NVIDIA's functions without the thunks, but go
 * through the same passes. After CS_REFUSED, cs_last_faults() gives the reasons for Python to word. */
#ifndef CS_CALLS_H
#define CS_CALLS_H
#include "passes/passes.h"

enum {
    CS_UNORDERED = -2,     /* refused, and reported to the guard */
    CS_AFTER_REFUSAL = -3, /* a download of what a refused call may have left unwritten */
    CS_NEEDS_NO_GPU = -4
};

/* The arguments of these faults are the operands' positions, or -1 for the stream. */
typedef struct {
    int count;
    cs_fault each[CS_MAX_FAULTS];
} cs_own_faults;

/* Where an operand lies, and the stream in which its owner orders its work. Arrays of these come as
 * `const void *`, for which cffi takes the reader's bytes as they are. */
typedef struct {
    uint64_t address, stream; /* 0 for no stream */
    int device;               /* the stream's, or -1 for that of the call */
    int is_current;           /* the stream is its library's current one */
} cs_place;

/* What one of several operands must be. The region's address is the operand's. */
typedef struct {
    cs_region region;
    int side, alignment, writes, operand;
} cs_demand;

/* operands.c. The stream is the one given, or else the first operand's that is not the default
 * one. If any of them is no stream, the call is refused and the result is 0. */
uint64_t cs_choose_stream(const void *operands, int count, uint64_t given);
cs_own_faults cs_last_faults(void);       /* of this thread's last refused call */
int cs_device_of_stream(uint64_t stream); /* -1 for a default stream */
int cs_meets_demands(const void *operands, const cs_demand *demands, int count);

/* What a copy asks of dst and src. An end `is_bounded` if Python has held it to its array's size. */
typedef struct {
    int64_t bytes;
    int side[2], is_bounded[2];
} cs_copy_plan;

/* memory.c. cs_copy() packs `rows` runs of `width` bytes, whose ends Python has checked, and waits.
 * cs_memcpy_device() only checks: it gives the copy's device, CS_NEEDS_NO_GPU or CS_REFUSED. */
int cs_allocate(int device, uint64_t bytes, uint64_t *address);
int cs_free(int device, uint64_t address);
int cs_copy(int device, uint64_t stream, const cs_place *dst_and_src, uint64_t width, uint64_t rows,
            uint64_t src_pitch);
int cs_memcpy_device(const cs_copy_plan *plan, const void *dst_and_src, uint64_t stream);
int cs_memcpy(const cs_copy_plan *plan, const void *dst_and_src, uint64_t stream);

/* streams.c */
int64_t cs_stream_mark(int device, uint64_t stream); /* gives an event, or a status negated */
int cs_stream_follow(int device, uint64_t stream, int leader_device, uint64_t leader);
int cs_stream_wait(int device, uint64_t stream);
int cs_event_retire(uint64_t event);

/* gemm.c. A product in cuBLAS's column-major terms; index 0, 1, 2 is A, B, C. */
typedef struct {
    int type, itemsize, op[2];
    int64_t m, n, k, batch, ld[3], stride[3];
    int64_t matrices[3]; /* 1 for an operand that the whole batch shares */
} cs_product;
typedef struct cs_plan cs_plan;

/* Operands are a, b and out. In a `swapped` plan, b is cuBLAS's A. A stream of 0 is chosen. */
cs_plan *cs_plan_new(const cs_product *product, int swapped);
void cs_plan_free(cs_plan *plan);
/* Only checks so many of the operands. Gives the device on which they would run, or CS_REFUSED. */
int cs_gemm_device(const cs_plan *plan, const void *operands, int count, uint64_t stream);
int cs_gemm(cs_plan *plan, const void *operands, double alpha, double beta, uint64_t stream);
int cs_gemm_complex(cs_plan *plan, const void *operands, double alpha_re, double alpha_im, double beta_re,
                    double beta_im, uint64_t stream);

/* Only C reads the rest. */
enum { CS_LEGACY_HANDLE = 1, CS_PER_THREAD_HANDLE = 2, CS_MOST_OPERANDS = 3 };

/* operands.c. Work that is queued between cs_follow_owners() and cs_lead_owners() runs after the
 * owners' earlier work and before their later work. The host never waits. */
typedef struct {
    int count;
    cs_place others[CS_MOST_OPERANDS];
} cs_followed;

int cs_follow_owners(int device, uint64_t stream, const cs_place *operands, int count, cs_followed *followed);
int cs_lead_owners(int device, uint64_t stream, const cs_followed *followed);
CS_RARE void cs_refuse_overlap(cs_call *call, cs_access *written);
CS_RARE int cs_return_faults(const cs_call *call); /* gives CS_REFUSED */

/* An own call counts as the routine that does its work. It has too few accesses to need dropping. */
static inline void cs_start_own_call(cs_call *call, int routine, const int64_t *values, uint64_t stream) {
    cs_start_call(call, &cs_routines[routine], values);
    call->own = true;
    call->stream = stream;
    if (cs_watching()) cs_find_scope(0, &call->scope);
}

/* False if `strict` forbids the way in which it uses its stream. */
static inline bool cs_accept_own_call(cs_call *call, bool counted) {
    call->undecided = false; /* Python has seen to the rest */
    if (call->scope.id && counted) cs_count_call(call);
    if (!call->scope.id) cs_miss_work();
    else if (!cs_order_call(call)) return false;
    cs_before(call);
    return true;
}

static inline int cs_cublas_status(cublasStatus_t status) { return status ? CS_CUBLAS + status : 0; }

#endif
