/* Reports what the simulator has seen a kernel do. It calls these from inside the launch. */
#include <string.h>

#include "passes.h"

static double timeout(void) { return cs_innermost_call ? cs_innermost_call->scope.timeout : 0; }

static bool report(const cs_mishap *x) {
    static const int rules[CS_MISHAP_KINDS] = {
        [CS_READ_OUTSIDE] = CS_OUT_OF_BOUNDS, [CS_WROTE_OUTSIDE] = CS_OUT_OF_BOUNDS,
        [CS_RACED] = CS_KERNEL_RACE,          [CS_SPLIT_AT_BARRIER] = CS_DIVERGENT_BARRIER,
        [CS_STRAYED] = CS_OUT_OF_BOUNDS,      [CS_REACHED_HOST] = CS_HOST_POINTER,
        [CS_WAS_MISALIGNED] = CS_MISALIGNED,  [CS_DEADLOCKED] = CS_DIVERGENT_BARRIER,
        [CS_TIMED_OUT] = CS_KERNEL_TIMEOUT};
    cs_call *call = cs_innermost_call;
    if (!call || !call->request) return false;
    int rule = x->kind == CS_STRAYED && !x->space ? CS_INVALID_POINTER : rules[x->kind];
    bool is_probable = x->kind < CS_STRAYED && x->kind != CS_WROTE_OUTSIDE;
    /* The checks before the launch have found this too, no less surely, and let it go on. */
    for (const cs_fault *found = call->faults; found < call->faults + call->fault_count; found++)
        if (found->rule == rule && found->witness.writes == x->first.writes &&
            (is_probable || found->certainty != CS_PROBABLE))
            return false;
    int earlier_count = call->fault_count;
    cs_fault earlier = earlier_count ? call->faults[0] : (cs_fault){0};
    cs_launches launches = {
        .count = 1, .certain = true, .each = {{.shape = {.shared = x->shared, .inside = -1}}}};
    memcpy(launches.each->shape.grid, x->grid, sizeof x->grid);
    memcpy(launches.each->shape.block, x->block, sizeof x->block);
    memcpy(launches.each->name, x->kernel, sizeof x->kernel);
    call->fault_count = 0, call->launches = &launches, call->mishap = x;
    cs_fault *fault = cs_add_fault(call, rule, -1);
    fault->timeout = call->scope.timeout;
    if (is_probable) fault->certainty = CS_PROBABLE;
    bool is_refused = cs_report_faults(call);
    call->fault_count = earlier_count, call->faults[0] = earlier;
    call->launches = NULL, call->mishap = NULL, call->must_fail |= is_refused;
    return is_refused;
}

const cs_listener cs_simulator_listener = {cs_count_unsimulated, timeout, report};
