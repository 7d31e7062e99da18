/* Under `sanitize` the frameworks' pools are off, so each array has an allocation of its own. This
 * does for graphs what a pool would: it may allocate during a capture, and it keeps what a graph may
 * use, which is whatever was allocated or freed during one. */
#include "passes.h"
#include "state/arrays.h"

static atomic_bool wanted;

void cs_keep_memory_for_graphs(void) { wanted = true; }

static bool stands_in_for_pool(cs_call *call, int effect) {
    return wanted && call->routine->effect.kind == effect && call->routine->effect.side == CS_ON_DEVICE &&
           !call->has_stream && !call->outer && !call->own && cs_caller_of(call)->kind == CS_FRAMEWORK;
}

bool cs_skips_free(cs_call *call) {
    cs_array array;
    return stands_in_for_pool(call, CS_FREES) &&
           (cs_any_capture() || (cs_find_allocation(cs_subject(call), &array) && array.born_in_capture));
}

void cs_graph_memory_before(cs_call *call) {
    call->is_relaxed = stands_in_for_pool(call, CS_ALLOCATES) && cs_have_driver();
    if (call->is_relaxed) call->capture_mode = cs_relax_capture_mode();
}

void cs_graph_memory_after(cs_call *call) {
    if (call->is_relaxed) cs_restore_capture_mode(call->capture_mode);
}
