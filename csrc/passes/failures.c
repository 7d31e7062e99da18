/* Counts the user's calls that fail, and says how grave each failure is. */
#include <stdio.h>
#include <string.h>

#include "core/image.h"
#include "core/locks.h"
#include "passes.h"

static bool is_among(const int *statuses, int status) {
    while (*statuses && *statuses != status) statuses++;
    return *statuses;
}

/* A static runtime lies inside another library, but imports nothing from the driver. Neither does a
 * bridge, so there it is known by its import of dlmopen. */
static bool may_come_from_static_runtime(const cs_call *call) {
    cs_image image;
    int kind = cs_kind_of_code(call->return_address);
    if (!cs_is_of(call->routine, CS_DRIVER_LIBRARY) || kind > CS_BRIDGE) return false;
    if (!cs_image_at(call->return_address, &image)) return true;
    cs_image_read_symbols(&image);
    return kind == CS_BRIDGE ? cs_image_imports(&image, "dlmopen")
                             : !cs_image_imports(&image, call->routine->name);
}

static bool is_runtimes_own(const cs_routine *routine, int status) {
    return cs_matches_any(routine->library->runtime_probes, routine->name) ||
           is_among(routine->library->runtime_retries, status);
}

static int severity_if_unhandled(cs_call *call, int rule) {
    cs_lock(CS_SCOPE_LOCK);
    const cs_policy *policy = cs_policy_of(call->scope.id);
    int severity = policy ? cs_severity_in(call, policy, rule, CS_PROBABLE) : CS_IGNORED;
    cs_unlock(CS_SCOPE_LOCK);
    return severity;
}

static bool is_misuse(const cs_routine *routine, int status) {
    const cs_library *library = routine->library;
    for (const cs_tried *x = library->tried; x->status; x++)
        if (x->status == status && cs_matches_any(x->routines, routine->name)) return false;
    return is_among(library->misuse, status) &&
           (routine->number >= 0 || cs_matches_any(library->also, routine->name));
}

static bool is_rejection(int status) {
    return status == CUDA_ERROR_INVALID_VALUE || status == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ||
           status == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE || status == CUDA_ERROR_INVALID_CLUSTER_SIZE;
}

static int gravity_of(const cs_call *call, const cs_failed_call *failed) {
    const cs_routine *routine = call->routine;
    /* The runtime of CUDA 12 rejects some launches by itself. */
    if (failed->is_rejection || strstr(routine->name, "LaunchKernel")) return CS_REJECTS_LAUNCH;
    if (is_misuse(routine, failed->status)) return CS_IS_MISUSE;
    return routine->has_data || call->request || call->undecided ? CS_LEAVES_WORK_UNDONE : CS_MAY_BE_MEANT;
}

static void explain(const cs_call *call, cs_failed_call *failed) {
    const cs_request *r = call->attempt;
    if (cs_is_of(call->routine, CS_DRIVER_LIBRARY) || cs_is_of(call->routine, CS_RUNTIME_LIBRARY))
        cs_read_reason(failed->reason, sizeof failed->reason);
    if (!(failed->is_rejection = r && r->function && is_rejection(failed->status) && cs_have_driver()))
        return;
    const cs_kernel *kernel = cs_kernel_of(r->function);
    failed->launch.shape = r->shape;
    if (!kernel) return;
    memcpy(failed->launch.name, kernel->name, sizeof kernel->name);
    cs_ask_limits(kernel, &r->shape, &failed->limits);
}

static void report_fork(cs_call *call) {
    call->fault_count = 0, call->made = true;
    cs_add_fault(call, CS_FORKED_CONTEXT, -1);
    cs_report_faults(call);
}

void cs_note_failure(cs_call *call, int status) {
    const cs_routine *routine = call->routine;
    if (cs_covers_inner_calls(call->outer)) return;
    bool is_inner =
        cs_is_of(routine, CS_DRIVER_LIBRARY) && cs_kind_of_code(call->return_address) == CS_RUNTIME;
    /* That is a gap, and no mistake of the program's. But it must not go on as if a kernel had run. */
    bool is_unsimulated = cs_was_unsimulated && !strstr(routine->name, "Launch");
    cs_was_unsimulated &= is_inner;
    if (!routine->has_status || call->failure_is_noted) return;
    /* A framework's rejected launch is kept too, since it explains the exception that follows. */
    if (!cs_is_foreign(call) && !(call->request && is_rejection(status))) return;
    /* The shared runtime's own function fails next, and only a launch says more from here. */
    if (is_inner && !(call->attempt && is_rejection(status))) return;
    if (is_inner && cs_runtime_call) cs_runtime_call->failure_is_noted = true;
    bool is_polling = status == CUDA_ERROR_NOT_READY,
         is_static = !is_polling && may_come_from_static_runtime(call);
    /* A static runtime does not ask the driver for a launch of such a kernel, so only this shows of it. */
    bool lacks_code = is_static && status == CUDA_ERROR_NO_BINARY_FOR_GPU &&
                      cs_static_launch_seeks_kernel(call->return_address);
    if (is_static && !lacks_code && is_runtimes_own(routine, status)) return;
    /* A binding asks for every function that it knows, and the driver may be older. */
    if (routine->effect.kind == CS_GIVES_FUNCTION && !call->foreign_call) return;
    cs_find_written_name(call);

    cs_failed_call failed = {.status = status, .row = routine->number};
    snprintf(failed.routine, sizeof failed.routine, "%s", (call->written_as ?: routine)->name);
    memcpy(failed.values, call->values, (size_t)routine->argument_count * sizeof *call->values);
    if (!is_polling) explain(call, &failed);
    bool is_query = cs_matches_any(routine->library->queries, routine->name),
         is_direct = call->caller.kind == CS_BRIDGE;
    /* Python code that only asks whether there is a GPU may be able to work without one. */
    if (routine->number >= 0 && !(is_query && is_direct) && !cs_started())
        cs_note_need_of_cuda(is_direct ? 0 : call->caller.address, false);
    if (!call->had_fault && !is_query && cs_forked()) report_fork(call);

    int severity = severity_if_unhandled(call, failed.is_rejection ? CS_LAUNCH_CONFIG : CS_CALL_FAILED);
    bool unreported = !call->had_fault && severity != CS_IGNORED;
    int number = cs_failure_number(&failed, unreported ? severity : CS_IGNORED, call->caller.address,
                                   call->foreign_call ? call->foreign_call->place : 0);
    cs_count_failure(call, number);
    int gravity = lacks_code ? CS_LEAVES_WORK_UNDONE : is_query ? CS_MAY_BE_MEANT : gravity_of(call, &failed);
    if (unreported && !is_polling && !is_unsimulated && !cs_is_sticky(status) && cs_is_foreign(call))
        cs_hold_failure(call, &failed, number, gravity, is_static);
}
