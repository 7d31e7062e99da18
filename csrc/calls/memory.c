/* Our own allocations and copies. */
#include "calls.h"

int cs_allocate(int device, uint64_t bytes, uint64_t *address) {
    bool pushed;
    int status = cs_enter_device(device, &pushed);
    if (status) return status;
    CUdeviceptr allocated = 0;
    const int64_t values[] = {(intptr_t)&allocated, (int64_t)bytes};
    cs_call call;
    cs_start_own_call(&call, CS_NUMBER_OF_cuMemAlloc_v2, values, 0);
    CUcontext kept_alive;
    CUstreamCaptureMode mode = cs_relax_capture_mode();
    status = cs_primary_context(device, &kept_alive);
    if (!status) status = cs_cu.cuMemAlloc_v2(&allocated, bytes);
    cs_restore_capture_mode(mode);
    cs_after(&call, status);
    cs_leave_device(pushed);
    *address = allocated;
    return status;
}

int cs_free(int device, uint64_t address) {
    bool pushed;
    int status = cs_enter_device(device, &pushed);
    if (status) return status;
    const int64_t values[] = {(int64_t)address};
    cs_call call;
    cs_start_own_call(&call, CS_NUMBER_OF_cuMemFree_v2, values, 0);
    cs_before(&call);
    CUstreamCaptureMode mode = cs_relax_capture_mode();
    status = cs_cu.cuMemFree_v2(address);
    cs_restore_capture_mode(mode);
    cs_after(&call, status);
    cs_leave_device(pushed);
    return status;
}

static void start_copy(cs_call *call, uint64_t stream, const cs_region *dst, const cs_region *src) {
    static const int64_t no_values[CS_MAX_ARGUMENTS];
    cs_start_own_call(call, CS_NUMBER_OF_cuMemcpyAsync, no_values, stream);
    cs_add_access(call, 0, dst)->writes = true;
    cs_add_access(call, 1, src);
}

static int run_copy(cs_call *call, int device, const cs_place *ends, bool wait, bool counted) {
    const cs_region *dst = &call->accesses[0].region, *src = &call->accesses[1].region;
    if (cs_has_refused && call->scope.id && cs_fails_for_refusal(call)) return CS_AFTER_REFUSAL;
    cs_followed owners;
    int status = cs_follow_owners(device, call->stream, ends, 2, &owners);
    if (status) return status;
    if (!cs_accept_own_call(call, counted)) return CS_UNORDERED;
    bool pushed;
    status = cs_enter_device(device, &pushed);
    if (!status)
        status = cs_copy_rows(call->stream, dst->address, src->address, (uint64_t)src->run,
                              (uint64_t)src->count[0], (uint64_t)src->step[0], wait);
    if (!status && wait && call->lane) cs_note_wait(call->stream);
    cs_after(call, status);
    cs_leave_device(pushed);
    return status ? status : cs_lead_owners(device, call->stream, &owners);
}

int cs_copy(int device, uint64_t stream, const cs_place *ends, uint64_t width, uint64_t rows,
            uint64_t src_pitch, int wait, int counted) {
    cs_call call;
    start_copy(&call, stream, &(cs_region){ends[0].address, (int64_t)(width * rows), {1, 1}, {0, 0}},
               &(cs_region){ends[1].address, (int64_t)width, {(int64_t)rows, 1}, {(int64_t)src_pitch, 0}});
    return run_copy(&call, device, ends, wait, counted);
}

/* A copy to, from or within one device, on a stream of that device. Anything else is left to Python. */
int cs_checked_copy(const void *dst_and_src, int64_t bytes, uint64_t given) {
    const cs_place *ends = dst_and_src;
    uint64_t dst = ends[0].address, src = ends[1].address, stream = cs_choose_stream(ends, 2, given);
    if (!stream) return CS_REFUSED;
    cs_call call;
    start_copy(&call, stream, &(cs_region){dst, bytes, {1, 1}, {0, 0}},
               &(cs_region){src, bytes, {1, 1}, {0, 0}});
    cs_validate(&call);
    const cs_pointer *to = &call.accesses[0].pointer, *from = &call.accesses[1].pointer;
    bool within = to->kind == CS_DEVICE && from->kind == CS_DEVICE;
    if (call.fault_count || call.undecided || dst == src ||
        (within ? to->device != from->device : to->kind != CS_DEVICE && from->kind != CS_DEVICE))
        return CS_REFUSED;
    int device = to->kind == CS_DEVICE ? to->device : from->device;
    /* Managed memory may belong to another device. */
    for (int i = 0; i < 2; i++) {
        int on = call.accesses[i].pointer.device;
        if (on >= 0 && on != device) return CS_REFUSED;
    }
    int of_stream = cs_device_of_stream(stream);
    if (of_stream >= 0 && of_stream != device) return CS_REFUSED;
    return run_copy(&call, device, ends, !within && !given, true);
}
