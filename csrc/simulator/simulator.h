/* The simulator's internals. One lock guards all state: an exported function that touches any
 * starts with SIM_LOCK or SIM_ENTER, and the sim_ functions expect the lock to be held. */
#ifndef SIM_SIMULATOR_H
#define SIM_SIMULATOR_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "api.h"
#include "core/arithmetic.h"
#include "ptx/ptx.h"

#define SIM_DEVICE_COUNT 2
#define SIM_DEVICE_BYTES ((size_t)32 << 30)
#define SIM_GRANULARITY ((size_t)2 << 20)
#define SIM_PROCESSORS 16
#define SIM_CUDA_VERSION 13000
#define SIM_CUBLAS_VERSION 130100

#define SIM_COUNT(array) (sizeof(array) / sizeof *(array))
#define SIM_TRY(call) \
    do { \
        int failure_ = (call); \
        if (failure_) return failure_; \
    } while (0)
#define SIM_REQUIRE(condition, status) SIM_TRY((condition) ? 0 : (status))
#define SIM_ARGUMENT(condition) SIM_REQUIRE(condition, CUDA_ERROR_INVALID_VALUE)
#define SIM_BLAS_ARGUMENT(condition) SIM_REQUIRE(condition, CUBLAS_STATUS_INVALID_VALUE)

/* state.c: the lock, initialisation, handles and the trace. */

/* Holds the lock, which is re-entrant, to the end of the enclosing block. */
#define SIM_LOCK int lock_ __attribute__((cleanup(sim_unlock), unused)) = sim_lock()
#define SIM_ENTER \
    SIM_LOCK; \
    SIM_REQUIRE(sim_initialized(), CUDA_ERROR_NOT_INITIALIZED)

enum sim_handle_kind {
    SIM_XT,
    SIM_COMMUNICATOR,
    SIM_CONTEXT,
    SIM_LT_TRANSFORM,
    SIM_STREAM,
    SIM_EVENT,
    SIM_POOL,
    SIM_GRAPH,
    SIM_GRAPH_EXEC,
    SIM_NODE,
    SIM_BLAS,
    SIM_LT,
    SIM_LT_OPERATION,
    SIM_LT_LAYOUT,
    SIM_LT_PREFERENCE,
    SIM_KERNEL,
    SIM_MODULE,
    SIM_LIBRARY,
    SIM_LIBRARY_KERNEL,
    SIM_PHYSICAL,
    SIM_GENERATOR,
    SIM_ARRAY,
    SIM_SOLVER,
    SIM_SOLVER_OPTIONS,
    SIM_HANDLE_KINDS
};

int sim_lock(void);
void sim_unlock(int *unused);
bool sim_initialized(void);
void *sim_handle_new(enum sim_handle_kind kind, size_t bytes); /* zeroed, or null */
bool sim_handle_live(enum sim_handle_kind kind, const void *handle);
bool sim_handle_delete(enum sim_handle_kind kind, void *handle); /* false if it was not live */
void sim_trace(const char *operation, uintptr_t number);
void sim_trace_stream(const char *operation, CUstream stream);

/* unsupported.c. The first returns `status`, and its `reason` may be null. The checks have locks of
 * their own, so they are told only when the simulator's is let go. */
int sim_unsupported(const char *what, const char *reason, int status);
void sim_report_unsupported(void);
void sim_report_mishaps(void); /* running.c */
extern const cs_listener *_Atomic sim_listener;
enum { SIM_REASON_SIZE = 160 };
int sim_log(const char *reason, int status); /* for cuLogsDumpToMemory; returns `status` */
#define SIM_SUPPORTS(condition, reason, status) \
    SIM_REQUIRE(condition, sim_unsupported(__func__, reason, status))

/* address_space.c */
void *sim_map(uintptr_t address, size_t bytes, int protection); /* anywhere, for address zero */
uintptr_t sim_reserve(size_t *bytes);                           /* or zero; under a limit it lowers `bytes` */
void sim_blame_limit(size_t bytes); /* for an allocation that failed, if there is a limit */

/* device.c and context.c. A context that was destroyed keeps its memory, so that its streams and
 * events can tell. */

enum { SIM_LIMITS = 3 };

struct CUctx_st {
    int device;
    unsigned retained, flags;
    unsigned resets; /* what was made before the last one is gone */
    size_t limits[SIM_LIMITS];
    CUresult fault; /* sticky */
    bool reaches[SIM_DEVICE_COUNT];
    uint64_t busy_until; /* in microseconds; a kernel that sleeps holds up the whole context */
};

extern bool sim_pageable_access;
extern size_t sim_bytes_used[SIM_DEVICE_COUNT];
extern const int sim_block_limits[3], sim_grid_limits[3];
CUcontext sim_primary_context(CUdevice device); /* null for a bad ordinal */
CUcontext sim_current_context(void);            /* may be null */
CUresult sim_usable_context(CUcontext context); /* why it takes no work, if it does not */

/* proc_address.c: what dlsym finds in the simulator under this name, or null. */
void *sim_exported(const char *name);

/* runtime.c: gives the thread a context if it has none, as cudart and cuBLAS do. */
CUresult sim_bind_context(void);
int sim_runtime_device(void);
cudaError_t sim_runtime_status(cudaError_t status); /* keeps a failure for cudaGetLastError */

/* allocation.c */

enum sim_memory { SIM_DEVICE, SIM_MANAGED, SIM_PINNED, SIM_REGISTERED };

enum sim_use {
    SIM_READ = CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ,
    SIM_WRITE = CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE
};

struct sim_allocation {
    uintptr_t address;
    size_t bytes;
    char *data; /* where the contents really are */
    enum sim_memory kind;
    CUcontext context;
    CUmemoryPool pool;            /* null unless it is stream-ordered */
    int access[SIM_DEVICE_COUNT]; /* what each device may do with a mapping */
    bool mapped;                  /* one mapping in a reservation */
    bool captured;                /* allocated during a capture */
    bool hidden;                  /* captured, and its graph has not yet run or has freed it */
    struct array *in_launch;      /* what the running kernel knows of it */
    LIST_ENTRY(sim_allocation) link;
};

extern size_t sim_allocation_count;
struct sim_allocation *sim_insert(struct sim_allocation fields);
struct sim_allocation *sim_allocate(CUcontext context, enum sim_memory kind, size_t bytes);
void sim_release(struct sim_allocation *allocation);
void sim_release_all(CUcontext context);
struct sim_allocation *sim_find(uintptr_t address, size_t bytes); /* any that overlaps */
bool sim_is_readable(uintptr_t address);                          /* by the CPU */
bool sim_is_host(const struct sim_allocation *allocation);
bool sim_belongs_to_context(const struct sim_allocation *allocation);
int sim_access(CUcontext context, const struct sim_allocation *allocation); /* a sim_use, or 0 */
/* Where the bytes of a span are, or null if a copy, or a kernel, cannot touch all of it. */
char *sim_copy_span(uintptr_t address, size_t bytes, CUmemorytype side, enum sim_use use);
char *sim_kernel_span(CUcontext context, uintptr_t address, size_t bytes, enum sim_use use);

/* arithmetic.c. Half and bfloat16 differ only in where the exponent ends and the fraction starts. */
enum { SIM_HALF_FRACTION = 10, SIM_BFLOAT_FRACTION = 7 };
double sim_widen(uint16_t bits, int fraction_bits);
uint16_t sim_narrow(double value, int fraction_bits); /* in the current mode of rounding */

/* runtime_kernels.c: where the variable lies that this symbol of the host stands for. Hold no lock. */
CUresult sim_find_symbol(CUdeviceptr *address, size_t *bytes, const void *symbol);

/* virtual_memory.c */

struct sim_reservation {
    uintptr_t address;
    size_t bytes;
    LIST_ENTRY(sim_reservation) link;
};

struct sim_reservation *sim_find_reservation(uintptr_t address, size_t bytes); /* any overlap */

/* stream.c and capture.c. */

struct CUstream_st {
    CUcontext context;
    unsigned resets; /* its context's, when it was made */
    bool non_blocking, began_capture;
    uint64_t capture; /* an id, which stops naming anything when the capture ends */
};

struct sim_work {
    const char *name;                         /* in the trace; null to stay out of it */
    CUresult (*run)(CUcontext, const void *); /* see sim_do_work() */
    void (*discard)(const void *);            /* optional: the graph that held the work is gone */
    size_t argument_bytes;
};

/* Resolves the default streams, and fails if the stream cannot be used now. */
CUresult sim_open_stream(CUstream handle, CUstream *stream);
CUresult sim_find_stream(CUstream handle, CUstream *stream); /* only resolves */
uint64_t sim_now(void);                                      /* in microseconds */
void sim_keep_busy(CUcontext context, uint64_t microseconds);
void sim_wait_until_idle(CUcontext context); /* lets go of the lock, which must be held once */
bool sim_is_legacy(CUstream handle);
/* A failure poisons the context, apart from "not supported" and "not permitted", which are returned. */
CUresult sim_do_work(CUcontext context, const struct sim_work *work, const void *arguments);
CUresult sim_submit(CUstream handle, const struct sim_work *work, const void *arguments);
bool sim_capturing(uint64_t capture);
CUresult sim_capture_work(CUstream stream, const struct sim_work *work, const void *arguments);
CUresult sim_add_node(CUgraph graph, const struct sim_work *work, const void *arguments, void **node);
/* In the executable graph, or else in the one that it was added to. */
CUresult sim_change_node(CUgraphExec executable, void *node, const struct sim_work *work,
                         const void *arguments);
CUresult sim_spoil_capture(uint64_t capture, CUresult error); /* returns the error */
CUresult sim_join_capture(CUstream stream, uint64_t capture);
CUresult sim_check_legacy_use(CUcontext context);
CUresult sim_check_unsafe_call(void); /* for calls that a capture in progress forbids */
CUresult sim_check_context_wait(CUcontext context);

/* copy.c. A side is CU_MEMORYTYPE_HOST, _DEVICE or, for either, _UNIFIED. */

struct sim_copy_end {
    uintptr_t address;
    CUmemorytype side;
    size_t pitch;
};

char *sim_locate_rows(struct sim_copy_end end, size_t width, size_t height, enum sim_use use);
CUresult sim_copy_rows(struct sim_copy_end dst, struct sim_copy_end src, size_t width, size_t height,
                       CUstream stream);
CUresult sim_copy(uintptr_t dst, CUmemorytype dst_side, uintptr_t src, CUmemorytype src_side, size_t bytes,
                  CUstream stream);

/* cuda_array.c and described_copies.c. Widths, and each x, are in bytes. */

struct CUarray_st {
    size_t item_bytes;
    cudaExtent extent;
    char elements[];
};

struct sim_box_end {
    CUmemorytype type; /* a side, or CU_MEMORYTYPE_ARRAY */
    uintptr_t address;
    CUarray array;
    size_t pitch, height; /* zero leaves no gaps */
    cudaPos corner;
};

/* What a copy counts in: the elements of its arrays, or bytes if both are null. */
CUresult sim_element_bytes(CUarray dst, CUarray src, size_t *bytes);
CUresult sim_copy_box(struct sim_box_end dst, struct sim_box_end src, cudaExtent box, CUstream stream);

#endif
