/* The lowest layer: what an address is, whether a region fits it, and the way to NVIDIA's
 * libraries. Like each layer's header, it begins with what Python may use. cffi reads that part,
 * less the preprocessor lines, so it holds plain declarations only. */
#ifndef CS_CORE_H
#define CS_CORE_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "constants.h"

/* A status is 0, a CUresult, CS_CUBLAS plus a cublasStatus_t, or CS_REFUSED. */
enum { CS_REFUSED = -1, CS_CUBLAS = 100000 };

enum { CS_SPELLING_SIZE = 48 }; /* for a C++ type, as a message shows it */

/* What the driver knows of an address. size is 0, and device -1, where it knows nothing. Memory
 * that was mapped `in_pieces` has no allocation: base and size cover the pieces looked at. */
typedef struct {
    uint64_t address, base, size;
    int kind, device, in_pieces;
} cs_pointer;

/* The bytes that a call touches: runs of `run` bytes at address + i*step[0] + j*step[1]. */
typedef struct {
    uint64_t address;
    int64_t run, count[2], step[2];
} cs_region;

enum { CS_MOST_AXES = 6 };

/* What an array said of itself when its address was taken. Its elements lie from `low` to `high`. */
typedef struct {
    uint64_t address, low, high;
    uint64_t memory_low, memory_high; /* all that its memory's object holds, or 0 if the map must say */
    int axes;                         /* -1 if its layout is not known */
    int itemsize, kind;               /* the second is a cs_element_kind */
    bool readonly;
    bool given;               /* it was passed to a wrapped function as an array */
    bool is_number;           /* it is one ctypes number */
    bool uploaded, used;      /* it came with an upload; some call has touched its memory since */
    bool any_type, any_order; /* C has written something of another type, or in another order */
    char library[21];
    int64_t shape[CS_MOST_AXES], strides[CS_MOST_AXES];
} cs_note;

/* One piece of memory that a call reads or writes. Its numbers are -1 where they do not apply. */
typedef struct {
    cs_region region;
    cs_pointer pointer;
    int64_t entry;      /* its place in the argument's table of pointers, or among a kernel's parameters */
    uint64_t block;     /* of a framework's pool, if it is known to hold all of the region; or 0 */
    uint64_t parameter; /* the pointer that a kernel was given */
    int reach;          /* 1 plus its place in the launch's footprint, or 0 */
    int attribute;      /* of the argument's descriptor that holds it; or its offset in a parameter */
    int argument, ld_argument;
    int side, type, itemsize, alignment;
    int verdict;            /* the span check's */
    unsigned may_be;        /* the arguments that it may coincide with, as bits */
    int changes;            /* what it does to the array's contents; see notes.h */
    bool writes, updates;   /* the second says that it also reads what it writes */
    bool partial;           /* only a triangle or band of the region is used */
    bool has_gaps;          /* even its runs hold elements that are not used */
    bool in_place;          /* it may share memory with the other operands */
    bool banded;            /* its last column is short */
    bool sized;             /* otherwise the region stands for its first byte alone */
    bool by_mode, labelled; /* its side follows from the pointer mode, or from a copy's label */
    bool read_already;      /* it is a host scalar, and the CPU could read it */
    bool owned, exact;      /* a Python array holds it; its own array's bounds were checked */
    bool is_moved;          /* a kernel only moves or fills it, and its type is the declared one */
    bool starts_array;      /* a kernel may use some part of the array that starts here */
    bool refused;
} cs_access;

/* pointer.c, overlap.c */
void cs_query(uint64_t address, uint64_t stream, cs_pointer *found);
int cs_check_span(const cs_region *region, int side, int alignment, uint64_t stream, cs_pointer *found);
int cs_write_protected(const cs_region *written, const cs_pointer *found);
int cs_check_overlap(const cs_region *written, const cs_region *other);
int cs_readable(uint64_t address);
int cs_mapped(uint64_t address);

/* elements.c. Whether code that computes with this type would misread the array. */
int cs_misreads(const cs_note *note, int type);
/* For an array that a call may write to an unknown extent, given the call's integers. */
int cs_may_be_workspace(const cs_note *note, const int64_t *numbers, int count);

/* loader.c: each binds a library that is already loaded, and returns NULL or what is missing. */
const char *cs_bind_driver(void);
const char *cs_bind_cublas(const char *path);
int cs_forked(void);

/* device.c */
typedef struct {
    char name[128];
    uint64_t memory;
    int major, minor, reaches_pageable;
} cs_device_facts;

int cs_start(int *version, int *devices);
int cs_started(void);
int cs_current_device(void);
int cs_describe_device(int device, cs_device_facts *facts);
const char *cs_error_name(int error);
int cs_free_memory(int device, uint64_t *bytes);

/* stream.c */
int cs_stream_capturing(int device, uint64_t stream);
int cs_stream_device(uint64_t stream);

/* names.c */
const char *cs_routine_name(int routine);
int cs_names_library(const char *name, const char *path);
int cs_names_anything(const char *name);     /* a routine, a loaded library, or a function of one */
int cs_may_order_anything(const char *name); /* of an export that is counted */
int cs_uses_cuda(uint64_t library_handle);
int cs_library_range(uint64_t inside, uint64_t *range);

/* mangled.c. The caller frees the text. It is null if the symbol is damaged or too long. */
char *cs_demangle(const char *symbol);
void free(void *memory);

/* Only C reads the rest. */
#include <stdatomic.h>

#include "cuda/cuda_functions.h"
#include "cuda/cuda_types.h"

#define CS_MAX_DEVICES 64
#define CS_SMALLEST_ADDRESS (1 << 16)
#define CS_LENGTH(array) (sizeof(array) / sizeof *(array))
#define CS_STREAM(number) ((CUstream)(uintptr_t)(number))
/* The address of a thread-local variable. Finding it is a call of the loader, which the compiler
 * would otherwise repeat at each use. */
#define CS_OF_THREAD(variable) \
    ({ \
        __typeof__(&(variable)) address_ = &(variable); \
        __asm__("" : "+r"(address_)); \
        address_; \
    })
/* For what only a mistake leads to. The way of a right call then lies in few cache lines. */
#define CS_RARE __attribute__((cold))
#define CS_HASH(number) ((uint64_t)(number) * 0x9e3779b97f4a7c15)

/* The tables that are generated from src/cublas_safe/_contracts, which says what they mean. */
typedef struct {
    int status;
    const char *const *routines;
} cs_tried;

/* Its lists end with a zero. */
typedef struct {
    int number, refusal, pending;
    const char *prefix, *create, *destroy;
    const int *misuse, *runtime_retries;
    const char *const *also, *const *queries, *const *runtime_probes;
    const cs_tried *tried;
    bool covers_inner_calls;
    bool numbered_handles, handles_made_unseen, handles_can_leak;
} cs_library;

typedef struct {
    int kind, subject, amount, pitch, width, side;
} cs_effect;

typedef struct {
    const char *name, *arguments; /* the names, with spaces between */
    const char *query;            /* the function that sizes its workspaces, or null */
    const cs_library *library;
    cs_effect effect;
    int number;     /* in the table, or -1 if it has no row */
    int makes_kind; /* of the handle that it stores in its first argument, or 0 */
    int argument_count, types[3];
    bool has_status, ends_handle, has_data, is_copy, per_thread, unaligned_scalars, moves_bits;
    bool changes_state, queues_work, stream_is_unknown, is_wait;
} cs_routine;

typedef struct {
    const char *pattern, *label;
    int kind;
} cs_caller_pattern;

typedef struct {
    const char *name;
    int type;
} cs_pointee;

extern const cs_library cs_libraries[CS_LIBRARY_COUNT];
extern const cs_routine cs_routines[CS_ROUTINE_COUNT]; /* sorted by name */
/* Each of these ends with a null. */
extern const char *const cs_described_files[], *const cs_counted_prefixes[], *const cs_exempt[];
extern const char *const cs_cuda_libraries[], *const cs_library_namespaces[];
extern const char *const cs_unwatched[], *const cs_framework_packages[];
extern const char *const cs_rowless_prefixes[], *const cs_harmless[]; /* the second is sorted */
extern const size_t cs_harmless_count;
extern const cs_pointee cs_pointees[];
extern const cs_caller_pattern cs_caller_patterns[];
const char *cs_rule_id(int rule);
bool cs_means_dead_context(int rule);
bool cs_is_sticky(int error);
int cs_itemsize(int type); /* 0 if unknown */
int cs_kind_of_element(int type);

/* elements.c */
int64_t cs_elements_in(const cs_note *note);
int64_t cs_bytes_in(const cs_note *note); /* of its elements alone */
bool cs_is_dense(const cs_note *note);

/* names.c */
int cs_routine_named(const char *name);
void cs_argument_name(const cs_routine *routine, int argument, char *name, size_t room);
/* For an export with no row. It has no library if its calls are not to be seen. */
const cs_library *cs_library_of(const char *name);
bool cs_is_counted(const char *name);
bool cs_names_routine(const char *name, const char *routine);
bool cs_matches_any(const char *const *patterns, const char *name);
const char *cs_file_name(const char *path);

/* static_runtime.c. Given the return address of the driver call that this thread is inside. Null
 * if it is not known; otherwise `caller` becomes the place that called the runtime. */
const cs_routine *cs_static_runtime_routine(uint64_t *caller);
bool cs_static_launch_gives_status(uint64_t caller); /* false if it may be <<<...>>> */
bool cs_static_launch_seeks_kernel(uint64_t caller); /* for <<<...>>>, from CUDA 13 on */
/* cudaGetLastError or cudaPeekAtLastError of the runtime there, or null. */
void *cs_last_error_function(uint64_t inside, bool only_peeks);

/* logs.c. What CUDA has logged about the call that has just failed on this thread, or else nothing. */
void cs_read_reason(char *reason, size_t room);

/* loader.c. The tables are valid once cs_have_driver() was true, and cs_bind_cublas() succeeded. */
#define CS_AS_FIELD(name, parameters) int(*name) parameters;
typedef struct {
    CS_DRIVER_FUNCTIONS(CS_AS_FIELD)
    CS_LATER_DRIVER_FUNCTIONS(CS_AS_FIELD)
} cs_driver_table;
typedef struct {
    CS_CUBLAS_FUNCTIONS(CS_AS_FIELD)
    CS_LT_FUNCTIONS(CS_AS_FIELD)
} cs_cublas_table;

extern cs_driver_table cs_cu;
extern cs_cublas_table cs_blas;
bool cs_have_driver(void);
unsigned long long cs_load_count(void);
unsigned long long cs_unload_count(void);

/* originals.c: the functions that thunks stand in for. A slot is routine * CS_COPIES + copy. */
typedef struct {
    uint64_t image; /* where the library is loaded */
    int (*work_size)(int, size_t *);
    int (*ranks)(void *, int *), (*rank)(void *, int *), (*device)(void *, int *);
    int (*pending_error)(void *, int *);
    int (*device_count)(int *);
    size_t (*version)(void);
    int (*pointer_mode)(cublasHandle_t, cublasPointerMode_t *);
    int (*math_mode)(cublasHandle_t, cublasMath_t *);
    int (*stream)(cublasHandle_t, CUstream *);
    int (*lt_operation)(void *, int, void *, size_t, size_t *);
    int (*lt_layout)(void *, int, void *, size_t, size_t *);
    void *query; /* the routine's own */
} cs_getters;

typedef struct {
    void *function, *thunk;
    cs_getters get; /* of the same loaded library */
} cs_original;

extern cs_original cs_originals[CS_ROUTINE_COUNT * CS_COPIES];

/* The same for a function with no row. */
typedef struct {
    void *function, *thunk;
    atomic_int duties;             /* see hook/unknown_routines.c */
    atomic_bool is_for_user_alone; /* only its failures matter; false until it has its duties */
    cs_routine routine;
    char name[80];
} cs_export;

enum { CS_MOST_EXPORTS = 4096 };
extern cs_export cs_exports[CS_MOST_EXPORTS];
extern atomic_int cs_export_count;
void *cs_unhooked(void *function);

/* device.c. Makes a context of `device` current until cs_leave_device(), unless one is already. */
int cs_enter_device(int device, bool *pushed);
void cs_leave_device(bool pushed);
int cs_primary_context(int device, CUcontext *context);
/* It waits for queued work for so many seconds a context, which may be 0 or INFINITY, and gives
 * CUDA_ERROR_NOT_READY if that was not enough. */
int cs_sticky_error(bool look_everywhere, double wait_seconds);

/* Set-up calls such as cuMemAlloc would break a graph capture, even another thread's, unless
 * this thread is in relaxed mode. Pass the result to cs_restore_capture_mode(). */
CUstreamCaptureMode cs_relax_capture_mode(void);
void cs_restore_capture_mode(CUstreamCaptureMode mode);

/* stream.c, for the current context. Packs `rows` runs of `width` bytes, `src_pitch` apart. */
int cs_wait_for(uint64_t stream);
int cs_record_new_event(int device, uint64_t stream, uint64_t *event);
int cs_copy_rows(uint64_t stream, uint64_t dst, uint64_t src, uint64_t width, uint64_t rows,
                 uint64_t src_pitch, bool wait);

/* pointer.c, overlap.c. The first is cs_check_span(), for a region whose allocation is known already. */
int cs_judge_span(const cs_region *region, int side, int alignment, cs_pointer *found);
int cs_check_self_overlap(const cs_region *written);
bool cs_is_still_allocated(const cs_pointer *known);
bool cs_is_stream_ordered(uint64_t address); /* it comes from one of CUDA's own pools */

typedef struct {
    uint64_t low, high;
} cs_addresses;

cs_addresses cs_own_stack(void); /* the part that is in use */
static inline bool cs_is_in(cs_addresses range, uint64_t address) {
    return address >= range.low && address < range.high;
}
static inline bool cs_on_own_stack(uint64_t address) { return cs_is_in(cs_own_stack(), address); }

/* The first byte of a region and the one after its last, relative to its address. */
static inline void cs_region_bounds(const cs_region *region, __int128 *low, __int128 *high) {
    __int128 below = 0, above = region->run;
    for (int i = 0; i < 2; i++) {
        __int128 reach = (__int128)(region->count[i] - 1) * region->step[i];
        if (reach < 0) below += reach;
        else above += reach;
    }
    *low = below, *high = above;
}

/* A small number is a size, even where the program itself happens to be loaded that low. */
static inline bool cs_is_likely_address(uint64_t word) { return word >= 1 << 24 && !(word >> 57); }

static inline uint64_t cs_hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash;
}

static inline uint64_t cs_mix(uint64_t hash, uint64_t part) { return CS_HASH((hash ^ hash >> 32) + part); }

static inline bool cs_is_float_kind(int kind) {
    return kind == CS_FLOAT || kind == CS_BFLOAT || kind == CS_COMPLEX;
}

static inline bool cs_is_of(const cs_routine *routine, int library) {
    return routine->library->number == library;
}

static inline bool cs_may_end_context(const cs_routine *routine) {
    return routine->effect.kind == CS_RESETS_CONTEXT || routine->effect.kind == CS_RELEASES_CONTEXT;
}

static inline bool cs_region_empty(const cs_region *region) {
    return region->run <= 0 || region->count[0] <= 0 || region->count[1] <= 0;
}

#endif
