/* Numbers the places at which calls have failed. A place keeps its number for good, since counts
 * are filed under it. */
#include <string.h>

#include "core/locks.h"
#include "report.h"

/* The last entries are kept for counting without a place, once the others are taken. */
enum { MOST_WITH_PLACE = CS_MAX_FAILURES - 64 };

/* Of several matches, it gives the one that was seen last. A null `stack` matches any. */
static cs_failure *find(cs_ledger *ledger, uint64_t key, const char *stack) {
    cs_failure *found = NULL;
    for (cs_failure *f = ledger->failures; f < ledger->failures + ledger->failure_count; f++)
        if (f->key == key && (!stack || !strcmp(f->site.stack, stack)) &&
            (!found || f->last_stack_ns > found->last_stack_ns))
            found = f;
    return found;
}

static cs_failure *find_or_add(cs_ledger *ledger, const cs_failed_call *call, int severity, uint64_t key,
                               const cs_site *site, int most) {
    cs_failure *f = find(ledger, key, site->stack);
    if (!f && ledger->failure_count < most) {
        f = &ledger->failures[ledger->failure_count];
        *f = (cs_failure){*call, severity != CS_IGNORED, .would_be_error = severity >= CS_ERROR, .key = key,
                          .site = *site};
        if (site->address) cs_take_trace(site->address, &f->trace);
        __atomic_store_n(&ledger->failure_count, ledger->failure_count + 1, __ATOMIC_RELEASE);
    }
    if (f) f->last_stack_ns = cs_now_ns();
    return f;
}

int cs_failure_number(const cs_failed_call *call, int severity, uint64_t caller, uint64_t lines) {
    static const cs_site nowhere;
    uint64_t kind =
        cs_hash_bytes((uint64_t)call->status * 8 + (uint64_t)severity, call->routine, strlen(call->routine));
    uint64_t key = CS_HASH(kind + caller) + lines;
    if (call->is_rejection) key = cs_hash_bytes(key, &call->launch, sizeof call->launch);
    cs_site site;
    cs_lock(CS_LEDGER_LOCK);
    cs_ledger *ledger = cs_current_ledger();
    cs_failure *f = find(ledger, key, NULL);
    if (f ? !lines && cs_stack_is_due(f->seen, f->last_stack_ns) : ledger->failure_count < MOST_WITH_PLACE) {
        cs_name_site(caller, &site);
        cs_python_stack(site.stack, sizeof site.stack);
        f = find_or_add(ledger, call, severity, key, &site, MOST_WITH_PLACE);
    }
    if (!f) f = find_or_add(ledger, call, severity, kind, &nowhere, CS_MAX_FAILURES);
    if (f) f->seen++;
    cs_unlock(CS_LEDGER_LOCK);
    return f ? (int)(f - ledger->failures) : -1;
}
