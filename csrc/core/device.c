/* Devices and their contexts. The caller's current context is always restored. */
#include <math.h>
#include <unistd.h>

#include "core.h"

static _Atomic(CUcontext) primary_contexts[CS_MAX_DEVICES];

int cs_start(int *version, int *devices) {
    cs_cu.cuDriverGetVersion(version);
    int status = cs_cu.cuInit(0);
    return status ? status : cs_cu.cuDeviceGetCount(devices);
}

int cs_started(void) {
    int count;
    return cs_have_driver() && !cs_cu.cuDeviceGetCount(&count);
}

int cs_current_device(void) {
    /* Asking for the device of no context is an error, which compute-sanitizer would report. */
    CUcontext context;
    CUdevice device;
    if (!cs_have_driver() || cs_cu.cuCtxGetCurrent(&context) || !context) return -1;
    return cs_cu.cuCtxGetDevice(&device) ? -1 : device;
}

int cs_describe_device(int device, cs_device_facts *facts) {
    size_t memory = 0;
    if (!cs_have_driver()) return CUDA_ERROR_NOT_INITIALIZED;
    int status = cs_cu.cuDeviceGetName(facts->name, sizeof facts->name, device);
    if (status) return status;
    cs_cu.cuDeviceTotalMem_v2(&memory, device);
    facts->memory = memory;
    cs_cu.cuDeviceGetAttribute(&facts->major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    cs_cu.cuDeviceGetAttribute(&facts->minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return cs_cu.cuDeviceGetAttribute(&facts->reaches_pageable, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
                                      device);
}

const char *cs_error_name(int error) {
    const char *name = NULL;
    return cs_have_driver() && !cs_cu.cuGetErrorName(error, &name) ? name : NULL;
}

/* Retained once and never released: our arrays may outlive every other user of the context. */
int cs_primary_context(int device, CUcontext *context) {
    *context = primary_contexts[device];
    if (*context) return 0;
    int status = cs_cu.cuDevicePrimaryCtxRetain(context, device);
    if (!status) primary_contexts[device] = *context;
    return status;
}

int cs_enter_device(int device, bool *pushed) {
    *pushed = false;
    if (device < 0 || device >= CS_MAX_DEVICES) return CUDA_ERROR_INVALID_DEVICE;
    if (cs_current_device() == device) return 0;
    CUcontext context;
    int status = cs_primary_context(device, &context);
    if (!status) status = cs_cu.cuCtxPushCurrent_v2(context);
    *pushed = !status;
    return status;
}

void cs_leave_device(bool pushed) {
    CUcontext popped;
    if (pushed) cs_cu.cuCtxPopCurrent_v2(&popped);
}

/* A wait cannot be interrupted, so this polls. An older driver shows only the blocking streams. */
static int poll_context(double wait_seconds) {
    enum { PAUSES_A_SECOND = 500 };
    CUcontext context;
    CUevent event = NULL;
    int status = cs_cu.cuCtxGetCurrent(&context);
    if (!status && cs_cu.cuCtxRecordEvent) status = cs_cu.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    if (!status && event) status = cs_cu.cuCtxRecordEvent(context, event);
    for (int pauses = 0; !status || status == CUDA_ERROR_NOT_READY; pauses++) {
        status = event ? cs_cu.cuEventQuery(event) : cs_cu.cuStreamQuery(CU_STREAM_LEGACY);
        if (status != CUDA_ERROR_NOT_READY || pauses >= wait_seconds * PAUSES_A_SECOND) break;
        usleep(1000000 / PAUSES_A_SECOND);
    }
    if (event) cs_cu.cuEventDestroy_v2(event);
    return status;
}

static int current_context_error(double wait_seconds) {
    CUstreamCaptureStatus capturing;
    int status = cs_cu.cuStreamIsCapturing(CU_STREAM_LEGACY, &capturing);
    if (!status && wait_seconds)
        status = isinf(wait_seconds) ? cs_cu.cuCtxSynchronize() : poll_context(wait_seconds);
    return cs_is_sticky(status) || status == CUDA_ERROR_NOT_READY ? status : 0;
}

/* The error that has killed a context, or 0. No context is created in order to ask. */
int cs_sticky_error(bool look_everywhere, double wait_seconds) {
    bool has_context = cs_current_device() >= 0;
    int count, error = has_context ? current_context_error(wait_seconds) : 0;
    if (has_context && !look_everywhere) return error; /* each wrapped call asks, so it must be cheap */
    if (!cs_have_driver() || cs_cu.cuDeviceGetCount(&count)) return 0;
    for (int device = 0; device < count && !error; device++) {
        unsigned flags;
        int active = 0;
        CUcontext context;
        if (cs_cu.cuDevicePrimaryCtxGetState(device, &flags, &active) || !active) continue;
        int status = cs_cu.cuDevicePrimaryCtxRetain(&context, device);
        if (status) return cs_is_sticky(status) ? status : 0;
        if (!cs_cu.cuCtxPushCurrent_v2(context)) {
            error = current_context_error(wait_seconds);
            cs_leave_device(true);
        }
        cs_cu.cuDevicePrimaryCtxRelease_v2(device);
    }
    return error;
}

CUstreamCaptureMode cs_relax_capture_mode(void) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cs_cu.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void cs_restore_capture_mode(CUstreamCaptureMode mode) { cs_cu.cuThreadExchangeStreamCaptureMode(&mode); }

int cs_free_memory(int device, uint64_t *bytes) {
    bool pushed;
    size_t free = 0, total;
    int status = cs_enter_device(device, &pushed);
    if (!status) status = cs_cu.cuMemGetInfo_v2(&free, &total);
    cs_leave_device(pushed);
    *bytes = free;
    return status;
}
