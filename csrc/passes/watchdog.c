/* Reports a kernel that runs past its timeout. An event on each side of the launch shows whether it is
 * running or only queued. The thread exists only once `kernel_timeout` has been used. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/locks.h"
#include "passes.h"

enum { MOST_PENDING = 1024, POLL_MICROSECONDS = 20000 };

typedef struct timing {
    struct timing *next;
    CUevent started, ended;
    double timeout, running_since;
    uint64_t scope;
    const cs_routine *routine;
    cs_launch launch;
    cs_site site;
} timing;

static timing *first, **last = &first;
static int pending;
static cs_descriptor abandon_to = CS_NO_DESCRIPTOR;
static bool thread_exists, stopped;

static void lock(void) { cs_lock(CS_WATCHDOG_LOCK); }
static void unlock(void) { cs_unlock(CS_WATCHDOG_LOCK); }

static void after_fork_in_child(void) {
    first = NULL, last = &first, pending = 0, abandon_to.number = -1, thread_exists = false;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

void cs_stop_watchdog(void) {
    lock();
    stopped = true;
    unlock();
}

void cs_abandon_on_timeout(int descriptor) {
    lock();
    abandon_to = cs_remember_descriptor(descriptor);
    unlock();
}

static double now(void) { return (double)cs_now_ns() * 1e-9; }

/* The thread that launched it is probably stuck waiting for it, so this cannot wait for Python. */
static void report(const timing *t) {
    static const int64_t no_values[CS_MAX_ARGUMENTS];
    cs_launches launches = {.count = 1, .certain = true, .each = {t->launch}};
    cs_call call;
    cs_start_call(&call, t->routine, no_values);
    call.scope.id = t->scope, call.caller.address = t->site.address;
    call.launches = &launches, call.site = &t->site, call.made = true;
    cs_fault *fault = cs_add_fault(&call, CS_KERNEL_TIMEOUT, -1);
    fault->timeout = t->timeout, fault->severity = CS_ERROR;
    cs_record record;
    cs_fill_record(&call, &t->site, &record);
    cs_lock(CS_SCOPE_LOCK);
    bool scope_has_closed = !cs_keep_scope(&call.scope.id, call.caller.address);
    cs_unlock(CS_SCOPE_LOCK);
    if (cs_report_faults(&call) && cs_is_same_file(&abandon_to, abandon_to.number) &&
        write(abandon_to.number, &record, sizeof record) > 0)
        _exit(1);
    if (scope_has_closed || call.fault_count) cs_print_record(&record);
}

static bool is_pending(CUevent event) { return cs_cu.cuEventQuery(event) == CUDA_ERROR_NOT_READY; }

static void release(timing *t) {
    cs_cu.cuEventDestroy_v2(t->started);
    if (t->ended) cs_cu.cuEventDestroy_v2(t->ended);
    free(t);
}

/* A context may be about to go, and its events with it; asking about one then could crash. */
void cs_forget_timings(void) {
    lock();
    for (timing *t; (t = first); release(t)) first = t->next;
    last = &first, pending = 0;
    unlock();
}

static void sweep(bool judge) {
    CUstreamCaptureMode mode = cs_relax_capture_mode();
    for (last = &first; *last;) {
        timing *t = *last;
        bool done = !is_pending(t->ended);
        if (!done && judge && !t->running_since && !is_pending(t->started)) t->running_since = now();
        if (!done && judge && t->running_since && now() - t->running_since > t->timeout) {
            report(t);
            done = true;
        }
        if (done) {
            *last = t->next;
            pending--;
            release(t);
        } else {
            last = &t->next;
        }
    }
    cs_restore_capture_mode(mode);
}

static void *watch(void *unused) {
    for (;;) {
        usleep(POLL_MICROSECONDS);
        lock();
        if (!stopped && first) sweep(true);
        unlock();
    }
    return unused;
}

/* With every signal blocked, so that the program's handlers never run on it. */
static void start_thread(void) {
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    thread_exists = !pthread_create(&thread, NULL, watch, NULL) && !pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static CUevent mark(const cs_call *call) {
    uint64_t event;
    int status = cs_record_new_event(cs_current_device(), call->stream, &event);
    return status ? NULL : (CUevent)(uintptr_t)event;
}

CUevent cs_timing_begin(const cs_call *call) { return mark(call); }

void cs_timing_end(const cs_call *call, const cs_launch *launched) {
    timing *t = malloc(sizeof *t);
    if (!t) {
        cs_cu.cuEventDestroy_v2(call->started);
        return;
    }
    *t = (timing){.started = call->started,
                  .ended = launched ? mark(call) : NULL,
                  .scope = call->scope.id,
                  .timeout = call->scope.timeout,
                  .routine = call->routine};
    if (launched) t->launch = *launched;
    cs_name_library(call->caller.address, &t->site);
    cs_python_stack(t->site.stack, sizeof t->site.stack);
    lock();
    /* If the list is still full, the kernel that blocks the queue is in it already. */
    if (pending == MOST_PENDING) sweep(false);
    if (t->ended && pending < MOST_PENDING) {
        *last = t;
        last = &t->next;
        pending++;
        if (!thread_exists) start_thread();
    } else {
        release(t);
    }
    unlock();
}
