/* What was found and counted, kept until Python takes it. C reports facts; Python words them. */
#ifndef CS_REPORT_H
#define CS_REPORT_H
#include "core/core.h"
#include "ptx/ptx.h"

enum {
    CS_MAX_FAULTS = 8,
    CS_USUAL_ROOM = 512,
    CS_MAX_CALLERS = 64,
    CS_MAX_KEPT_ERRORS = 32,
    CS_MAX_FAILURES = 1024,
    CS_MAX_UNSIMULATED = 128,
    CS_MAX_LAUNCHES = 4,
    CS_MAX_HOST_POINTERS = 8,
    CS_MAX_FRAMES = 16,
    CS_MAX_TRACE = 32
};

/* Where a call came from. `stack` holds the user's innermost Python frames, a line each, as
 * faulthandler prints them. */
typedef struct {
    uint64_t address;
    char library[256], symbol[192], stack[2048];
} cs_site;

/* What leads to the very line that made a call. */
typedef struct {
    char file[512];                 /* of the calling library, as /proc/self/maps names it */
    uint32_t returns[CS_MAX_TRACE]; /* the return addresses in that file, the innermost first, and then 0 */
    char python[512];               /* the innermost frame, even if it is an installed package's */
} cs_trace;

enum cs_certainty { CS_CERTAIN, CS_PROBABLE, CS_ADVICE };
enum cs_severity { CS_IGNORED, CS_WARNING, CS_ERROR, CS_REFUSAL }; /* the last also stops its call */

/* The array that an access lies in. Its ends are offsets from the access's address. */
typedef struct {
    int64_t low, high;
    int known, alive;
    int allocator; /* or -1 for an array that only Python knows */
} cs_extent;

/* An image with padded rows, or a CUDA array, whose "address" is its handle. */
typedef struct {
    uint64_t address, width, pitch, rows;
    int is_cuda_array;
} cs_shape;

/* One broken rule. Its numbers are -1 where they do not apply. */
typedef struct {
    int rule, certainty, severity, argument;
    cs_access access;
    cs_extent array;
    cs_note note;          /* of that array; it has no itemsize if there is none */
    int reused;            /* the array has gone, and another has its memory */
    int other_argument;    /* the operand that it overlaps, or whose leading dimension it is */
    int64_t value, least;  /* a bad number, and the least legal one */
    int64_t columns;       /* of the matrix whose leading dimension is too small */
    int device;            /* the GPU that the call runs on */
    int error;             /* the driver's */
    int destroyed;         /* of a handle */
    int kind, wanted_kind; /* of a handle, or 0 */
    int has_history;       /* the record's `earlier` and `allocated` are about this fault */
    int suspected;         /* the rule of an earlier finding that may be the cause, or 0 */
    double timeout;
    cs_shape shape;
    char declared[CS_SPELLING_SIZE]; /* the type of the kernel's parameter that this is about */
    cs_witness witness;              /* the access of a kernel that shows it */
    char file[CS_PATH_SIZE], variable[CS_NAME_SIZE]; /* the witness's source, and its shared array */
    uint64_t kept_by;                /* the function that was given the array that has gone, or 0 */
    uint64_t copied_to, untruncated; /* addresses that were probably meant */
} cs_fault;

typedef struct {
    unsigned grid[3], block[3], cluster[3], shared;
    int cooperative, is_graph;
    int inside; /* the routine that launched it, or -1 */
} cs_launch_shape;

typedef struct {
    cs_launch_shape shape;
    int host_count, host_parameters[CS_MAX_HOST_POINTERS];
    uint64_t host_addresses[CS_MAX_HOST_POINTERS];
    char name[256]; /* mangled, and perhaps cut short */
} cs_launch;

/* The device's limits on a launch, then the kernel's; `resident` is blocks a multiprocessor. */
typedef struct {
    int threads, block[3], grid[3], shared, processors;
    int kernel_threads, static_shared, dynamic_shared, resident;
    int cluster[3], needs_cluster, large_clusters;
} cs_limits;

/* The launch that a finding is about if `certain`, or else the suspects, newest first. */
typedef struct {
    int count, certain;
    cs_launch each[CS_MAX_LAUNCHES];
    cs_limits limits;
} cs_launches;

/* A call that returned an error. The limits are those of a launch that was rejected. */
typedef struct {
    char routine[80], reason[256]; /* the name as it was written; what CUDA has logged */
    int status, row, is_rejection; /* the values are those of the row, unless that is -1 */
    int64_t values[CS_MAX_ARGUMENTS];
    cs_launch launch;
    cs_limits limits;
    char tripped[96]; /* the library that then got this error from the runtime */
} cs_failed_call;

/* A call from Python in which the process crashed. An extension module's has no known arguments. */
typedef struct {
    int signal, has_address, has_arguments;
    int inside; /* the routine that the function had called, or -1 */
    uint64_t address;
    char function[192], library[256], arguments[384];
} cs_crash;

enum cs_stream_kind { CS_DEFAULT_STREAM, CS_PER_THREAD_STREAM, CS_BLOCKING_STREAM, CS_NON_BLOCKING_STREAM };

enum cs_conflict_kind {
    CS_NO_CONFLICT,
    CS_RACE,
    CS_REUSED,        /* a pool has given the memory to a new array, which another stream uses */
    CS_REFILLED,      /* the same of pinned memory, which the host then fills */
    CS_FREED_EARLY,   /* in another stream */
    CS_FREED_AT_ONCE, /* by cudaFree, which does not wait for stream-ordered memory */
    CS_REPLAYS_FREED,
    CS_ESCAPES, /* the first step is the capture; the next two say what it did to an operand */
    CS_ESCAPES_WITH_WRITTEN,
    CS_ESCAPES_WITH_ALLOCATED
};

/* One call's use of some memory, in a stream. */
typedef struct {
    uint64_t stream;
    int stream_kind, routine, argument, entry, writes, foreign, own, in_graph;
    int unread; /* it is a kernel, and may use the memory in any way */
    char kernel[256];
} cs_step;

typedef struct {
    int kind, allocator;
    cs_step first, second;
} cs_conflict;

/* The faults of one call, complete in themselves so that another process can word them. */
typedef struct {
    uint64_t scope;        /* 0 while the record is free */
    uint64_t foreign_call; /* the ctypes call that has yet to say which arrays these are, or 0 */
    uint64_t key, count, last_stack_ns;
    int routine, fault_count, reaches_pageable, printed;
    int written_as;  /* 1 plus the static runtime's routine that made the call, or 0 */
    int refused;     /* the call was skipped */
    int rank, ranks; /* of the call's communicator; no ranks if it has none, or none of any use */
    int64_t values[CS_MAX_ARGUMENTS];
    cs_fault faults[CS_MAX_FAULTS];
    char arrays[CS_MAX_FAULTS][128]; /* each fault's array, in Python's words */
    cs_site site;
    cs_trace trace;
    cs_site earlier;   /* where the handle was changed or destroyed, or the array freed */
    cs_site allocated; /* where that array was allocated */
    cs_launches launches;
    cs_conflict conflict; /* `earlier` is its first step's */
    cs_crash crash;
    cs_mishap mishap; /* its first witness has no bytes if there is none */
    cs_failed_call
        failed; /* it has only a name unless the call failed; `routine` is -1 for one with no row */
} cs_record;

/* A place at which calls have failed in one way. */
typedef struct {
    cs_failed_call call;
    int unreported;                      /* no finding stands for it, and it is not ignored */
    int seems_unhandled, would_be_error; /* so far, which counts if the process is killed */
    uint64_t key, seen, last_stack_ns;
    cs_site site;
    cs_trace trace;
} cs_failure;

/* Calls by routine, with those that have no contract numbered from CS_ROUTINE_COUNT on. */
typedef struct {
    uint64_t checked[CS_TALLY_SIZE], unchecked[CS_TALLY_SIZE], foreign_unchecked[CS_TALLY_SIZE];
    uint64_t by_caller[CS_MAX_CALLERS];
    uint64_t exact, inexact; /* operands, by whether their own array's bounds were known */
    uint64_t unowned;        /* foreign calls with a device operand among the inexact */
    /* Launches: all; the foreign ones; those with typed parameters; those with a damaged name. */
    uint64_t launches, foreign_launches, typed_launches, damaged_launches;
    uint64_t readings[CS_MAX_CALLERS][CS_READING_COUNT]; /* of the foreign ones */
    uint64_t failed[CS_MAX_FAILURES + 1];     /* by the ledger's failures; last, those with no entry */
    uint64_t unseen_orders, forgotten_work;   /* times that a race could have been missed */
    uint64_t unsimulated[CS_MAX_UNSIMULATED]; /* what the simulator could not do */
    uint64_t dropped;                         /* findings that the ledger had no room for */
} cs_tally;

/* All that a process has seen. It may lie in a shared file, and so survive any death. */
typedef struct {
    cs_tally tally;
    char unhooked[256]; /* a library that could not be hooked, or not in time */
    char unknown_routines[CS_MAX_UNKNOWN_ROUTINES][80];
    char callers[CS_MAX_CALLERS][96], unsimulated[CS_MAX_UNSIMULATED][160];
    char test[512]; /* the running test, unless the run would survive this process's death */
    int failure_count, used, room;
    int is_shared; /* another process reads it */
    cs_failure failures[CS_MAX_FAILURES];
    cs_record records[];
} cs_ledger;

/* ledger.c. Reading gives the index of the scope's first record from `start` on, or -1. The record
 * stays until its count is settled, so an interrupt in between loses nothing. */
cs_ledger *cs_current_ledger(void);
void cs_share_ledger(cs_ledger *shared);
void cs_read_tally(const cs_tally *from, cs_tally *to);
int cs_read_record(uint64_t scope, int start, cs_record *copy);
void cs_settle_record(int index, uint64_t count);
uint64_t cs_unnamed_array(uint64_t foreign_call, cs_note *note); /* its address, or 0 */
void cs_name_array(uint64_t foreign_call, uint64_t address, const char *words);

/* comments.c. Source that is in no file, such as a notebook's cell, must be given first. */
void cs_give_source(const char *name, const char *text);
bool cs_comment_ignores(const char *file, int line, int rule);

/* descriptors.c */
int cs_memory_file(const char *name); /* its descriptor, or -1 with errno set */

/* exit_report.c */
void cs_exit_report_to(int descriptor);
void cs_exit_report_by(const char *python, const char *code); /* see exit_report.py */
void cs_exit_report_note(const char *note);
void cs_tests_are_running(int running); /* an exit is then reported, and never with status 0 */
void cs_watch_reader(int pid);
void cs_keep_error(uint64_t scope,
                   const char *lines); /* a summary, then JSON; printed if the process ends first */
void cs_forget_errors(uint64_t scope);

/* site.c */
int cs_open_stack_pipe(void); /* a new one; returns the end to write to */
int cs_has_stack_pipe(void);
void cs_stacks_from(int signal, const char *own_folder, const char *standard_folder);
void cs_python_stack(char *text, size_t room);

/* Only C reads the rest. */
#include <sys/types.h>

/* comments.c */
extern atomic_bool cs_has_met_comment;
bool cs_stack_ignores(const char *stack, int rule);

/* descriptors.c. A daemon closes every descriptor, and its own files may then reuse our numbers. */
typedef struct {
    int number;
    dev_t device;
    ino_t inode;
} cs_descriptor;

#define CS_NO_DESCRIPTOR {.number = -1}
cs_descriptor cs_remember_descriptor(int number);
bool cs_is_same_file(const cs_descriptor *remembered, int number);
void cs_close_descriptor(cs_descriptor *descriptor);

/* ledger.c. A repeat is counted in the earlier record; `site` may gain a stack on the way. */
bool cs_fold_repeat(uint64_t scope, uint64_t key, bool by_stack, cs_site *site);
void cs_keep_record(const cs_record *draft, bool by_stack, bool error);
void cs_move_records(uint64_t from, uint64_t to); /* to 0 frees them */
void cs_finish_records(uint64_t foreign_call);
int cs_caller_number(const char *name);
int cs_unknown_number(const char *routine); /* its place in the tally */
int cs_unsimulated_number(const char *what);
bool cs_ledger_is_shared(void);
void cs_withdraw_crash(uint64_t foreign_call);

/* failed_calls.c. `lines` is a hash of the Python lines, or 0. It gives -1 if there is no room. */
int cs_failure_number(const cs_failed_call *call, int severity, uint64_t caller, uint64_t lines);

/* exit_report.c. `on_crash` gets the siginfo_t of a crash that no other handler may recover from. */
void cs_watch_crashes(void (*on_crash)(const void *info));
void cs_arm_exit_report(void);
void cs_print_record(cs_record *record);
void cs_warn_of_waiting_ranks(const cs_record *record);
void cs_print_records(uint64_t scope); /* a line for each */
void cs_print_exit_report(void);       /* in full, for a process that is ending */

/* site.c */
uintptr_t cs_address_in_python(void);
bool cs_on_python_thread(void);
void cs_name_library(uint64_t address, cs_site *site);
void cs_name_site(uint64_t address, cs_site *site); /* the library and the function */
void cs_innermost_frame(char *text, size_t room);
uint64_t cs_now_ns(void);
bool cs_stack_is_due(uint64_t count, uint64_t last_ns);

/* trace.c. These are for the running call, whose caller has this address. */
uint64_t cs_hash_returns(uint64_t hash, uint64_t caller);
void cs_take_trace(uint64_t caller, cs_trace *trace);

#endif
