/* Our own allocations and copies. */
#include <string.h>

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
            uint64_t src_pitch) {
    cs_call call;
    start_copy(&call, stream, &(cs_region){ends[0].address, (int64_t)(width * rows), {1, 1}, {0, 0}},
               &(cs_region){ends[1].address, (int64_t)width, {(int64_t)rows, 1}, {(int64_t)src_pitch, 0}});
    return run_copy(&call, device, ends, true, false);
}

static int check(cs_call *call, const cs_copy_plan *plan, const cs_place *ends, uint64_t given) {
    uint64_t stream = cs_choose_stream(ends, 2, given);
    if (!stream) return CS_REFUSED;
    start_copy(call, stream, &(cs_region){ends[0].address, plan->bytes, {1, 1}, {0, 0}},
               &(cs_region){ends[1].address, plan->bytes, {1, 1}, {0, 0}});
    cs_access *x = call->accesses;
    for (int i = 0; i < 2; i++)
        x[i].side = plan->side[i], x[i].labelled = true, x[i].exact = plan->is_bounded[i];
    cs_validate(call);
    /* CUDA lets pinned memory pass for device memory, but a stated direction is there to be verified. */
    for (int i = 0; i < 2; i++)
        if (x[i].verdict == CS_PINNED_POINTER && !x[i].refused) cs_refuse(call, &x[i], CS_COPY_DIRECTION);
    if (!call->fault_count && (call->undecided || ends[0].address == ends[1].address))
        cs_refuse_overlap(call, x);
    if (call->fault_count) return cs_return_faults(call);
    if (!plan->bytes || (x[0].pointer.kind == CS_HOST && x[1].pointer.kind == CS_HOST && !given))
        return CS_NEEDS_NO_GPU;
    int device = cs_device_of_stream(stream);
    for (int i = 0; i < 2 && device < 0; i++) device = x[i].pointer.device;
    if (device < 0) device = cs_current_device();
    return device < 0 ? 0 : device;
}

int cs_memcpy_device(const cs_copy_plan *plan, const void *dst_and_src, uint64_t given) {
    cs_call call;
    return check(&call, plan, dst_and_src, given);
}

int cs_memcpy(const cs_copy_plan *plan, const void *dst_and_src, uint64_t given) {
    cs_call call;
    cs_place ends[2];
    memcpy(ends, dst_and_src, sizeof ends);
    int device = check(&call, plan, ends, given);
    if (device == CS_NEEDS_NO_GPU && plan->bytes)
        memcpy((void *)(uintptr_t)ends[0].address, (void *)(uintptr_t)ends[1].address, (size_t)plan->bytes);
    if (device < 0) return device == CS_REFUSED ? CS_REFUSED : 0;
    bool wait = false;
    for (int i = 0; i < 2; i++) {
        const cs_pointer *found = &call.accesses[i].pointer;
        if (found->device >= 0) ends[i].device = found->device; /* an owner's stream is of its memory's GPU */
        wait |= found->kind != CS_DEVICE && !given;
    }
    return run_copy(&call, device, ends, wait, true);
}
