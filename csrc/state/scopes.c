/* The guards and wrapped calls that are open, and which of them a call belongs to. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "arrays.h"
#include "core/locks.h"
#include "state.h"
#include "table.h"

typedef struct scope {
    cs_node node; /* its key is the scope's number */
    LIST_ENTRY(scope) in_list;
    TAILQ_ENTRY(scope) in_greenlet;
    uint64_t rank;   /* when it began, or last resumed */
    uint64_t parent; /* the guard whose code this one runs inside, or 0 */
    uint64_t greenlet;
    cs_policy policy; /* with all that it inherits */
    pthread_t thread;
    int kind;
    bool needs_settling, inherited, paused, switched_out;
    cs_unreported unreported;
} scope;

typedef struct {
    cs_node node;
    TAILQ_HEAD(, scope) guards;
} greenlet;

/* Each list has its newest first. There may be thousands of tasks, so their guards stand apart. */
enum { STEADY, PAUSABLE, PAUSED, CALLS, LISTS };
static LIST_HEAD(, scope) lists[LISTS];
static cs_table scopes, greenlets;
static _Thread_local uint64_t running_greenlet; /* 0 for the thread's own stack */

atomic_int cs_open_scopes;
atomic_ulong cs_generation = 1;
_Thread_local cs_foreign_call *cs_innermost_foreign_call;

#define EACH_SCOPE(s, list) for (scope *s = LIST_FIRST(&lists[list]); s; s = LIST_NEXT(s, in_list))

static void lock(void) { cs_lock(CS_SCOPE_LOCK); }
static void unlock(void) { cs_unlock(CS_SCOPE_LOCK); }

static scope *find(uint64_t id) { return cs_table_find(&scopes, id); }

static bool on_this_thread(const scope *s) {
    return s->kind != CS_WHOLE_PROCESS && pthread_equal(s->thread, pthread_self());
}

static void put_first(scope *s) {
    int list = s->kind == CS_PAUSABLE_GUARD ? PAUSABLE : STEADY;
    if (s->paused || s->switched_out) list = PAUSED;
    if (s->kind == CS_WRAPPED_CALL) list = CALLS;
    LIST_INSERT_HEAD(&lists[list], s, in_list);
    s->rank = cs_new_scope_id();
    cs_generation++;
}

static void leave_greenlet(scope *s) {
    greenlet *g = s->greenlet ? cs_table_find(&greenlets, s->greenlet) : NULL;
    if (g) TAILQ_REMOVE(&g->guards, s, in_greenlet);
    if (g && TAILQ_EMPTY(&g->guards)) cs_table_drop(&greenlets, s->greenlet);
    s->greenlet = 0, s->switched_out = false;
}

static void run_here(scope *s) {
    leave_greenlet(s);
    s->thread = pthread_self();
    if (!running_greenlet || s->kind == CS_WRAPPED_CALL || s->kind == CS_WHOLE_PROCESS) return;
    greenlet *g = cs_table_find(&greenlets, running_greenlet);
    if (!g && (g = cs_table_put(&greenlets, running_greenlet, sizeof *g))) TAILQ_INIT(&g->guards);
    if (!g) return;
    TAILQ_INSERT_TAIL(&g->guards, s, in_greenlet);
    s->greenlet = running_greenlet;
}

/* Under `deep`, the map keeps the Python stacks of each array's birth and death. */
static void count_deep(const scope *s, int change) {
    static int deep_scopes;
    if (s->policy.flags & CS_DEEP) cs_keep_array_stacks((deep_scopes += change) ? cs_python_stack : NULL);
}

static void close_scope(scope *s) {
    LIST_REMOVE(s, in_list);
    leave_greenlet(s);
    count_deep(s, -1);
    cs_open_scopes--;
    cs_generation++;
    free(s->policy.ignores);
    cs_table_drop(&scopes, s->node.key);
}

static void close_each(bool (*is_over)(const scope *)) {
    lock();
    for (int list = 0; list < LISTS; list++)
        for (scope *s = LIST_FIRST(&lists[list]), *next; s; s = next) {
            next = LIST_NEXT(s, in_list);
            if (is_over(s)) close_scope(s);
        }
    unlock();
}

static bool never_returns(const scope *s) { return s->kind == CS_WRAPPED_CALL && !on_this_thread(s); }
static bool is_inner(const scope *s) { return s->kind != CS_WHOLE_PROCESS; }

static void after_fork_in_child(void) {
    close_each(never_returns);
    for (int list = 0; list < LISTS; list++)
        EACH_SCOPE (s, list) s->inherited = true, s->unreported = (cs_unreported){0};
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* At interpreter shutdown, after which nobody could raise what these refuse. */
void cs_leave_inner_scopes(void) { close_each(is_inner); }

/* Foreign calls draw on the same numbers, which therefore tell what began inside which. */
uint64_t cs_new_scope_id(void) {
    static atomic_ulong last;
    return atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
}

const cs_policy *cs_policy_of(uint64_t id) {
    const scope *s = find(id);
    return s ? &s->policy : NULL;
}

cs_unreported *cs_unreported_in(uint64_t id, uint64_t *parent) {
    scope *s = find(id);
    *parent = s ? s->parent : 0;
    return s ? &s->unreported : NULL;
}

int cs_scope_enter(uint64_t id, uint64_t enclosing, const cs_policy *policy, int kind) {
    cs_policy merged;
    lock();
    const scope *outer = find(enclosing);
    bool inherited = cs_inherit(policy, outer ? &outer->policy : NULL, &merged);
    scope *s = inherited ? cs_table_put(&scopes, id, sizeof *s) : NULL;
    if (s) {
        s->policy = merged, s->kind = kind;
        /* Another thread's guard passes on its settings, but this one does not run inside it. */
        if (outer)
            s->parent = outer->kind == CS_WHOLE_PROCESS || on_this_thread(outer) ? enclosing : outer->parent;
        run_here(s);
        put_first(s);
        count_deep(s, 1);
        cs_open_scopes++;
    }
    unlock();
    if (!s) free(merged.ignores);
    return s != NULL;
}

int cs_scope_leave(uint64_t id) {
    lock();
    scope *s = find(id);
    bool needs_settling = s && s->needs_settling;
    if (s) close_scope(s);
    unlock();
    return needs_settling;
}

/* A guard that resumes becomes the innermost of the thread that it resumes on. */
void cs_scope_pause(uint64_t id, int paused) {
    lock();
    scope *s = find(id);
    if (s) {
        if (!(s->paused = paused)) run_here(s);
        LIST_REMOVE(s, in_list);
        put_first(s);
    }
    unlock();
}

static void switch_guards(uint64_t key, bool out) {
    greenlet *g = cs_table_find(&greenlets, key);
    for (scope *s = g ? TAILQ_FIRST(&g->guards) : NULL; s; s = TAILQ_NEXT(s, in_greenlet)) {
        s->switched_out = out;
        LIST_REMOVE(s, in_list);
        put_first(s);
    }
}

void cs_switch_greenlet(uint64_t key) {
    lock();
    switch_guards(running_greenlet, true);
    switch_guards(running_greenlet = key, false);
    unlock();
}

static scope *newer(scope *a, scope *b) { return !a || (b && b->rank > a->rank) ? b : a; }

static scope *first_of(int list, bool of_this_thread) {
    EACH_SCOPE (s, list)
        if (on_this_thread(s) == of_this_thread) return s;
    return NULL;
}

/* A thread's own innermost guard, or else the newest of any thread, or else a paused one: that
 * may be waiting for the thread or task that is calling. */
static scope *best_guard(void) {
    return newer(first_of(STEADY, true), first_of(PAUSABLE, true))
               ?: newer(LIST_FIRST(&lists[STEADY]), LIST_FIRST(&lists[PAUSABLE]))
               ?: LIST_FIRST(&lists[PAUSED]);
}

static uint64_t number_of(const scope *s) { return s ? s->node.key : 0; }

uint64_t cs_steady_guard(int or_other_threads) {
    lock();
    scope *guard = first_of(STEADY, true);
    if (!guard)
        guard = newer(LIST_FIRST(&lists[STEADY]), or_other_threads ? first_of(PAUSABLE, false) : NULL);
    if (!guard && or_other_threads) guard = first_of(PAUSED, false);
    uint64_t id = number_of(guard);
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
    if (last->generation != generation) {
        lock();
        last->id = number_of(best_guard());
        unlock();
    }
    last->generation = generation;
    return last->id;
}

/* A library's own worker thread works for the wrapped call that is waiting for it. */
static scope *call_waiting_for(uint64_t caller, scope *guard) {
    EACH_SCOPE (s, CALLS)
        if (caller >= s->policy.low && caller < s->policy.high) return s;
    return guard ? guard : LIST_FIRST(&lists[CALLS]);
}

/* This thread's innermost running guard, of those that began after this number was drawn. */
static scope *begun_since(uint64_t number) {
    scope *found = NULL;
    for (int list = STEADY; list <= PAUSABLE; list++)
        for (scope *s = LIST_FIRST(&lists[list]); s && s->rank > number; s = LIST_NEXT(s, in_list))
            if (on_this_thread(s) && s->node.key > number) {
                found = newer(found, s);
                break;
            }
    return found;
}

static scope *scope_for(uint64_t caller) {
    const cs_foreign_call *foreign_call = cs_innermost_foreign_call, *wrapped = foreign_call;
    while (wrapped && !wrapped->is_wrapped) wrapped = wrapped->outer;
    uint64_t chosen = foreign_call ? foreign_call->guard : 0;
    /* Python's choice gives way to a scope that began inside the call, and to a wrapped call. */
    scope *call = wrapped && (wrapped == foreign_call || wrapped->id > chosen) ? find(wrapped->id) : NULL;
    scope *own = newer(call, begun_since(chosen ? foreign_call->id : 0));
    if (own || chosen == CS_NO_GUARD) return own;
    if (chosen && find(chosen)) return find(chosen);
    return cs_on_python_thread() ? best_guard() : call_waiting_for(caller, best_guard());
}

bool cs_find_scope_in(const cs_foreign_call *foreign_call, uint64_t caller, cs_scope_facts *found) {
    /* While only guards are open, a thread's scope does not depend on the call. */
    static _Thread_local struct {
        unsigned long generation;
        cs_scope_facts facts;
    } cached;
    __auto_type last = CS_OF_THREAD(cached);
    bool chosen = foreign_call && foreign_call->guard;
    if (last->generation == cs_generation && !chosen) {
        *found = last->facts;
        return true;
    }
    lock();
    const scope *s = scope_for(caller);
    if (s) {
        *found = last->facts =
            (cs_scope_facts){s->node.key, s->policy.flags, s->policy.timeout, s->kind == CS_WRAPPED_CALL};
        last->generation = chosen || !LIST_EMPTY(&lists[CALLS]) ? 0 : cs_generation;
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

const cs_policy *cs_keep_scope(uint64_t *id, uint64_t caller) {
    scope *s = find(*id);
    if (!s && !(s = scope_for(caller))) return NULL;
    *id = s->node.key;
    s->needs_settling = true;
    return &s->policy;
}

void cs_note_new_handle(uint64_t id) {
    lock();
    scope *s = find(id);
    if (s) s->needs_settling = true;
    unlock();
}

/* A guard that came through fork may never be left: multiprocessing ends its children by _exit. */
bool cs_scope_is_inherited(uint64_t id) {
    const scope *s = find(id);
    return s && s->inherited && s->kind != CS_WRAPPED_CALL;
}
