/* Keeps a program from going on past a refused call as if it had worked. Until the refusal has been reported,
 * the next wait or download fails, as it would have after the fault. In a scope that raises, the refusal's
 * record is also kept for the ctypes call to raise when it returns. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/locks.h"
#include "passes.h"

enum { MOST_HELD_FOR_ONE_CALL = 16 };

typedef struct held {
    cs_record record; /* first, so that the record leads to the rest */
    struct held *next;
    uint64_t foreign_call; /* or 0 */
} held;

/* These need CS_SCOPE_LOCK. */
static held *all_held;
static uint64_t refused_on_worker_at;

atomic_bool cs_has_refused;

static _Thread_local cs_thread_refusal own;

cs_thread_refusal *cs_refusal_of_thread(void) { return &own; }

/* CUDA's runtime remembers the failure that we returned, and would report it at a later, correct call. */
static _Thread_local struct {
    uint64_t scope;
    unsigned long long unloads;
    int (*take)(void);
} left_error;

static void lock(void) { cs_lock(CS_SCOPE_LOCK); }
static void unlock(void) { cs_unlock(CS_SCOPE_LOCK); }

static void note_left_error(cs_call *call, uint64_t runtime) {
    void *take = cs_last_error_function(runtime, false);
    if (take)
        left_error.scope = call->scope.id, left_error.unloads = cs_unload_count(), left_error.take = take;
}

static void clear_left_error(uint64_t scope) {
    if (left_error.scope != scope) return;
    left_error.scope = 0;
    if (left_error.unloads == cs_unload_count()) left_error.take();
}

static void note_error_of_callers_runtime(cs_call *call) {
    if (cs_is_of(call->routine, CS_DRIVER_LIBRARY) && cs_is_foreign(call))
        note_left_error(call, call->return_address);
}

/* Takes the records that were held for this foreign call, and gives them in their order. */
static held *take_held(uint64_t foreign_call, held *taken) {
    for (held **link = &all_held, *h; (h = *link);)
        if (h->foreign_call == foreign_call) *link = h->next, h->next = taken, taken = h;
        else link = &h->next;
    return taken;
}

static bool has_room_for(uint64_t foreign_call, uint64_t key) {
    int count = 0;
    for (const held *h = all_held; h; h = h->next)
        if (h->foreign_call == foreign_call && (h->record.key == key || ++count == MOST_HELD_FOR_ONE_CALL))
            return false;
    return true;
}

cs_record *cs_note_refusal(cs_call *call, uint64_t key) {
    cs_foreign_call *foreign_call = call->foreign_call;
    bool raises = call->scope.flags & CS_RAISES, is_wanted = raises && key;
    uint64_t parent, now = cs_new_scope_id();
    cs_has_refused = true;
    if (foreign_call) foreign_call->has_refusal = true;
    note_error_of_callers_runtime(call);
    lock();
    cs_unreported *unreported = raises && foreign_call ? NULL : cs_unreported_in(call->scope.id, &parent);
    if (unreported) {
        /* No ctypes call is there to raise it, so keep the record for the wait that will fail. */
        is_wanted &= !unreported->fails_next_wait;
        if (is_wanted) free(take_held(0, NULL));
        if (raises && !cs_on_python_thread()) refused_on_worker_at = now;
        *unreported = (cs_unreported){unreported->first_at ?: now, true};
        own.scope = call->scope.id, own.refused_at = now, own.library = NULL;
    } else {
        is_wanted &= foreign_call && has_room_for(foreign_call->id, key);
    }
    unlock();
    return is_wanted ? malloc(sizeof(held)) : NULL;
}

void cs_hold_refusal(const cs_call *call, cs_record *record) {
    held *h = (held *)record;
    h->foreign_call = call->foreign_call ? call->foreign_call->id : 0;
    lock();
    if (!h->foreign_call) free(take_held(0, NULL));
    h->next = all_held, all_held = h;
    unlock();
}

void cs_mark_reported(uint64_t scope) {
    uint64_t parent;
    lock();
    cs_unreported *unreported = cs_unreported_in(scope, &parent);
    if (unreported) *unreported = (cs_unreported){0};
    unlock();
    clear_left_error(scope);
}

void cs_drop_refusal(uint64_t scope) {
    uint64_t parent, now = cs_new_scope_id();
    cs_foreign_call *around = cs_innermost_foreign_call;
    cs_has_refused = true;
    if (around) around->has_refusal = around->failed_for_earlier = true;
    lock();
    cs_unreported *unreported = around ? NULL : cs_unreported_in(scope, &parent);
    if (unreported) *unreported = (cs_unreported){unreported->first_at ?: now, true};
    unlock();
}

void cs_take_refusals(const cs_foreign_call *foreign_call, uint64_t scope,
                      void (*take)(const cs_record *, void *), void *context) {
    uint64_t parent;
    lock();
    cs_unreported *unreported = cs_unreported_in(scope, &parent);
    bool by_worker = refused_on_worker_at > foreign_call->id;
    if (by_worker) refused_on_worker_at = 0;
    bool takes_earlier = by_worker || foreign_call->failed_for_earlier;
    held *taken = take_held(foreign_call->id, NULL);
    if (takes_earlier) taken = take_held(0, taken);
    if (takes_earlier && unreported) *unreported = (cs_unreported){0};
    unlock();
    if (foreign_call->has_refusal || takes_earlier) clear_left_error(scope);
    for (held *next; taken; taken = next) next = taken->next, take(&taken->record, context), free(taken);
}

static bool is_download(cs_call *call) {
    if (call->capturing || !call->routine->queues_work) return false;
    bool to_host = call->gives_result;
    for (cs_access *x = call->accesses; x < call->accesses + call->access_count; x++) {
        if (call->own && !call->validated) cs_query(x->region.address, call->stream, &x->pointer);
        to_host |= x->writes &&
                   (x->pointer.kind == CS_HOST || (x->pointer.kind == CS_PINNED && call->routine->is_copy));
    }
    return to_host;
}

/* Whether this call must fail for an unreported refusal in its scope, or in a scope around that. */
static bool take_unreported(cs_call *call, bool downloads) {
    bool is_due = !own.library || (downloads && own.library == cs_caller_of(call)->path), fails = false;
    lock();
    cs_unreported *unreported;
    for (uint64_t id = call->scope.id, parent; (unreported = cs_unreported_in(id, &parent)); id = parent) {
        bool is_own = own.scope == id && unreported->first_at && own.refused_at >= unreported->first_at;
        if (!unreported->fails_next_wait && !(is_own && is_due)) continue;
        fails = true, unreported->fails_next_wait = false;
        own.scope = id, own.refused_at = unreported->first_at;
    }
    unlock();
    return fails;
}

bool cs_fails_for_refusal(cs_call *call) {
    bool downloads = is_download(call);
    if (!downloads && !call->routine->is_wait) {
        if (own.library && (call->request || call->access_count)) own.scope = 0, own.library = NULL;
        return false;
    }
    cs_foreign_call *foreign_call = call->foreign_call;
    bool settled = take_unreported(call, downloads);
    if (!settled && !(foreign_call && foreign_call->has_refusal)) return false;
    if (foreign_call) foreign_call->has_refusal = true, foreign_call->failed_for_earlier |= settled;
    bool may_go_on = !downloads && !foreign_call && cs_caller_of(call)->kind == CS_USER;
    own.library = may_go_on ? call->caller.path : NULL;
    if (!may_go_on) own.scope = 0;
    return true;
}

/* Much code ignores the status and asks for the last error. We set that with a call that must fail. */
void cs_set_last_error(cs_call *call) {
    if (cs_runtime_call) cs_runtime_call->had_fault = true;
    if (!call->get->device_count) return note_error_of_callers_runtime(call);
    call->get->device_count(NULL);
    note_left_error(call, (uintptr_t)call->get->device_count);
}

static void after_fork_in_child(void) { all_held = NULL; }

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}
