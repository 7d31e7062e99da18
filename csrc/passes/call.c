/* The making of a call's lists of accesses and faults. */
#include <stdlib.h>
#include <string.h>

#include "passes.h"
#include "state/modules.h"

_Thread_local cs_call *cs_innermost_call, *cs_runtime_call;

void cs_start_call(cs_call *call, const cs_routine *routine, const int64_t *values) {
    __builtin_memset(call, 0, offsetof(cs_call, own_request));
    call->routine = routine;
    call->covers_inner_calls = routine->library->covers_inner_calls;
    call->values = values;
    call->foreign_call = cs_innermost_foreign_call;
    call->handle.device = -1;
    call->accesses = call->few;
    call->access_room = CS_LENGTH(call->few);
}

void cs_drop_call(cs_call *call) {
    if (call->request) cs_release_footprint(call->request->footprint);
    if (call->accesses != call->few) free(call->accesses);
}

void cs_find_caller(cs_call *call) {
    const cs_call *runtime_call = cs_runtime_call;
    cs_identify_caller(call->caller.address, runtime_call ? runtime_call->return_address : 0,
                       call->foreign_call, &call->caller);
}

void cs_follow_kernels_origin(cs_call *call, CUfunction function) {
    if (!cs_has_compiled_modules || cs_caller_of(call)->kind > CS_FRAMEWORK || call->caller.kind == CS_USER)
        return;
    const cs_kernel *kernel = cs_kernel_of(function);
    if (kernel && kernel->compiler) call->caller.kind = CS_BRIDGE, call->caller.number = kernel->compiler - 1;
}

uint64_t cs_packed_buffer(const cs_request *request, const char **buffer) {
    enum { FIRST_PAGE = 4096 };
    size_t size = 0;
    *buffer = NULL;
    for (void **entry = request->extra; entry && *entry; entry += 2) {
        if ((uintptr_t)*entry == CS_BUFFER_POINTER) *buffer = entry[1];
        /* The size goes by its address, and a size in place of that lies in the first page. */
        if ((uintptr_t)*entry == CS_BUFFER_SIZE && (uintptr_t)entry[1] > FIRST_PAGE)
            size = *(size_t *)entry[1];
    }
    return size;
}

bool cs_grow_accesses(cs_call *call) {
    size_t bytes = (size_t)call->access_room * sizeof(cs_access);
    cs_access *more = call->access_room < INT32_MAX / 2 ? malloc(2 * bytes) : NULL;
    call->undecided |= !more;
    if (!more) return false;
    memcpy(more, call->accesses, bytes);
    if (call->accesses != call->few) free(call->accesses);
    call->accesses = more;
    call->access_room *= 2;
    return true;
}

/* With no room left, the newest takes the place of the last. */
cs_fault *cs_add_fault(cs_call *call, int rule, int argument) {
    if (call->fault_count < CS_MAX_FAULTS) call->fault_count++;
    cs_fault *fault = &call->faults[call->fault_count - 1];
    *fault = (cs_fault){.rule = rule,
                        .argument = argument,
                        .other_argument = -1,
                        .device = -1,
                        .access = {.entry = -1, .attribute = -1, .ld_argument = -1},
                        .array = {.allocator = -1}};
    if (argument >= 0) fault->value = call->values[argument];
    return fault;
}

cs_fault *cs_refuse(cs_call *call, cs_access *access, int rule) {
    cs_fault *fault = cs_add_fault(call, rule, access->argument);
    access->refused = true;
    fault->access = *access;
    return fault;
}

cs_fault *cs_doubt(cs_call *call, cs_access *access, int rule, int certainty) {
    if (certainty == CS_PROBABLE && !cs_is_foreign(call)) return NULL;
    /* One fault speaks for a whole table, and none may push out a certain one. */
    for (int i = 0; i < call->fault_count; i++)
        if (call->faults[i].argument == access->argument && call->faults[i].rule == rule &&
            (!call->signature || call->faults[i].access.entry == access->entry))
            return NULL;
    if (call->fault_count == CS_MAX_FAULTS) return NULL;
    cs_fault *fault = cs_add_fault(call, rule, access->argument);
    fault->certainty = certainty;
    fault->access = *access;
    return fault;
}
