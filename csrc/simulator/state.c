/* What every part shares: the lock, initialisation and forks, live handles, and the trace. */
#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>

#include "simulator.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local unsigned lock_depth;
static enum { FRESH, READY, FORKED } phase;

int sim_lock(void) {
    if (lock_depth++ == 0) pthread_mutex_lock(&mutex);
    return 0;
}

void sim_unlock(int *unused) {
    if (--lock_depth) return;
    pthread_mutex_unlock(&mutex);
    sim_report_unsupported();
    sim_report_mishaps();
}

/* The lock is held across a fork so that the child never inherits it from another thread. */
static void before_fork(void) { sim_lock(); }

static void in_parent(void) { sim_unlock(NULL); }

static void in_child(void) {
    if (phase == READY) phase = FORKED;
    sim_unlock(NULL);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}

bool sim_initialized(void) { return phase == READY; }

CUresult cuInit(unsigned flags) {
    SIM_LOCK;
    SIM_REQUIRE(phase != FORKED, CUDA_ERROR_NOT_INITIALIZED);
    SIM_ARGUMENT(flags == 0);
    phase = READY;
    return CUDA_SUCCESS;
}

/* Handles are looked up before use, so that a stale one gives an error and not a crash. */
static struct {
    void *tree;
    size_t count;
} handles[SIM_HANDLE_KINDS];

static int compare_handles(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void *sim_handle_new(enum sim_handle_kind kind, size_t bytes) {
    void *handle = calloc(1, bytes);
    if (!handle || !tsearch(handle, &handles[kind].tree, compare_handles)) {
        free(handle);
        return NULL;
    }
    handles[kind].count++;
    return handle;
}

bool sim_handle_live(enum sim_handle_kind kind, const void *handle) {
    return tfind(handle, &handles[kind].tree, compare_handles) != NULL;
}

bool sim_handle_delete(enum sim_handle_kind kind, void *handle) {
    if (!tdelete(handle, &handles[kind].tree, compare_handles)) return false;
    handles[kind].count--;
    free(handle);
    return true;
}

size_t cublas_safe_sim_live_objects(void) {
    SIM_LOCK;
    return sim_allocation_count + handles[SIM_EVENT].count + handles[SIM_LT_OPERATION].count +
           handles[SIM_LT_LAYOUT].count + handles[SIM_LT_PREFERENCE].count;
}

static char trace[1 << 16];
static size_t trace_length;
static bool tracing;

void sim_trace(const char *operation, uintptr_t number) {
    if (!tracing) return;
    size_t room = sizeof trace - trace_length;
    size_t length = snprintf(trace + trace_length, room, "%s %" PRIuPTR "\n", operation, number);
    tracing = length < room; /* a full log ends at its last whole line */
    if (tracing) trace_length += length;
}

void sim_trace_stream(const char *operation, CUstream stream) {
    sim_trace(operation, (uintptr_t)(stream ? stream : CU_STREAM_LEGACY));
}

void cublas_safe_sim_trace_start(void) {
    SIM_LOCK;
    trace_length = 0;
    tracing = true;
}

/* The text stays valid until the next trace starts. */
const char *cublas_safe_sim_trace_stop(void) {
    SIM_LOCK;
    tracing = false;
    trace[trace_length] = '\0';
    return trace;
}
