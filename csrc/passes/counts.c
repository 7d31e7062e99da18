/* Counts calls as checked or unchecked: for the process, and for a wrapped library. */
#include "core/locks.h"
#include "passes.h"
#include "state/signatures.h"

typedef struct {
    int routine, caller;
    uint64_t checked, unchecked, foreign_unchecked, exact, inexact, unowned;
} counts;

static void add(uint64_t *total, uint64_t amount) {
    if (amount) __atomic_fetch_add(total, amount, __ATOMIC_RELAXED);
}

static void add_all(cs_tally *tally, const counts *c) {
    add(&tally->checked[c->routine], c->checked);
    add(&tally->by_caller[c->caller], c->checked);
    add(&tally->unchecked[c->routine], c->unchecked);
    add(&tally->foreign_unchecked[c->routine], c->foreign_unchecked);
    add(&tally->exact, c->exact);
    add(&tally->inexact, c->inexact);
    add(&tally->unowned, c->unowned);
}

static void count(const cs_scope_facts *scope, const counts *c) {
    add_all(&cs_current_ledger()->tally, c);
    if (!scope->wrapped) return;
    cs_lock(CS_SCOPE_LOCK);
    const cs_policy *policy = cs_policy_of(scope->id);
    if (policy && policy->tally) add_all(policy->tally, c);
    cs_unlock(CS_SCOPE_LOCK);
}

void cs_count_call(cs_call *call) {
    counts c = {.routine = call->routine->number,
                .caller = call->own ? cs_own_caller_number() : cs_caller_of(call)->number,
                .checked = call->decided || call->fault_count || !call->undecided,
                .unchecked = call->undecided};
    c.foreign_unchecked = call->undecided && !call->own && !call->context_is_dead && cs_is_foreign(call);
    for (const cs_access *x = call->accesses; x < call->accesses + call->access_count; x++) {
        if (x->by_mode || (x->refused && !x->exact)) continue;
        bool exact = call->own || (x->exact && x->sized);
        c.exact += exact, c.inexact += !exact;
        c.unowned |= !exact && !x->exact && x->pointer.kind == CS_DEVICE && cs_is_foreign(call);
    }
    count(&call->scope, &c);
}

static void count_one(const cs_scope_facts *scope, size_t offset) {
    add((uint64_t *)((char *)&cs_current_ledger()->tally + offset), 1);
    if (!scope->wrapped) return;
    cs_lock(CS_SCOPE_LOCK);
    const cs_policy *policy = cs_policy_of(scope->id);
    if (policy && policy->tally) add((uint64_t *)((char *)policy->tally + offset), 1);
    cs_unlock(CS_SCOPE_LOCK);
}

void cs_count_in(const cs_call *call, size_t offset) { count_one(&call->scope, offset); }

_Thread_local bool cs_was_unsimulated;

void cs_count_unsimulated(const char *what) {
    cs_was_unsimulated = cs_watching();
    cs_scope_facts scope;
    if (cs_watching() && cs_find_scope((uintptr_t)__builtin_return_address(0), &scope))
        count_one(&scope, offsetof(cs_tally, unsimulated) + cs_unsimulated_number(what) * sizeof(uint64_t));
}

void cs_count_launch(cs_call *call) {
    const cs_signature *signature = call->signature;
    cs_count_in(call, offsetof(cs_tally, launches));
    if (!signature || signature->of_a_library) return;
    cs_count_in(call, offsetof(cs_tally, foreign_launches));
    size_t reading = (size_t)(cs_caller_of(call)->number * CS_READING_COUNT + call->request->reading);
    cs_count_in(call, offsetof(cs_tally, readings) + reading * sizeof(uint64_t));
    if (signature->typed) cs_count_in(call, offsetof(cs_tally, typed_launches));
    if (signature->damaged && !call->request->footprint)
        cs_count_in(call, offsetof(cs_tally, damaged_launches));
}

void cs_count_failure(cs_call *call, int number) {
    size_t at = number < 0 ? CS_MAX_FAILURES : (size_t)number;
    cs_count_in(call, offsetof(cs_tally, failed) + at * sizeof(uint64_t));
}

void cs_count_unchecked(cs_call *call, int number) {
    count(&call->scope,
          &(counts){.routine = number, .unchecked = 1, .foreign_unchecked = cs_is_foreign(call)});
}
