/* Notices a context that a fault or a fork has made unusable, and says which launch may be why. */
#include <math.h>

#include "passes.h"

static atomic_bool blamed;

static void report(cs_call *call, int error, int rule, bool certain) {
    cs_launches launches;
    if (rule == CS_KERNEL_FAULT) cs_list_suspects(&launches, certain);
    call->fault_count = 0;
    call->made = true; /* it goes through, to fail with its own error */
    cs_add_fault(call, rule, -1)->error = error;
    call->launches = rule == CS_KERNEL_FAULT ? &launches : NULL;
    cs_report_faults(call);
    call->launches = NULL;
    call->fault_count = 0;
}

void cs_report_dead_context(cs_call *call, int error, bool by_this_launch) {
    bool first = !atomic_exchange(&blamed, true) && (by_this_launch || cs_has_suspects());
    report(call, error, first ? CS_KERNEL_FAULT : CS_CONTEXT_POISONED, by_this_launch);
}

/* Neither query waits for the GPU. */
bool cs_check_context(cs_call *call) {
    CUcontext context = NULL;
    if (!cs_have_driver()) return true;
    if (cs_cu.cuCtxGetCurrent(&context) == CUDA_ERROR_NOT_INITIALIZED && cs_forked()) {
        cs_add_fault(call, CS_FORKED_CONTEXT, -1);
        return false;
    }
    if (!context) return true;
    CUstreamCaptureStatus capturing = CU_STREAM_CAPTURE_STATUS_NONE;
    int status = cs_cu.cuStreamIsCapturing(CS_STREAM(call->stream), &capturing);
    call->capturing = capturing || status == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    if (!cs_is_sticky(status)) return true;
    cs_report_dead_context(call, status, false);
    call->undecided = call->context_is_dead = true;
    return false;
}

static int find_fault(uint64_t scope, bool everywhere, double wait_seconds) {
    /* Waiting for the context would break a capture on any stream. */
    if (wait_seconds && cs_any_capture()) wait_seconds = 0;
    int error = cs_sticky_error(everywhere, wait_seconds);
    if (!error && wait_seconds) cs_clear_suspects(), cs_note_wait_for_all();
    if (!cs_is_sticky(error)) return error;
    static const int64_t no_values[CS_MAX_ARGUMENTS];
    static const cs_site nowhere; /* the code that is asking did not launch it */
    cs_call call;
    cs_start_call(&call, &cs_routines[CS_NUMBER_OF_cuLaunchKernel], no_values);
    call.scope.id = scope;
    call.site = &nowhere;
    blamed = true;
    report(&call, error, CS_KERNEL_FAULT, false);
    return error;
}

/* Returns the error that has killed a context, or 0. With `wait`, the caller knows that the context was alive
 * when the scope began, so any fault is this scope's. */
int cs_look_for_fault(uint64_t scope, int wait) {
    if (wait) return find_fault(scope, true, INFINITY);
    return cs_has_suspects() && !blamed ? find_fault(scope, false, 0) : 0;
}

int cs_await_last_kernels(uint64_t scope, double seconds) {
    return !cs_has_suspects() || blamed || find_fault(scope, true, seconds) != CUDA_ERROR_NOT_READY;
}
