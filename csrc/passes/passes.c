/* The passes' steps, in the order in which they see a call. They are called by name and not through
 * a table, so that the compiler can make one short path of them. */
#include "passes.h"

/* One error speaks for a whole table of pointers. */
static bool table_was_refused(const cs_call *call, const cs_access *access) {
    for (int i = 0; access->entry >= 0 && access->argument >= 0 && i < call->fault_count; i++)
        if (call->faults[i].argument == access->argument && call->faults[i].access.refused) return true;
    return false;
}

static __attribute__((noinline)) void validate(cs_call *call, cs_access *access) {
    access->refused = table_was_refused(call, access);
    if (!access->refused) cs_validate_parameter(call, access);
    if (!access->refused) cs_validate_shape(call, access);
    if (!access->refused) cs_validate_residency(call, access);
    if (!access->refused) cs_validate_reach(call, access);
    /* An array's own bounds say more than its allocation's, so they come first. */
    if (!access->refused) cs_validate_description(call, access);
    if (!access->refused) cs_validate_array(call, access);
    if (!access->refused) cs_validate_allocation(call, access);
    if (!access->refused) cs_validate_overlaps(call, access);
}

/* Nothing is noted of a framework's own operands, so one that fits a live block can only overlap another. */
void cs_validate(cs_call *call) {
    while (call->validated < call->access_count) {
        cs_access *access = &call->accesses[call->validated++];
        bool is_frameworks = !call->own && !call->fault_count && !cs_is_foreign(call);
        if (is_frameworks && cs_fits_its_block(call, access)) cs_validate_overlaps(call, access);
        else validate(call, access);
    }
}

/* A framework launches, and sets a stream, for nearly every operation. Each concerns only one pass. */
void cs_before(cs_call *call) {
    cs_note_copy(call);
    if (!call->is_repeat) cs_contents_before(call);
    if (!call->is_repeat && call->key) cs_keep_clean_call(call);
    int kind = call->routine->effect.kind;
    if (!kind || kind == CS_SETS_STREAM) return;
    cs_launches_before(call);
    if (kind == CS_LAUNCHES) return;
    cs_kinds_before(call);
    cs_shapes_before(call);
    cs_lifetimes_before(call);
    cs_modules_before(call);
    cs_graphs_before(call);
    cs_waits_before(call);
    cs_collectives_before(call);
    cs_graph_memory_before(call);
}

void cs_after(cs_call *call, int status) {
    int kind = call->routine->effect.kind;
    cs_races_after(call, status);
    if (kind == CS_LAUNCHES) return cs_launches_after(call, status);
    if (kind == CS_SETS_STREAM) return cs_lifetimes_after(call, status);
    cs_waits_after(call, status);
    cs_kinds_after(call, status);
    if (!kind) return;
    cs_graph_memory_after(call);
    cs_shapes_after(call, status);
    cs_lifetimes_after(call, status);
    cs_modules_after(call, status);
    cs_launches_after(call, status);
    cs_graphs_after(call, status);
    cs_poison_after(call, status);
}
