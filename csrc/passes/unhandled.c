/* Holds each of the user's failed calls until the program has shown whether it handles the failure. It does
 * so by using the status in Python, raising an exception, taking the runtime's last error, or trying again.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/locks.h"
#include "ordering.h"

enum { NOT_KNOWN, PENDING, TAKEN, LOST };      /* the runtime's last error; a later one may take its place */
enum { INVALID_CONFIGURATION = 9, NONE = -1 }; /* the runtime's word for a rejected launch; no certainty */

typedef struct held {
    struct held *next;
    uint64_t thread, scope, foreign_call, lines, caller, count;
    const cs_routine *routine, *written_as;
    const char *library;
    CUfunction kernel; /* if a launch of it would be another try */
    bool gave_status;  /* for certain, so that a launch of any kernel would be */
    int number, gravity, last_error;
    int (*peek)(void); /* of its static runtime, while this is that runtime's latest failure */
    unsigned long long unloads;
    bool is_direct, in_shared_runtime, awaits_python;
    bool was_handled, was_dropped; /* the second by Python */
    bool was_followed;             /* by a success of its own kind */
    cs_failed_call failed;
} held;

static held *all_held; /* the newest first; it needs CS_HINT_LOCK */
_Thread_local bool cs_holds_failures, cs_took_configuration;

static uint64_t this_thread(void) {
    static _Atomic uint64_t last;
    static _Thread_local uint64_t number;
    return number ?: (number = ++last);
}

/* They tell one call from Python from the next, where no boundary of ours lies between. */
static uint64_t python_lines(void) {
    cs_site site;
    cs_python_stack(site.stack, sizeof site.stack);
    return cs_hash_bytes(1, site.stack, strlen(site.stack));
}

static int certainty_of(const held *h) {
    bool is_pending = h->last_error == PENDING || h->last_error == LOST;
    if (!h->gravity || h->was_handled) return NONE;
    if (h->is_direct) return h->was_dropped ? CS_PROBABLE : NONE;
    if (h->was_dropped && !h->was_followed) return CS_PROBABLE;
    if (h->last_error == TAKEN) return NONE;
    if (h->gravity != CS_REJECTS_LAUNCH) return is_pending || h->gravity == CS_IS_MISUSE ? CS_PROBABLE : NONE;
    if (is_pending) return CS_PROBABLE;
    return h->was_followed ? NONE : CS_ADVICE;
}

static cs_failure *place_of(const held *h) {
    return h->number < 0 ? NULL : &cs_current_ledger()->failures[h->number];
}

/* Threads share a place. */
static void set_flag(int *flag, bool value) { __atomic_store_n(flag, value, __ATOMIC_RELAXED); }

/* Takes this thread's entries out of the list, or else a scope's from other threads. */
static held *take(uint64_t of_scope) {
    held *taken = NULL, **end = &taken;
    cs_lock(CS_HINT_LOCK);
    for (held **link = &all_held, *h; (h = *link);) {
        bool is_own = h->thread == this_thread();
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
        if (h->count && place_of(h)) set_flag(&place_of(h)->seems_unhandled, certainty_of(h) == CS_PROBABLE);
        if (h->count && ((h->gravity && !h->was_handled) || may_trip)) *end = h, end = &h->next;
        else free(h);
    }
    cs_holds_failures = end != &kept;
    cs_lock(CS_HINT_LOCK);
    *end = all_held, all_held = kept;
    cs_unlock(CS_HINT_LOCK);
}

static void report(held *h, int certainty) {
    static const cs_site nowhere;
    cs_failure *place = place_of(h);
    if (place) set_flag(&place->unreported, false), set_flag(&place->seems_unhandled, false);
    for (; h->count; h->count--) {
        cs_call call;
        cs_start_call(&call, h->routine, h->failed.values);
        call.scope.id = h->scope, call.caller.address = h->caller,
        call.site = place ? &place->site : &nowhere, call.trace = place ? &place->trace : NULL;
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
                this_thread(),
                call->scope.id,
                call->foreign_call ? call->foreign_call->id : 0,
                python_lines(),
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
    bool has_chevrons = around && (*around->routine->name == '_' || cs_took_configuration);
    if (call->attempt && !has_chevrons) h->kernel = call->attempt->function;
    h->gave_status = h->kernel && (!in_static_runtime || cs_static_launch_gives_status(call->return_address));
    if (call->foreign_call && gravity) call->foreign_call->failure = number + 1;
    for (held *x = earlier; x; x = x->next) {
        if (x->peek && x->peek == h->peek) x->peek = NULL, x->last_error = NOT_KNOWN;
        if (x->number == number && x->scope == h->scope && x->gravity && !x->was_handled)
            h->count += x->count, x->count = 0;
    }
    put_back(h);
}

static bool is_retried_by(const held *h, const cs_call *call) {
    size_t size = (size_t)call->routine->argument_count * sizeof *call->values;
    bool is_alike = call->request ? h->gave_status || (h->kernel && call->request->function == h->kernel)
                                  : call->routine == h->routine && call->routine->number >= 0 &&
                                        !memcmp(call->values, h->failed.values, size);
    return is_alike && h->foreign_call == (call->foreign_call ? call->foreign_call->id : 0) &&
           h->lines == python_lines();
}

void cs_note_success(cs_call *call) {
    held *own = take(0);
    for (held *h = own; h; h = h->next) {
        h->was_followed |=
            h->gravity == CS_REJECTS_LAUNCH ? call->request != NULL : call->routine == h->routine;
        h->was_handled |= h->gravity && is_retried_by(h, call);
    }
    put_back(own);
}

void cs_note_exception(void) {
    held *own = take(0);
    for (held *h = own; h; h = h->next)
        h->was_handled |= h->gravity && !h->was_followed && h->lines == python_lines();
    put_back(own);
}

/* A framework may help with the handling during the same call from Python, as torch's C10_CUDA_CHECK does.
 * The user's other libraries may help later too, unless they have gone on to launches of their own. */
static bool trips(const held *h, const cs_caller *reader, uint64_t lines) {
    if (reader->kind == CS_USER) return reader->path != h->library && h->was_followed;
    return reader->kind != CS_BRIDGE && (h->lines != lines || h->was_followed);
}

void cs_note_error_read(cs_call *call, int status) {
    const cs_caller *reader = cs_caller_of(call);
    held *own = take(0), *latest = NULL;
    uint64_t lines = python_lines();
    for (held *h = own; h; h = h->next) {
        if (!h->in_shared_runtime || h->last_error != PENDING) continue;
        if (!latest && trips(h, reader, lines) && (status == h->failed.status || h->failed.is_rejection)) {
            snprintf(h->failed.tripped, sizeof h->failed.tripped, "%s",
                     cs_current_ledger()->callers[reader->number]);
            h->scope = call->scope.id, h->count = 1;
            report(h, CS_PROBABLE);
        }
        /* Code that looks at its own failure learns nothing of an earlier call's. */
        h->last_error = latest && latest->lines == lines && h->lines != lines ? LOST : TAKEN;
        if (h->last_error == TAKEN) h->was_dropped = false;
        if (!h->awaits_python) settle(h);
        latest = latest ?: h;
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

void cs_python_has_result(uint64_t foreign_call, bool is_dropped, int64_t result) {
    held *own = take(0);
    for (held *h = own; h; h = h->next) {
        if (!awaits(h, foreign_call)) continue;
        bool is_status = h->is_direct || result == h->failed.status || result == CS_SAYS_FAILURE ||
                         (h->gravity == CS_REJECTS_LAUNCH && result == INVALID_CONFIGURATION);
        peek(h);
        /* Another number may be the library's own status, but also a count that was returned regardless. */
        bool may_be_status =
            result < 0 || (result && (h->last_error != PENDING || h->gravity != CS_REJECTS_LAUNCH));
        h->awaits_python = false, h->was_dropped = is_dropped && is_status;
        h->was_handled |= !is_dropped && (is_status || may_be_status);
        if (h->last_error != PENDING) settle(h);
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
