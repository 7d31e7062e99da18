/* Reports two uses of memory that conflict: a race, a use after a free, or an escape from a capture. */
#include <stdio.h>

#include "ordering.h"
#include "state/arrays.h"

static cs_step step_of(const cs_use *use) {
    const cs_origin *by = &use->by;
    cs_step step = {by->stream,
                    by->stream_kind,
                    by->routine,
                    use->argument,
                    use->entry,
                    cs_use_writes(use),
                    by->foreign,
                    by->own,
                    by->in_graph,
                    use->somewhere && use->entry >= 0,
                    ""};
    if (by->kernel) snprintf(step.kernel, sizeof step.kernel, "%s", by->kernel->name);
    return step;
}

static int rule_of(int kind) {
    return kind == CS_RACE ? CS_STREAM_RACE : kind >= CS_ESCAPES ? CS_CAPTURE_ESCAPE : CS_USE_AFTER_FREE;
}

bool cs_report_conflict(cs_call *call, const cs_use_pair *pair) {
    const cs_use *later = &pair->later;
    cs_conflict conflict = {pair->kind, -1, step_of(&pair->earlier), step_of(later)};
    cs_array array;
    if (cs_find_array(later->region.address, &array)) conflict.allocator = array.allocator;
    cs_site first = {.address = pair->earlier.by.caller};
    snprintf(first.stack, sizeof first.stack, "%s", pair->earlier.by.stack ?: "");

    call->fault_count = 0;
    cs_fault *fault = cs_add_fault(call, rule_of(pair->kind), -1);
    fault->access.region = later->region;
    fault->access.entry = later->entry;
    fault->access.itemsize = later->itemsize;
    fault->access.writes = later->writes;
    cs_query(later->region.address, call->stream, &fault->access.pointer);
    bool gone = pair->kind == CS_REPLAYS_FREED && fault->access.pointer.kind == CS_INVALID;
    fault->certainty = gone || pair->kind > CS_ESCAPES ? CS_CERTAIN : CS_PROBABLE;
    call->conflict = &conflict;
    call->first_of_conflict = &first;
    call->made |= later->frees; /* frameworks free in destructors, which cannot take a failure */
    bool refused = cs_report_faults(call) && !call->made;
    call->conflict = NULL;
    return refused;
}
