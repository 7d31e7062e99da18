/* What is tracked once, for every pass to read: scopes, callers, handles, kernels and captures.
 * The map of arrays has a header of its own. */
#ifndef CS_STATE_H
#define CS_STATE_H
#include "report/report.h"

enum { CS_DEEP = 1, CS_WARN_ONLY = 2, CS_ALLOW_PAGEABLE = 4, CS_POISON = 8, CS_STRICT = 16 };
enum { CS_RAISES = 32 }; /* a ctypes call raises what was refused inside it; this is not inherited */

typedef struct {
    int rule;
    char name[128]; /* a routine or a library; empty for everywhere */
} cs_ignore;

/* An error that a baseline lists, in words that can be compared without Python. An empty text
 * matches anything. `files` holds names between slashes, the innermost first. */
typedef struct {
    int rule, from_anywhere; /* the second says that only the innermost file matters */
    const char *routine, *argument, *kernel, *library, *function, *files;
} cs_known_fault;

/* The settings of a guard or a wrapped library. A scope takes a copy. */
typedef struct {
    unsigned flags, stated; /* a flag that is not stated follows the enclosing guard */
    double timeout;         /* for a kernel, in seconds; 0 follows the enclosing guard */
    int ignore_count;
    cs_ignore *ignores;
    int has_baseline, accepts_all, known_count; /* a baseline is not inherited */
    const cs_known_fault *known;
    uint64_t low, high; /* the wrapped library's addresses */
    cs_tally *tally;    /* for the wrapped library's own counts */
} cs_policy;

typedef struct {
    uint64_t serial;
    int created_by, mode; /* the routine's number, and the pointer mode */
    cs_site created, changed;
} cs_handle_facts;

enum cs_scope_kind { CS_WRAPPED_CALL, CS_GUARD, CS_PAUSABLE_GUARD, CS_WHOLE_PROCESS };

/* scopes.c. A scope's number comes first, so that whoever opens it can always close it. */
uint64_t cs_new_scope_id(void);
int cs_scope_enter(uint64_t id, uint64_t enclosing, const cs_policy *policy, int kind);
int cs_scope_leave(uint64_t id); /* nonzero if it left records or made handles */
void cs_scope_pause(uint64_t id, int paused);
void cs_leave_inner_scopes(void);
uint64_t cs_current_guard(void);
uint64_t cs_steady_guard(int or_other_threads); /* none that may be suspended on this thread */
unsigned cs_current_flags(void);
unsigned cs_flags_of(uint64_t id);
int cs_device_side(void);
int cs_severity_under(const cs_policy *policy, uint64_t enclosing, int rule, int certainty,
                      const char *routine, const char *library);

/* handles.c: the next live handle after `serial`, of the kinds that can leak, in the order of creation. */
int cs_next_handle(uint64_t serial, cs_handle_facts *facts);
uint64_t cs_last_handle_serial(void);
/* Takes one of the handles that were alive at the mark, and now have another pointer mode. */
void cs_mark_modes(void);
int cs_take_changed_mode(cs_handle_facts *facts);

typedef struct {
    uint64_t address, size, generation;
    int routine;
    cs_site site;
} cs_block;

/* new_blocks.c. The first says whether to list the device memory that the user's code allocates.
 * The second takes one that is still alive off that list. */
void cs_list_new_blocks(int wanted);
int cs_take_new_block(cs_block *found);

/* suspects.c. After this finding, the call went on. */
void cs_suspect_finding(int rule, const cs_site *site);

/* Only C reads the rest. */

/* policy.c */
bool cs_inherit(const cs_policy *own, const cs_policy *enclosing, cs_policy *merged);
int cs_severity(const cs_policy *policy, int rule, int certainty, const char *routine, const char *library);

/* A call from Python into a foreign library, for as long as it lasts. It lies on the stack of the
 * thread that made it. */
#define CS_NO_GUARD UINT64_MAX
typedef struct cs_foreign_call {
    struct cs_foreign_call *outer;
    uint64_t id, function;
    uint64_t place;            /* a hash of the Python lines that led here */
    uint64_t guard;            /* Python's word on whose call it is; 0 leaves that to the thread's scopes */
    const uint64_t *addresses; /* the one that each argument holds, or 0 */
    int address_count;
    uint64_t stale_address; /* one of them that was taken from an array that has gone, or 0 */
    /* The 64-bit parameters that get only 32 bits on the stack, and those declared so, as bits. */
    unsigned narrow, declared_narrow;
    const cs_note *parameters; /* of a kernel that is launched with objects; a number has no address */
    int parameter_count;
    bool is_wrapped, refused, has_records;
    bool has_refusal, failed_for_earlier; /* a call inside it was refused; a wait failed for an earlier one */
    int failure;                          /* 1 plus the number of its last grave failed call, or 0 */
} cs_foreign_call;

extern _Thread_local cs_foreign_call *cs_innermost_foreign_call;

/* The scope of a call, as it was when the call began. A worker's may close meanwhile. */
typedef struct {
    uint64_t id;
    unsigned flags;
    double timeout;
    bool wrapped;
} cs_scope_facts;

/* scopes.c. The generation moves on whenever a scope or a handle comes or goes. Until then, a
 * thread may go by what it last found out under a lock. */
extern atomic_int cs_open_scopes;
extern atomic_ulong cs_generation;

static inline bool cs_watching(void) { return atomic_load_explicit(&cs_open_scopes, memory_order_relaxed); }

bool cs_find_scope_in(const cs_foreign_call *innermost, uint64_t caller, cs_scope_facts *found);
static inline bool cs_find_scope(uint64_t caller, cs_scope_facts *found) {
    return cs_find_scope_in(cs_innermost_foreign_call, caller, found);
}

void cs_note_new_handle(uint64_t id);

void cs_switch_greenlet(uint64_t key); /* 0 for the thread's own stack */

/* A scope's refusals that nobody has been told of. Times are drawn from the scopes' numbers. */
typedef struct {
    uint64_t first_at; /* 0 if there are none */
    bool fails_next_wait;
} cs_unreported;

/* These need CS_SCOPE_LOCK. The first moves a call whose scope has closed to the next one, and
 * gives null if none is left. */
const cs_policy *cs_keep_scope(uint64_t *id, uint64_t caller);
const cs_policy *cs_policy_of(uint64_t id);
bool cs_scope_is_inherited(uint64_t id);
cs_unreported *cs_unreported_in(uint64_t id, uint64_t *parent); /* null if it has closed */

/* callers.c. It alone decides whose a call is. */
typedef struct {
    uint64_t address; /* the return address, or the entry of the function that jumped here */
    const char *path;
    int kind, number; /* as in _contracts/callers.py; its place in the tally */
} cs_caller;

/* Whose Python code is running, while a bridge has given up the GIL for a call of this thread's. At
 * other times the function says so, if the thread holds the GIL. */
enum { CS_NOT_ASKED, CS_USER_RUNS, CS_FRAMEWORK_RUNS };
extern _Thread_local int cs_running_python;
extern int (*cs_ask_who_runs)(void);

/* `entered_from` is the return address of the shared runtime's function that this call is inside, or 0. */
void cs_identify_caller(uint64_t return_address, uint64_t entered_from, const cs_foreign_call *foreign_call,
                        cs_caller *caller);
int cs_kind_of_code(uint64_t address);
int cs_kind_of_library(const char *path);
int cs_own_caller_number(void);
void cs_forget_callers(void);

/* False for the code of NVIDIA or a framework, and that answer is kept where it takes no call to find. */
bool cs_may_be_users(uint64_t return_address);
enum { CS_NOT_USERS_BITS = 8 };
extern _Atomic uint64_t cs_not_users[1 << CS_NOT_USERS_BITS];

static inline _Atomic uint64_t *cs_place_among_not_users(uint64_t return_address) {
    return &cs_not_users[CS_HASH(return_address) >> (64 - CS_NOT_USERS_BITS)];
}

static inline bool cs_is_known_as_not_users(uint64_t return_address) {
    return atomic_load_explicit(cs_place_among_not_users(return_address), memory_order_relaxed) ==
           return_address;
}

/* kinds.c. What each live handle is, by the numbers of _contracts/parameters.py; 0 if it is not known. */
void cs_note_kind(uint64_t handle, int kind);
int cs_kind_of_handle(uint64_t handle);
void cs_forget_kinds(void);

/* handles.c */
typedef struct {
    uint64_t address, stream;
    const cs_library *library;
    CUcontext context;
    int device, side, variant;
    int rank, ranks; /* of a communicator */
    bool known, destroyed;
} cs_handle;

void cs_find_handle(const cs_library *library, uint64_t address, cs_handle *found);
void cs_handle_created(const cs_handle *handle, int routine, uint64_t caller, bool with_stack);
void cs_handle_destroyed(const cs_library *library, uint64_t address, uint64_t last_serial, uint64_t caller,
                         bool with_stack);
void cs_handle_mode_set(const cs_library *library, uint64_t address, int mode, uint64_t caller,
                        bool with_stack);
void cs_handle_stream_set(const cs_library *library, uint64_t address, uint64_t stream);
void cs_handle_history(const cs_library *library, uint64_t address, cs_site *site);
void cs_forget_destroyed_handle(const cs_library *library, uint64_t address);

/* The input or the output of a transform, in cuFFT's terms. */
typedef struct {
    int type;
    int64_t embed[3], stride, distance;
} cs_fft_end;

/* Sizes stand at the end of their arrays, after ones. It is all zero until the plan is made. */
typedef struct {
    int64_t n[3], batch;
    cs_fft_end ends[2];
    uint64_t work_size, work_area; /* the second only if the program gave one */
    uint64_t work_generation;      /* of the array that the work area lay in then */
    CUcontext context;
    int work_allocator, device;
    unsigned callbacks; /* by their types, as bits */
    bool has_shape, is_advanced, on_several_gpus;
} cs_fft_plan;

bool cs_find_plan(const cs_library *library, uint64_t address, cs_fft_plan *found);
void cs_keep_plan(const cs_library *library, uint64_t address, const cs_fft_plan *plan);

/* new_blocks.c. The stack is never freed, and may be null. */
extern atomic_bool cs_lists_new_blocks;
void cs_note_block(uint64_t address, uint64_t generation, int routine, uint64_t caller, const char *stack);

/* kernel_operands.c. The words of a framework's kernel's parameters that may lead to its arrays. */
enum { CS_INPUT, CS_FLAT_INPUT, CS_OUTPUT, CS_EITHER }; /* a flat one has one dimension */
enum { CS_MOST_KERNEL_OPERANDS = 12 };
typedef struct {
    uint16_t within;
    uint8_t parameter, role;
} cs_operand;

typedef struct {
    int count;
    bool counted, dense; /* the first parameter counts the elements; those have no gaps */
    bool sized_arrays;   /* each address has its count after it, and the last is the output's */
    cs_operand each[CS_MOST_KERNEL_OPERANDS];
} cs_operands;

void cs_list_operands(const char *name, const size_t *sizes, int count, cs_operands *all);

/* kernels.c. What the driver says of a kernel. It is never changed or freed. */
enum { CS_MAX_WORDS = 24 };
typedef struct {
    CUfunction handle;
    bool is_library_kernel, named, is_invalid;
    int compiler; /* 1 plus the caller's number of the framework that compiled the user's source, or 0 */
    uint8_t word_count;
    struct {
        uint8_t parameter, within;
        uint16_t offset;
    } words[CS_MAX_WORDS]; /* where its parameters could hold a pointer */
    cs_operands operands;
    char name[sizeof((cs_launch *)0)->name];
} cs_kernel;

/* It goes up at an unload, after which a handle may be another kernel's, or have other parameters. */
extern atomic_uint cs_kernel_era;

/* A module that a framework has compiled from the user's source, or else that is no such module. */
extern atomic_bool cs_has_compiled_modules;
void cs_note_compiler(uint64_t module, int compiler);
int cs_compiler_of(uint64_t module);
uint64_t cs_module_of(const cs_kernel *kernel); /* or its library; 0 if the driver does not say */

const cs_kernel *cs_kernel_of(CUfunction handle);          /* null only if memory has run out */
const char *cs_whole_kernel_name(const cs_kernel *kernel); /* or null */
bool cs_ask_parameter(const cs_kernel *kernel, size_t index, size_t *offset, size_t *size);
void cs_ask_limits(const cs_kernel *kernel, const cs_launch_shape *shape, cs_limits *limits);

/* suspects.c. `kernel` is null for a graph; `words` are the values of the kernel's. */
void cs_suspect_launch(const cs_launch_shape *shape, const cs_kernel *kernel, const uint64_t *words);
void cs_suspect_routine(const cs_routine *routine);
int cs_last_suspected(cs_site *site); /* its rule, or 0 */
void cs_drop_own_suspect(void);
void cs_clear_suspects(void);
bool cs_has_suspects(void);
void cs_list_suspects(cs_launches *into, bool own_only);

/* shapes.c */
void cs_note_shape(const cs_shape *shape);
bool cs_find_shape(uint64_t address, cs_shape *found);
void cs_forget_shape(uint64_t address);
void cs_forget_shapes(void);

/* captures.c, clocks.c: see order.h for the rest. Work that goes by unread may order anything. */
bool cs_any_capture(void);
extern atomic_bool cs_work_was_missed;

/* notes.c. Writes that go by unseen may have replaced whatever was uploaded. */
extern atomic_bool cs_writes_were_missed;

static inline void cs_miss_writes(void) {
    if (!atomic_load_explicit(&cs_writes_were_missed, memory_order_relaxed)) cs_writes_were_missed = true;
}

static inline void cs_miss_work(void) {
    if (!atomic_load_explicit(&cs_work_was_missed, memory_order_relaxed)) cs_work_was_missed = true;
    cs_miss_writes();
}

#endif
