/* The guards and wrapped calls that are open, and which of them a call belongs to. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "arrays.h"
#include "core/locks.h"
#include "state.h"

typedef struct scope {
    struct scope *older;
    uint64_t id;
    cs_policy policy; /* with all that it inherits */
    pthread_t thread;
    const cs_owner *owners; /* a wrapped call's, for its worker threads */
    int kind, owner_count;
    bool news, inherited, paused;
} scope;

atomic_int cs_open_scopes;
atomic_ulong cs_generation = 1;
_Thread_local cs_crossing *cs_innermost_crossing;

static scope *newest;

#define EACH_SCOPE(s) for (scope *s = newest; s; s = s->older)

static void lock(void) { cs_lock(CS_SCOPE_LOCK); }
static void unlock(void) { cs_unlock(CS_SCOPE_LOCK); }

static bool on_this_thread(const scope *s) {
    return s->kind != CS_WHOLE_PROCESS && pthread_equal(s->thread, pthread_self());
}

static scope **link_to(uint64_t id) {
    scope **link = &newest;
    while (*link && (*link)->id != id) link = &(*link)->older;
    return link;
}

/* Under `deep`, the map keeps the Python stacks of each array's birth and death. */
static void count_deep(const scope *s, int change) {
    static int deep_scopes;
    if (s->policy.flags & CS_DEEP) cs_keep_array_stacks((deep_scopes += change) ? cs_python_stack : NULL);
}

static void close_scope(scope **link) {
    scope *s = *link;
    *link = s->older;
    count_deep(s, -1);
    cs_open_scopes--;
    cs_generation++;
    free(s->policy.ignores);
    free(s);
}

static void close_each(bool (*is_over)(const scope *)) {
    lock();
    for (scope **link = &newest; *link;)
        if (is_over(*link)) close_scope(link);
        else link = &(*link)->older;
    unlock();
}

static bool never_returns(const scope *s) { return s->kind == CS_WRAPPED_CALL && !on_this_thread(s); }
static bool is_inner(const scope *s) { return s->kind != CS_WHOLE_PROCESS; }

static void after_fork_in_child(void) {
    close_each(never_returns);
    EACH_SCOPE (s) s->inherited = true;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* At interpreter shutdown, after which nobody could raise what these refuse. */
void cs_leave_inner_scopes(void) { close_each(is_inner); }

/* Crossings draw on the same numbers, which therefore tell what began inside which. */
uint64_t cs_new_scope_id(void) {
    static atomic_ulong last;
    return atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
}

const cs_policy *cs_policy_of(uint64_t id) {
    const scope *s = *link_to(id);
    return s ? &s->policy : NULL;
}

int cs_scope_enter(uint64_t id, uint64_t enclosing, const cs_policy *policy, int kind) {
    scope *s = malloc(sizeof *s);
    if (!s) return false;
    *s = (scope){.id = id, .thread = pthread_self(), .kind = kind};
    lock();
    bool entered = cs_inherit(policy, cs_policy_of(enclosing), &s->policy);
    if (entered) {
        s->older = newest;
        newest = s;
        count_deep(s, 1);
        cs_open_scopes++;
        cs_generation++;
    }
    unlock();
    if (!entered) free(s);
    return entered;
}

int cs_scope_leave(uint64_t id) {
    lock();
    scope **link = link_to(id);
    bool news = *link && (*link)->news;
    if (*link) close_scope(link);
    unlock();
    return news;
}

/* A guard that resumes becomes the innermost of the thread that it resumes on. */
void cs_scope_pause(uint64_t id, int paused) {
    lock();
    scope **link = link_to(id), *s = *link;
    if (s && !(s->paused = paused)) {
        *link = s->older;
        s->older = newest, newest = s;
        s->thread = pthread_self();
    }
    cs_generation++;
    unlock();
}

/* A thread's own innermost guard, or else the newest of any thread, or else a paused one: that
 * may be waiting for the thread or task that is calling. */
static scope *best_guard(const uint64_t *excluded, int count) {
    scope *running = NULL, *paused = NULL;
    EACH_SCOPE (s) {
        bool eligible = s->kind != CS_WRAPPED_CALL;
        for (int i = 0; i < count; i++) eligible &= s->id != excluded[i];
        if (!eligible) continue;
        if (!s->paused && on_this_thread(s)) return s;
        if (!s->paused && !running) running = s;
        if (s->paused && !paused) paused = s;
    }
    return running ? running : paused;
}

uint64_t cs_guard_except(const uint64_t *ids, int count) {
    lock();
    const scope *guard = best_guard(ids, count);
    uint64_t id = guard ? guard->id : 0;
    unlock();
    return id;
}

uint64_t cs_current_guard(void) {
    static _Thread_local struct {
        unsigned long generation;
        uint64_t id;
    } cached;
    __auto_type last = CS_OF_THREAD(cached);
    unsigned long generation = cs_generation;
    if (last->generation != generation) last->id = cs_guard_except(NULL, 0);
    last->generation = generation;
    return last->id;
}

/* A library's own worker thread works for the wrapped call that is waiting for it. */
static scope *call_waiting_for(uint64_t caller, scope *guard) {
    scope *any = NULL;
    EACH_SCOPE (s) {
        if (s->kind != CS_WRAPPED_CALL) continue;
        if (caller >= s->policy.low && caller < s->policy.high) return s;
        if (!any) any = s;
    }
    return guard ? guard : any;
}

static scope *scope_for(uint64_t caller) {
    const cs_crossing *crossing = cs_innermost_crossing;
    uint64_t chosen = crossing ? crossing->guard : 0;
    /* Python's choice gives way to a scope that began inside the call, and to a wrapped call. */
    EACH_SCOPE (s)
        if (on_this_thread(s) && !s->paused &&
            (!chosen || s->id >= crossing->id || (s->kind == CS_WRAPPED_CALL && s->id > chosen)))
            return s;
    if (chosen == CS_NO_GUARD) return NULL;
    if (chosen && *link_to(chosen)) return *link_to(chosen);
    scope *guard = best_guard(NULL, 0);
    return cs_on_python_thread() ? guard : call_waiting_for(caller, guard);
}

static bool any_wrapped_call(void) {
    EACH_SCOPE (s)
        if (s->kind == CS_WRAPPED_CALL) return true;
    return false;
}

bool cs_find_scope_in(const cs_crossing *crossing, uint64_t caller, cs_scope_facts *found) {
    /* While only guards are open, a thread's scope does not depend on the call. */
    static _Thread_local struct {
        unsigned long generation;
        cs_scope_facts facts;
    } cached;
    __auto_type last = CS_OF_THREAD(cached);
    bool chosen = crossing && crossing->guard;
    if (last->generation == cs_generation && !chosen) {
        *found = last->facts;
        return true;
    }
    lock();
    const scope *s = scope_for(caller);
    if (s) {
        *found = last->facts = (cs_scope_facts){s->id, s->policy.flags, s->policy.timeout,
                                                s->kind == CS_WRAPPED_CALL, s->owner_count > 0};
        last->generation = chosen || any_wrapped_call() ? 0 : cs_generation;
    }
    unlock();
    return s != NULL;
}

unsigned cs_current_flags(void) {
    cs_scope_facts found;
    return cs_watching() && cs_find_scope(0, &found) ? found.flags : 0;
}

unsigned cs_flags_of(uint64_t id) {
    lock();
    const cs_policy *policy = cs_policy_of(id);
    unsigned flags = policy ? policy->flags : 0;
    unlock();
    return flags;
}

/* What our own calls demand where device memory is due. */
int cs_device_side(void) { return cs_current_flags() & CS_ALLOW_PAGEABLE ? CS_ANYWHERE : CS_ON_DEVICE; }

int cs_severity_under(const cs_policy *policy, uint64_t enclosing, int rule, int certainty,
                      const char *routine, const char *library) {
    cs_policy merged;
    lock();
    bool whole = cs_inherit(policy, cs_policy_of(enclosing), &merged);
    unlock();
    int severity = cs_severity(whole ? &merged : policy, rule, certainty, routine, library);
    free(merged.ignores);
    return severity;
}

/* They must stay until the scope is left. */
void cs_lend_owners(uint64_t id, const cs_owner *owners, int count) {
    lock();
    scope *s = *link_to(id);
    if (s) s->owners = owners, s->owner_count = count;
    unlock();
}

cs_owner *cs_copy_owners(uint64_t id, int *count) {
    lock();
    const scope *s = *link_to(id);
    cs_owner *copy = s && s->owner_count ? malloc((size_t)s->owner_count * sizeof *copy) : NULL;
    *count = copy ? s->owner_count : 0;
    if (copy) memcpy(copy, s->owners, (size_t)*count * sizeof *copy);
    unlock();
    return copy;
}

const cs_policy *cs_keep_scope(uint64_t *id, uint64_t caller) {
    scope *s = *link_to(*id);
    if (!s && !(s = scope_for(caller))) return NULL;
    *id = s->id;
    s->news = true;
    return &s->policy;
}

void cs_note_news(uint64_t id) {
    lock();
    scope *s = *link_to(id);
    if (s) s->news = true;
    unlock();
}

/* A guard that came through fork may never be left: multiprocessing ends its children by _exit. */
bool cs_scope_unattended(uint64_t id) {
    const scope *s = *link_to(id);
    return s && s->inherited && s->kind != CS_WRAPPED_CALL;
}
