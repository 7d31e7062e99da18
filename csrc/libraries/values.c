/* The checks on arguments that are no pointers. */
#include <string.h>

#include "libraries.h"

void cs_check_least(cs_call *call, int argument, int64_t least) {
    if (call->values[argument] < least) cs_add_fault(call, CS_BAD_DIMENSION, argument)->least = least;
}

void cs_check_nonzero(cs_call *call, int argument) {
    if (!call->values[argument]) cs_add_fault(call, CS_BAD_DIMENSION, argument);
}

void cs_check_choice(cs_call *call, int argument, unsigned allowed) {
    int64_t value = call->values[argument];
    if (value < 0 || value >= 32 || !(allowed >> value & 1)) cs_add_fault(call, CS_BAD_DIMENSION, argument);
}

void cs_check_letter(cs_call *call, int argument, const char *allowed) {
    int letter = cs_upper(call->values[argument]);
    if (letter && strchr(allowed, letter)) return;
    /* A handle passed in place of a letter shows itself by being a multiple of 16. */
    bool handle = argument == 0 && call->values[0] % 16 == 0;
    cs_add_fault(call, handle ? CS_WRONG_PROTOTYPE : CS_BAD_DIMENSION, argument);
}

bool cs_check_kind(cs_call *call, int argument, uint64_t handle, int kind) {
    int its = cs_is_foreign(call) ? cs_kind_of_handle(handle) : 0;
    if (!its || its == kind) return true;
    cs_fault *fault = cs_add_fault(call, CS_INVALID_HANDLE, argument);
    fault->value = (int64_t)handle, fault->kind = its, fault->wanted_kind = kind;
    return false;
}

/* The driver knows whether a handle is a kernel's, and reuses the memory of those that were unloaded. */
void cs_use_kernel(cs_call *call, int argument, uint64_t handle) {
    if (!handle || !cs_is_foreign(call) || !cs_have_driver()) return;
    const cs_kernel *kernel = cs_kernel_of((CUfunction)(uintptr_t)handle);
    if ((kernel && !kernel->is_invalid) || !cs_check_kind(call, argument, handle, CS_KIND_OF_KERNEL) ||
        !kernel)
        return;
    cs_fault *fault = cs_add_fault(call, CS_INVALID_HANDLE, argument);
    fault->value = (int64_t)handle, fault->wanted_kind = CS_KIND_OF_KERNEL;
}

/* A stream's or an event's handle is an address in the driver. Frameworks are trusted with any
 * that is not plainly a number, which spares them the system call. */
static void check_driver_handle(cs_call *call, int argument, uint64_t handle, int kind) {
    static _Atomic uint64_t good[64];
    _Atomic uint64_t *known = &good[CS_HASH(handle) >> 58];
    if (atomic_load_explicit(known, memory_order_relaxed) == (handle << 8 | (uint64_t)kind)) return;
    if (handle < CS_SMALLEST_ADDRESS || (cs_is_foreign(call) && !cs_readable(handle)))
        cs_add_fault(call, CS_INVALID_HANDLE, argument)->value = (int64_t)handle;
    else if (cs_check_kind(call, argument, handle, kind))
        atomic_store_explicit(known, handle << 8 | (uint64_t)kind, memory_order_relaxed);
}

/* CUDA answers a null event with an error of its own, which some programs rely on. */
void cs_use_event(cs_call *call, int argument) {
    if (call->values[argument])
        check_driver_handle(call, argument, (uint64_t)call->values[argument], CS_KIND_OF_EVENT);
}

void cs_use_stream(cs_call *call, int argument, uint64_t stream) {
    if (CS_STREAM(stream) > CU_STREAM_PER_THREAD)
        check_driver_handle(call, argument, stream, CS_KIND_OF_STREAM);
    call->has_stream = true;
    call->stream_is_unknown = false;
    /* In the per-thread forms, the null stream is the thread's own. */
    call->stream = !stream && call->routine->per_thread ? (uintptr_t)CU_STREAM_PER_THREAD : stream;
}

/* Whether a new handle, whose making we could not see, has been given a destroyed one's address. */
static bool lives_again(const cs_call *call, uint64_t address) {
    int error;
    return call->routine->library->handles_made_unseen &&
           (!call->get->pending_error ||
            (cs_readable(address) && !call->get->pending_error((void *)address, &error)));
}

/* If the communicator cannot answer, NCCL will reject the call too. */
static void ask_communicator(cs_call *call, cs_handle *handle) {
    const cs_getters *get = call->get;
    void *address = (void *)handle->address;
    if (!get->rank || !get->device || get->ranks(address, &handle->ranks) ||
        get->rank(address, &handle->rank) || get->device(address, &handle->device) || handle->ranks < 1)
        handle->ranks = 0, call->undecided = true;
}

void cs_use_handle(cs_call *call, int argument) {
    cs_handle *handle = &call->handle;
    const cs_library *library = call->routine->library;
    uint64_t key = cs_handle_key(call, (uint64_t)call->values[argument]);
    cs_find_handle(library, key, handle);
    if (handle->destroyed && lives_again(call, key)) {
        cs_forget_destroyed_handle(library, key);
        cs_find_handle(library, key, handle);
    }
    bool is_live = handle->known && !handle->destroyed;
    if (!is_live && !library->numbered_handles &&
        !cs_check_kind(call, argument, key, cs_kind_of_own_handle(call)))
        return;
    if (handle->destroyed || !handle->address) {
        cs_add_fault(call, CS_INVALID_HANDLE, argument)->destroyed = handle->destroyed;
        return;
    }
    if (call->routine->has_data && call->get->ranks) ask_communicator(call, handle);
    call->stream = handle->stream;
    call->stream_is_unknown = !handle->known && !call->get->stream;
    /* A library that has getters is asked, so a mode set before the guard began is seen too. */
    const cs_getters *get = call->get;
    if (!call->routine->has_data || !get->stream) return;
    cublasPointerMode_t mode = CUBLAS_POINTER_MODE_HOST;
    CUstream stream = NULL;
    if (get->pointer_mode) get->pointer_mode((void *)(uintptr_t)handle->address, &mode);
    get->stream((void *)(uintptr_t)handle->address, &stream);
    call->device_mode = mode == CUBLAS_POINTER_MODE_DEVICE;
    call->stream = (uintptr_t)stream;
}
