/* A call becomes a list of accesses. Each pass validates those, and then records what the call
 * did. A contract, a launch and our own calls all come this way. */
#ifndef CS_PASSES_H
#define CS_PASSES_H
#include "state/notes.h"

/* lifetimes.c: the bytes from there to the end of a live array of NumPy's or a pool's, or -1. */
int64_t cs_room_in_array(const cs_pointer *pointer);

/* unhandled.c. Reports the failures and escapes of this scope that nothing has come to excuse: those of
 * this thread, or of all. */
void cs_settle_scope(uint64_t scope, int of_all_threads);

/* modules.c. Until this is called with null, the modules that this thread loads are compiled from the user's
 * source. `code` is their PTX or a binary that has it, or is null. It must stay alive. */
void cs_load_for_user(const char *compiler, const char *code);

/* launches.c, dead_context.c, watchdog.c */
int cs_last_launch_was_rejected(void);
int cs_look_for_fault(uint64_t scope, int wait);
int cs_await_last_kernels(uint64_t scope, double seconds); /* false if they are still running */
void cs_abandon_on_timeout(int descriptor);                /* write the record there, and end the process */
void cs_stop_watchdog(void);

/* refusals.c. All that this scope has refused has now been reported. */
void cs_mark_reported(uint64_t scope);

/* starts.c. Whose code last needed CUDA before it had started. */
typedef struct {
    int is_static; /* it has a static runtime */
    char library[256];
} cs_need;
int cs_take_need(cs_need *need); /* false if none has since the last time */

/* graph_memory.c */
void cs_keep_memory_for_graphs(void);

/* Only C reads the rest. */

#include "ptx/footprint.h"

typedef struct {
    uint64_t shape, strides;     /* hashes; the first is 0 if they are not known */
    bool is_stale, is_row_major; /* the first: C may have filled the array in another order */
} cs_axes_order;

/* The arguments of any of the launch functions. */
typedef struct {
    CUfunction function; /* null for a graph */
    void **parameters, **extra;
    const void **values; /* where each parameter lies, while they are being judged */
    cs_addresses stack;
    cs_launch_shape shape;
    uint64_t graph;
    int reading;             /* of a foreign launch */
    cs_footprint *footprint; /* if its PTX was read */
    cs_axes_order *orders;   /* of each pointer in that, while they are being judged */
    bool may_order;          /* it may wait for other work, or tell it to go on */
} cs_request;

typedef struct cs_call {
    const cs_routine *routine;
    const cs_getters *get;
    const int64_t *values;
    cs_foreign_call *foreign_call; /* this thread's innermost, which is slow to find */
    struct cs_call *outer;         /* the checked call that this one is inside */
    struct cs_call **innermost;    /* this thread's cs_innermost_call, which is slow to find */
    cs_scope_facts scope;          /* its id is 0 if nothing is guarded */
    cs_caller caller;              /* only its address, until cs_caller_of() was asked */
    uint64_t return_address;
    uint64_t key;                 /* of all that its verdict rests on, or 0 */
    const cs_routine *written_as; /* the static runtime's routine that made this call, once asked */
    cs_handle handle;
    uint64_t stream, last_handle_serial, queued_at;
    cs_request *request;
    cs_request *attempt;          /* the launch or graph node that the call describes */
    const cs_failed_call *failed; /* for the record, if the call has failed */
    const cs_kernel *kernel;      /* these two of a foreign launch */
    const struct cs_signature *signature;
    CUevent started;             /* marks the start of a launch that is being timed */
    const cs_launches *launches; /* for the record, if a fault is about launches */
    const cs_mishap *mishap;     /* the same, if the simulator has seen it */
    const cs_conflict *conflict; /* these two for the record, if a fault is about order */
    const cs_site *first_of_conflict;
    const cs_site *site;   /* for the record, if this is not the thread that called */
    const cs_trace *trace; /* of that site, or null */
    cs_access *accesses;   /* in `few`, unless there are more */
    int lane;              /* 0 unless its work was queued; then that and the time say where */
    int access_count, access_room, validated, fault_count;
    unsigned zero, unreadable; /* scalars by argument: known to be 0, or out of the CPU's reach */
    bool own;                  /* it is ours, so Python has held its operands to their arrays */
    bool made;                 /* it is, or will be, made whatever its faults */
    bool had_fault;            /* one was reported, or ignored */
    bool is_refused;           /* for a fault that has been reported already */
    bool covers_inner_calls;   /* as its library does */
    bool is_repeat;            /* of a clean call, whose accesses it has been given */
    bool failure_is_noted;     /* by the driver's call that it made */
    bool frees_at_once;        /* it is a cudaFree of stream-ordered memory, which waits for nothing */
    bool must_fail;            /* it is a wait that follows a refusal */
    bool is_skipped;           /* it is skipped, and yet succeeds */
    bool is_relaxed;           /* its thread's capture mode was this one before: */
    CUstreamCaptureMode capture_mode;
    bool gives_result; /* in host pointer mode, so it waits for its stream */
    bool has_stream, stream_is_unknown, device_mode, capturing, launched, context_is_dead;
    bool decided, undecided; /* something of it was checked; something could not be */
    /* The rest is large, and is not cleared. */
    cs_request own_request;
    cs_access few[12];
    cs_fault faults[CS_MAX_FAULTS];
} cs_call;

/* passes.c */
void cs_validate(cs_call *call); /* the accesses that were added since the last time */
void cs_before(cs_call *call);   /* a call that was not refused, guarded or not */
void cs_after(cs_call *call, int status);

/* call.c */
extern _Thread_local cs_call *cs_innermost_call; /* the checked call that this thread is inside */
extern _Thread_local cs_call *cs_runtime_call;   /* the user's call of the shared runtime, if it has no row */
void cs_start_call(cs_call *call, const cs_routine *routine, const int64_t *values);
void cs_drop_call(cs_call *call);
void cs_find_caller(cs_call *call);
static inline const cs_caller *cs_caller_of(cs_call *call) {
    if (!call->caller.path) cs_find_caller(call);
    return &call->caller;
}
/* Whether it is the user's. A launch of a kernel that a framework compiled for the user is too. */
static inline bool cs_is_foreign(cs_call *call) { return cs_caller_of(call)->kind <= CS_BRIDGE; }
/* That of its handle, or else the current one; -1 if there is none. */
static inline int cs_device_of(cs_call *call) {
    return call->handle.device < 0 ? call->handle.device = cs_current_device() : call->handle.device;
}
void cs_follow_kernels_origin(cs_call *call, CUfunction function);
enum { CS_BUFFER_POINTER = 1, CS_BUFFER_SIZE }; /* the keys in a launch's `extra` */
uint64_t cs_packed_buffer(const cs_request *request, const char **buffer); /* gives its size */
CS_RARE bool cs_grow_accesses(cs_call *call);
CS_RARE cs_fault *cs_add_fault(cs_call *call, int rule, int argument);
CS_RARE cs_fault *cs_refuse(cs_call *call, cs_access *access, int rule);
/* A fault short of certain. Null if it is not one to report, as in a framework's own call. */
CS_RARE cs_fault *cs_doubt(cs_call *call, cs_access *access, int rule, int certainty);

/* It starts as a read of bytes on either side. Null if there is no room. */
static inline cs_access *cs_add_access(cs_call *call, int argument, const cs_region *region) {
    if (call->access_count == call->access_room && !cs_grow_accesses(call)) return NULL;
    cs_access *access = &call->accesses[call->access_count++];
    *access = (cs_access){.region = *region,
                          .entry = -1,
                          .attribute = -1,
                          .argument = argument,
                          .ld_argument = -1,
                          .side = CS_ANYWHERE,
                          .type = CS_TYPE_BYTES,
                          .itemsize = 1,
                          .alignment = 1,
                          .sized = true};
    return access;
}

static inline const cs_reach *cs_reach_of(const cs_call *call, const cs_access *access) {
    return access->reach ? &call->request->footprint->each[access->reach - 1] : NULL;
}

static inline cs_region cs_region_of(const cs_stretch *x, uint64_t pointer) {
    return (cs_region){
        pointer + (uint64_t)x->offset, x->run, {x->count[0], x->count[1]}, {x->step[0], x->step[1]}};
}

static inline bool cs_covers_inner_calls(const cs_call *call) { return call && call->covers_inner_calls; }

/* The argument that the routine's effect is about, and what the call has stored there. */
static inline uint64_t cs_subject(const cs_call *call) {
    return (uint64_t)call->values[call->routine->effect.subject];
}
static inline uint64_t cs_amount(const cs_call *call) {
    int argument = call->routine->effect.amount;
    return argument < 0 ? 0 : (uint64_t)call->values[argument];
}
static inline uint64_t cs_stored_in(const cs_call *call, int argument) {
    return *(uint64_t *)(uintptr_t)call->values[argument];
}
/* What a handle is filed under. Two loaded releases of a library give out the same numbers. */
static inline uint64_t cs_handle_key(const cs_call *call, uint64_t handle) {
    if (!call->routine->library->numbered_handles) return handle;
    return call->get->image >> 16 << 32 | (uint32_t)handle;
}
static inline uint64_t cs_subject_handle(const cs_call *call) {
    return cs_handle_key(call, cs_subject(call));
}
static inline uint64_t cs_made_handle(const cs_call *call) {
    const void *place = (void *)(uintptr_t)cs_subject(call);
    bool numbered = call->routine->library->numbered_handles;
    return cs_handle_key(call, numbered ? *(const uint32_t *)place : *(const uint64_t *)place);
}
static inline int cs_kind_of_own_handle(const cs_call *call) { return call->routine->library->number + 1; }
static inline uint64_t cs_allocated_bytes(const cs_call *call) {
    const cs_effect *effect = &call->routine->effect;
    uint64_t amount = (uint64_t)call->values[effect->amount];
    return effect->pitch < 0 ? amount : amount * cs_stored_in(call, effect->pitch);
}

/* The passes' steps, by file. */
void cs_validate_parameter(cs_call *call, cs_access *access); /* parameters.c */
void cs_validate_shape(cs_call *call, cs_access *access);     /* shapes.c */
void cs_shapes_before(cs_call *call);
void cs_shapes_after(cs_call *call, int status);
void cs_validate_residency(cs_call *call, cs_access *access); /* operands.c */
void cs_validate_allocation(cs_call *call, cs_access *access);
bool cs_fits_its_block(cs_call *call, cs_access *access);
void cs_validate_reach(cs_call *call, cs_access *access);       /* reaches.c */
void cs_validate_overlaps(cs_call *call, cs_access *access);    /* overlaps.c */
void cs_validate_description(cs_call *call, cs_access *access); /* descriptions.c */
void cs_validate_array(cs_call *call, cs_access *access);       /* lifetimes.c */
void cs_contents_before(cs_call *call);                         /* contents.c */
void cs_note_untyped_pointers(cs_call *call, const cs_kernel *kernel, const uint64_t *words);
void cs_kinds_before(cs_call *call);
void cs_kinds_after(cs_call *call, int status);
void cs_lifetimes_before(cs_call *call);
void cs_lifetimes_after(cs_call *call, int status);
void cs_launches_before(cs_call *call); /* launches.c */
void cs_launches_after(cs_call *call, int status);
void cs_modules_before(cs_call *call); /* modules.c */
void cs_modules_after(cs_call *call, int status);
bool cs_loads_for_user(void);
void cs_graphs_before(cs_call *call); /* graphs.c */
void cs_graphs_after(cs_call *call, int status);
void cs_races_after(cs_call *call, int status); /* races.c */
void cs_waits_before(cs_call *call);            /* waits.c */
void cs_waits_after(cs_call *call, int status);
void cs_collectives_before(cs_call *call);       /* collectives.c */
void cs_poison_after(cs_call *call, int status); /* poison.c */
void cs_note_copy(cs_call *call);                /* hints.c */

/* races.c. The last step of the checks, for a call that nothing has refused; false if this does. */
bool cs_order_call(cs_call *call);

/* collectives.c. True if the call is part of one of NCCL's groups, which is ordered as it ends. */
bool cs_joins_group(cs_call *call);

/* waits.c, for our own calls too. `effect` is one of those on events. */
void cs_note_wait(uint64_t stream);
void cs_note_wait_for_all(void);
void cs_note_unknown_order(void);
void cs_note_event(int effect, uint64_t event, uint64_t stream);

/* descriptions.c. Unless `step` is 0, the array is `run` bytes in every `step`. Only a row-major
 * matrix has `rows`. */
typedef struct {
    int64_t run, step, rows;
} cs_lines;
cs_lines cs_lines_of(const cs_note *note);
bool cs_is_on_element(const cs_note *note, uint64_t address, int64_t bytes);
/* For a pointer whose extent is not known: the note of an array that starts there, if code that
 * computes with this type would misread every view of it. */
const cs_note *cs_misread_at(const cs_notes *all, uint64_t address, int type, bool writes);
static inline bool cs_has_type(const cs_call *call, const cs_access *access) {
    return access->type != CS_TYPE_BYTES && !call->routine->moves_bits;
}

/* kernel_types.c. A type is CS_TYPE_BYTES if there is no one such type. */
int cs_type_computed(int number);
int cs_type_declared(const cs_call *call, const cs_access *access);
void cs_give_type(const cs_call *call, cs_access *access, int number); /* 0 with no PTX */
bool cs_is_declared_for(const cs_call *call, const cs_access *access, const cs_note *note);
int cs_changes_by_kernel(const cs_call *call, const cs_access *access,
                         const cs_note *note);                                           /* or of no note */
bool cs_reinterprets(const cs_call *call, const cs_access *access, const cs_note *note); /* on purpose */

/* reaches.c */
bool cs_reaches_every_element(const cs_reach *reach, const cs_note *note, int itemsize);
bool cs_walks_by_strides(const cs_reach *reach, const cs_access *access, const cs_note *note);
void cs_note_order(cs_call *call, const cs_access *access, const cs_notes *all);
void cs_compare_orders(cs_call *call);

/* repeats.c. A call that the passes need not see again is given its accesses. A row asks the first function
 * and then the second. `zeros` are the scalars that are zero, as bits by argument. */
bool cs_may_repeat(cs_call *call);
bool cs_repeats_call(cs_call *call, unsigned zeros);
bool cs_repeats_launch(cs_call *call, const uint64_t *arguments);
void cs_keep_clean_call(const cs_call *call);

/* scalars.c */
void cs_check_scalars(cs_call *call, const void *const *values);

/* lifetimes.c, for the memory from `low` to `high`. The extent is that of a live array with no allocator. */
bool cs_is_one_array(const cs_array *array);
bool cs_lies_within(const cs_region *region, uint64_t low, uint64_t high);
cs_extent cs_extent_of(uint64_t low, uint64_t high, uint64_t address);

/* reuse.c. True if the address is that of an array that has gone. */
bool cs_is_stale(cs_call *call, const cs_notes *notes, const cs_access *access);
void cs_mark_as_stale(cs_fault *fault, const cs_notes *notes);

/* hints.c */
uint64_t cs_untruncated(const cs_call *call, uint64_t address);
void cs_add_hints(cs_call *call, cs_record *record);

/* findings.c. Records the call's faults, and says whether any of them refuses it. */
CS_RARE bool cs_report_faults(cs_call *call);
CS_RARE void cs_note_refused_foreign_call(cs_call *call, uint64_t place);
void cs_find_written_name(cs_call *call);
int cs_severity_in(const cs_call *call, const cs_policy *policy, int rule, int certainty);
void cs_fill_record(const cs_call *call, const cs_site *site, cs_record *record);

/* baseline.c */
CS_RARE bool cs_is_accepted(const cs_policy *policy, const cs_call *call, const cs_site *site);

/* refusals.c. Noting one may give a record to fill, which then has to be held. Its key is 0 if
 * Python has the finding. */
extern atomic_bool cs_has_refused;
CS_RARE cs_record *cs_note_refusal(cs_call *call, uint64_t key);
CS_RARE void cs_hold_refusal(const cs_call *call, cs_record *record);
CS_RARE void cs_take_refusals(const cs_foreign_call *foreign_call, uint64_t scope,
                              void (*take)(const cs_record *, void *), void *context);
CS_RARE void cs_drop_refusal(uint64_t scope); /* it was raised, but nobody caught it */
CS_RARE bool cs_fails_for_refusal(cs_call *call);
CS_RARE void cs_set_last_error(cs_call *call);
typedef struct {
    /* Another thread's or greenlet's wait does not settle this one's refusal. */
    uint64_t scope, refused_at;
    /* Nor does a wait inside a library whose return we cannot see, if a download comes next. */
    const char *library;
} cs_thread_refusal;
cs_thread_refusal *cs_refusal_of_thread(void);

/* starts.c. `inside` is an address in the library that needs it. */
CS_RARE void cs_note_need_of_cuda(uint64_t inside, bool is_static);

/* graph_memory.c. The first is true if the free must not be made. */
bool cs_skips_free(cs_call *call);
void cs_graph_memory_before(cs_call *call);
void cs_graph_memory_after(cs_call *call);

/* failures.c */
CS_RARE void cs_note_failure(cs_call *call, int status);

/* unhandled.c. A failure is held until it is known whether the program has handled it. */
enum cs_gravity { CS_MAY_BE_MEANT, CS_LEAVES_WORK_UNDONE, CS_REJECTS_LAUNCH, CS_IS_MISUSE };
extern _Thread_local bool cs_holds_failures;
extern _Thread_local bool
    cs_took_configuration; /* the runtime's last call was the one with which <<<...>>> does */
CS_RARE void cs_hold_failure(cs_call *call, const cs_failed_call *failed, int number, int gravity,
                             bool in_static_runtime);
CS_RARE void cs_note_success(cs_call *call);
CS_RARE void cs_note_error_read(cs_call *call, int status); /* by cudaGetLastError */
CS_RARE void cs_note_exception(void);                       /* native code raises one */
/* A call from Python, or 0 for one through another bridge, has come back. The second says what became of
 * its result. */
enum { CS_SAYS_FAILURE = -1 };
CS_RARE bool cs_awaits_python(uint64_t foreign_call);
CS_RARE void cs_python_has_result(uint64_t foreign_call, bool is_dropped, int64_t result);

/* counts.c */
void cs_count_failure(cs_call *call, int number);
void cs_count_call(cs_call *call);
void cs_count_launch(cs_call *call);
void cs_count_in(const cs_call *call, size_t offset); /* of one of the tally's counts */
void cs_count_unchecked(cs_call *call, int number);
void cs_count_unsimulated(const char *what); /* the simulator calls it */
extern _Thread_local bool cs_was_unsimulated;

/* mishaps.c */
extern const cs_listener cs_simulator_listener;

/* dead_context.c. The first is false if there is no point in looking at the pointers. */
bool cs_check_context(cs_call *call);
CS_RARE void cs_report_dead_context(cs_call *call, int error, bool by_this_launch);

/* watchdog.c. Begin before the launch, and end after it whether or not it succeeded. */
CUevent cs_timing_begin(const cs_call *call);
void cs_timing_end(const cs_call *call, const cs_launch *launched);
void cs_forget_timings(void);

#endif
