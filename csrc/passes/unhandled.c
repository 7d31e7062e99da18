/* Holds each of the user's failed calls until the program has shown whether it handles the failure. It does
 * so by using the status in Python, by taking the runtime's last error, or by trying the launch again. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/locks.h"
#include "ordering.h"

enum { NOT_KNOWN, PENDING, TAKEN };            /* the runtime's last error */
enum { INVALID_CONFIGURATION = 9, NONE = -1 }; /* the runtime's word for a rejected launch; no certainty */

typedef struct held {
    struct held *next;
    const void *thread;
    uint64_t scope, foreign_call, caller, count;
    const cs_routine *routine, *written_as;
    const char *library;
    CUfunction kernel; /* if a launch of it would be another try */
    int number, gravity, last_error;
    int (*peek)(void); /* of its static runtime, while this is that runtime's latest failure */
    unsigned long long unloads;
    bool is_direct, in_shared_runtime, awaits_python;
    bool was_used, was_dropped;     /* by Python */
    bool was_followed, was_retried; /* by a success of its own kind; of the same kernel */
    cs_failed_call failed;
} held;

static held *all_held; /* the newest first; it needs CS_HINT_LOCK */
_Thread_local bool cs_holds_failures;

/* Takes this thread's entries out of the list, or else a scope's from other threads. */
static held *take(uint64_t of_scope) {
    held *taken = NULL, **end = &taken;
    cs_lock(CS_HINT_LOCK);
    for (held **link = &all_held, *h; (h = *link);) {
        bool is_own = h->thread == &cs_holds_failures;
        if (of_scope ? !is_own && h->scope == of_scope : is_own)
            *link = h->next, *end = h, *(end = &h->next) = NULL;
        else link = &h->next;
    }
    cs_unlock(CS_HINT_LOCK);
    return taken;
}

/* An entry stays if it has a verdict to come, or if another library could still trip over it. */
static void put_back(held *taken) {
    held *kept = NULL, **end = &kept;
    bool has_latest = false;
    for (held *h; (h = taken);) {
        bool may_trip = h->in_shared_runtime && h->last_error == PENDING && !has_latest;
        taken = h->next, has_latest |= h->in_shared_runtime;
        if (h->count && (h->gravity || may_trip)) *end = h, end = &h->next;
        else free(h);
    }
    cs_holds_failures = end != &kept;
    cs_lock(CS_HINT_LOCK);
    *end = all_held, all_held = kept;
    cs_unlock(CS_HINT_LOCK);
}

static int certainty_of(const held *h) {
    if (!h->gravity || h->was_used) return NONE;
    if (h->is_direct) return h->was_dropped && h->last_error != TAKEN ? CS_PROBABLE : NONE;
    if (h->was_dropped && !h->was_followed) return CS_PROBABLE;
    if (h->last_error == TAKEN || h->was_retried) return NONE;
    if (h->last_error == PENDING || h->gravity == CS_IS_MISUSE) return CS_PROBABLE;
    return h->gravity == CS_REJECTS_LAUNCH && !h->was_followed ? CS_ADVICE : NONE;
}

static void report(held *h, int certainty) {
    static const cs_site nowhere;
    cs_failure *place = h->number < 0 ? NULL : &cs_current_ledger()->failures[h->number];
    if (place) place->unreported = false;
    for (; h->count; h->count--) {
        cs_call call;
        cs_start_call(&call, h->routine, h->failed.values);
        call.scope.id = h->scope, call.caller.address = h->caller,
        call.site = place ? &place->site : &nowhere;
        call.written_as = h->written_as, call.failed = &h->failed, call.made = true, call.foreign_call = NULL;
        cs_fault *fault = cs_add_fault(&call, h->failed.is_rejection ? CS_LAUNCH_CONFIG : CS_CALL_FAILED, -1);
        fault->certainty = certainty, fault->error = h->failed.status;
        cs_report_faults(&call);
    }
}

static void peek(held *h) {
    if (h->peek && h->unloads == cs_unload_count()) h->last_error = h->peek() ? PENDING : TAKEN;
}

static void settle(held *h) {
    int certainty = certainty_of(h);
    if (certainty != NONE) report(h, certainty);
    h->gravity = CS_MAY_BE_MEANT;
}

void cs_hold_failure(cs_call *call, const cs_failed_call *failed, int number, int gravity,
                     bool in_static_runtime) {
    const cs_call *around = cs_runtime_call;
    held *h = malloc(sizeof *h), *earlier = take(0);
    if (!h) return put_back(earlier);
    *h = (held){earlier,
                &cs_holds_failures,
                call->scope.id,
                call->foreign_call ? call->foreign_call->id : 0,
                call->caller.address,
                1,
                call->routine,
                call->written_as,
                call->caller.path,
                .number = number,
                .gravity = gravity,
                .failed = *failed};
    h->is_direct = call->caller.kind == CS_BRIDGE, h->awaits_python = h->is_direct || call->foreign_call;
    h->in_shared_runtime = around || cs_is_of(call->routine, CS_RUNTIME_LIBRARY);
    if (h->in_shared_runtime) h->last_error = PENDING;
    if (in_static_runtime)
        h->peek = cs_last_error_function(call->return_address, true), h->unloads = cs_unload_count();
    /* <<<...>>> gives no status, so only the last error could have told the program to try again. */
    if (call->attempt && !(around && *around->routine->name == '_')) h->kernel = call->attempt->function;
    for (held *x = earlier; x; x = x->next) {
        if (x->peek && x->peek == h->peek) x->peek = NULL, x->last_error = NOT_KNOWN;
        if (x->number == number && x->scope == h->scope && x->gravity) h->count += x->count, x->count = 0;
    }
    if (gravity == CS_IS_MISUSE && !h->awaits_python && !h->in_shared_runtime && !h->peek) settle(h);
    put_back(h);
}

void cs_note_success(cs_call *call) {
    held *own = take(0);
    for (held *h = own; h; h = h->next) {
        h->was_followed |= h->gravity == CS_IS_MISUSE || h->gravity == CS_LEAVES_WORK_UNDONE
                               ? call->routine == h->routine
                               : call->request != NULL;
        h->was_retried |= call->request && h->kernel && call->request->function == h->kernel &&
                          h->foreign_call == (call->foreign_call ? call->foreign_call->id : 0);
    }
    put_back(own);
}

/* The user's other libraries may help with the handling, unless they have gone on to launches of their own.
 */
void cs_note_error_read(cs_call *call, int status) {
    const cs_caller *reader = cs_caller_of(call);
    held *own = take(0);
    bool is_latest = true;
    for (held *h = own; h; h = h->next) {
        if (!h->in_shared_runtime || h->last_error != PENDING) continue;
        bool is_stranger = reader->kind == CS_USER ? reader->path != h->library && h->was_followed
                                                   : reader->kind != CS_BRIDGE;
        if (is_latest && is_stranger && (status == h->failed.status || h->failed.is_rejection)) {
            snprintf(h->failed.tripped, sizeof h->failed.tripped, "%s",
                     cs_current_ledger()->callers[reader->number]);
            h->scope = call->scope.id, h->count = 1;
            report(h, CS_PROBABLE);
        }
        h->last_error = TAKEN, is_latest = false;
        if (!h->awaits_python) settle(h);
    }
    put_back(own);
}

static bool awaits(const held *h, uint64_t foreign_call) {
    return h->awaits_python && (foreign_call ? h->foreign_call == foreign_call : h->is_direct);
}

bool cs_awaits_python(uint64_t foreign_call) {
    held *own = take(0);
    bool found = false;
    for (const held *h = own; h; h = h->next) found |= h->gravity && awaits(h, foreign_call);
    return put_back(own), found;
}

void cs_python_has_result(uint64_t foreign_call, int use, int64_t result) {
    held *own = take(0);
    for (held *h = own; h; h = h->next) {
        if (!awaits(h, foreign_call)) continue;
        bool is_launch = h->gravity == CS_REJECTS_LAUNCH;
        bool is_status =
            h->is_direct || result == h->failed.status || (is_launch && result == INVALID_CONFIGURATION);
        peek(h);
        if (use == CS_RESULT_LEAVES_SCOPE && is_launch) report(h, CS_PROBABLE);
        h->awaits_python = false, h->was_dropped = use == CS_RESULT_DROPPED && is_status;
        h->was_used = use != CS_RESULT_DROPPED && (is_status || (result && h->last_error != PENDING));
        if (h->last_error != PENDING || h->was_used) settle(h);
    }
    put_back(own);
}

void cs_settle_scope(uint64_t scope, int of_all_threads) {
    if (cs_any_capture()) cs_report_escapes(scope, 0);
    for (held *others = of_all_threads ? take(scope) : NULL, *h; (h = others); free(h))
        others = h->next, settle(h);
    if (!cs_holds_failures) return;
    held *own = take(0);
    for (held *h = own; h; h = h->next)
        if (h->scope == scope && h->gravity) peek(h), settle(h);
    put_back(own);
}

static void after_fork_in_child(void) { all_held = NULL; }

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}
