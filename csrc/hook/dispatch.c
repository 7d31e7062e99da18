/* What every thunk does around the original function: read, validate, call, record. */
#include <errno.h>

#include "hook.h"

/* cuBLAS calls cuBLASLt and the driver with pointers that were just checked. Of such calls only
 * the launches matter, and those in detail only if we wait for them. */
static bool is_covered(cs_call *outer, const cs_routine *routine) {
    if (!cs_covers_inner_calls(outer)) return false;
    if (routine->effect.kind != CS_LAUNCHES) return true;
    if (outer->scope.flags & CS_DEEP || outer->scope.timeout > 0) return false;
    if (!outer->capturing && !outer->launched) cs_suspect_routine(outer->routine);
    return outer->launched = true;
}

/* libffi writes only four bytes for an int on the stack, and the others keep what they held. */
static void check_narrow_arguments(cs_call *call, const cs_foreign_call *foreign_call) {
    for (int i = 0; foreign_call->narrow >> i && i < call->routine->argument_count; i++) {
        bool changed = call->values[i] != (int32_t)call->values[i];
        if (foreign_call->narrow >> i & 1 && changed) cs_add_fault(call, CS_TRUNCATED_ARGUMENT, i);
    }
    for (int i = 0; foreign_call->declared_narrow >> i && !call->fault_count; i++)
        if (foreign_call->declared_narrow >> i & 1)
            cs_add_fault(call, CS_TRUNCATED_ARGUMENT, i)->certainty = CS_PROBABLE;
}

/* False if the call is refused. */
static bool check(cs_call *call, int slot, void (*read)(cs_call *)) {
    const cs_foreign_call *foreign_call = call->foreign_call;
    bool refused = false;
    if (foreign_call && foreign_call->function == (uintptr_t)cs_originals[slot].thunk) {
        if ((refused = foreign_call->refused)) cs_note_refused_foreign_call(call, foreign_call->place);
        else check_narrow_arguments(call, foreign_call);
        if (call->fault_count) refused = cs_report_faults(call);
        call->fault_count = 0;
    }
    if (!refused) {
        read(call);
        cs_validate(call);
        refused = call->is_refused || (call->fault_count && cs_report_faults(call));
    }
    if (call->routine->has_data) cs_count_call(call);
    if (call->routine->effect.kind == CS_LAUNCHES && !call->outer) cs_count_launch(call);
    if (refused && cs_runtime_call) cs_runtime_call->had_fault = true;
    if (refused) return false;
    if (cs_covers_inner_calls(call->outer)) return true;
    /* A wait is still made, since the program may free what the GPU is using. A download is not. */
    if (cs_has_refused && (call->must_fail = cs_fails_for_refusal(call)) && !call->routine->is_wait)
        return cs_set_last_error(call), cs_miss_work(), false;
    if ((call->is_skipped = cs_skips_free(call))) return false;
    return cs_joins_group(call) || cs_order_call(call);
}

static __attribute__((noinline)) bool begin(cs_call *call, int slot, void (*read)(cs_call *), void *caller,
                                            const int64_t *values, bool covered) {
    cs_call **innermost = call->innermost, *outer = *innermost;
    const cs_routine *routine = &cs_routines[slot / CS_COPIES];
    int saved = errno;
    cs_start_call(call, routine, values);
    call->get = &cs_originals[slot].get;
    call->caller.address = call->return_address = (uintptr_t)caller;
    call->outer = outer;
    if (routine->per_thread) call->stream = (uintptr_t)CU_STREAM_PER_THREAD;
    call->innermost = innermost;
    bool goes_on = true;
    if (!covered && cs_watching() &&
        cs_find_scope_in(call->foreign_call, call->caller.address, &call->scope)) {
        *innermost = call;
        goes_on = check(call, slot, read);
    } else if (!routine->changes_state) {
        cs_miss_work();
    }
    if (goes_on) cs_before(call);
    else *innermost = outer, cs_drop_call(call);
    errno = saved;
    return goes_on;
}

/* Most calls are a library's own, inside one that was checked, and leave at once. */
bool cs_begin(cs_call *call, int slot, void (*read)(cs_call *), void *caller, const int64_t *values) {
    const cs_routine *routine = &cs_routines[slot / CS_COPIES];
    call->innermost = CS_OF_THREAD(cs_innermost_call);
    call->routine = NULL;
    bool covered = is_covered(*call->innermost, routine);
    return (covered && !routine->changes_state) || begin(call, slot, read, caller, values, covered);
}

bool cs_end(cs_call *call, int status, void (*record)(cs_call *)) {
    if (!call->routine) return true;
    if (status && status == call->routine->library->pending) status = 0;
    if (call->routine->effect.kind || call->routine->makes_kind || call->lane) {
        int saved = errno;
        cs_after(call, status);
        if (record && !status) record(call);
        if (call->routine->effect.kind == CS_GIVES_FUNCTION && !status) cs_hook_given_function(call);
        errno = saved;
    }
    cs_note_outcome(call, status);
    bool fails = call->must_fail && !status;
    if (fails) cs_set_last_error(call);
    *call->innermost = call->outer;
    cs_drop_call(call);
    return !fails;
}
