/* Counts the foreign calls that fail, and warns of those that can only be misuse. What the other
 * failures meant is known only when the scope ends, so they are left to Python. */
#include "core/image.h"
#include "core/locks.h"
#include "passes.h"

static bool is_among(const int *statuses, int status) {
    while (*statuses && *statuses != status) statuses++;
    return *statuses;
}

/* A static runtime lies inside the user's library, but imports nothing from the driver. */
static bool may_come_from_runtime(const cs_call *call) {
    if (!*call->routine->library->runtime_retries) return false;
    int kind = cs_kind_of_code(call->return_address);
    cs_image image;
    if (kind == CS_BRIDGE || kind == CS_RUNTIME) return kind == CS_RUNTIME;
    if (!cs_image_at(call->return_address, &image)) return true;
    cs_image_read_symbols(&image);
    return !cs_image_imports(&image, call->routine->name);
}

static bool is_runtimes_own(const cs_call *call, int status) {
    const cs_routine *routine = call->routine;
    return (routine->is_runtimes_probe || is_among(routine->library->runtime_retries, status)) &&
           may_come_from_runtime(call);
}

static bool is_ignored(cs_call *call) {
    cs_lock(CS_SCOPE_LOCK);
    const cs_policy *policy = cs_policy_of(call->scope.id);
    bool ignored = !policy || cs_severity_in(call, policy, CS_CALL_FAILED, CS_ADVICE) == CS_IGNORED;
    cs_unlock(CS_SCOPE_LOCK);
    return ignored;
}

static void warn(cs_call *call, int rule, int status) {
    call->fault_count = 0;
    call->made = true;
    cs_fault *fault = cs_add_fault(call, rule, -1);
    fault->certainty = CS_PROBABLE, fault->error = status;
    cs_report_faults(call);
}

void cs_note_failure(cs_call *call, int status) {
    const cs_routine *routine = call->routine;
    if (!routine->misuse || cs_covers_inner_calls(call->outer) || !cs_is_foreign(call) ||
        is_runtimes_own(call, status))
        return;
    cs_find_written_name(call);
    /* Python code that only asks whether there is a GPU may be able to work without one. */
    bool is_probe = routine->is_query && call->caller.kind == CS_BRIDGE;
    if (!is_probe && !cs_started())
        cs_note_need_of_cuda(call->caller.kind == CS_BRIDGE ? 0 : call->caller.address, false);
    if (!call->had_fault && !routine->is_query) {
        if (cs_forked()) warn(call, CS_FORKED_CONTEXT, status);
        else if (is_among(routine->misuse, status)) warn(call, CS_CALL_FAILED, status);
    }
    const cs_foreign_call *foreign_call = call->foreign_call;
    cs_failure_kind kind = {(int)((call->written_as ? call->written_as : routine) - cs_routines), status,
                            .unreported = !call->had_fault && !is_ignored(call)};
    cs_count_failure(call,
                     cs_failure_number(&kind, call->caller.address, foreign_call ? foreign_call->place : 0));
}
