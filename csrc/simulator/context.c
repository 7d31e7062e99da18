/* Contexts, each thread's stack of them, and sticky faults. */
#include "simulator.h"

/* The bytes of a thread's stack, of printf's buffer and of the heap. */
#define FRESH(ordinal) {.device = ordinal, .limits = {1024, 1 << 20, 8 << 20}}
#define ALL_FLAGS 0xff

static struct CUctx_st contexts[SIM_DEVICE_COUNT] = {FRESH(0), FRESH(1)};
static _Thread_local CUcontext stack[64];
static _Thread_local size_t depth;

CUcontext sim_primary_context(CUdevice device) {
    return device >= 0 && device < SIM_DEVICE_COUNT ? &contexts[device] : NULL;
}

CUcontext sim_current_context(void) { return depth ? stack[depth - 1] : NULL; }

static bool is_context(CUcontext context) {
    for (int device = 0; device < SIM_DEVICE_COUNT; device++)
        if (context == &contexts[device]) return true;
    return sim_handle_live(SIM_CONTEXT, context);
}

static CUresult check_active(CUcontext context) {
    SIM_REQUIRE(is_context(context), CUDA_ERROR_INVALID_CONTEXT);
    return context->retained ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult sim_usable_context(CUcontext context) {
    SIM_TRY(check_active(context));
    return context->fault;
}

void cublas_safe_sim_inject_fault(int error) {
    SIM_LOCK;
    (depth ? sim_current_context() : &contexts[0])->fault = error;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    SIM_ENTER;
    SIM_ARGUMENT(context);
    CUcontext primary = sim_primary_context(device);
    SIM_REQUIRE(primary, CUDA_ERROR_INVALID_DEVICE);
    if (!primary->retained) SIM_TRY(primary->fault); /* a fault outlives its context */
    primary->retained++;
    *context = primary;
    return CUDA_SUCCESS;
}

static void reset(CUcontext context) {
    sim_release_all(context);
    memset(context->reaches, 0, sizeof context->reaches);
    context->retained = 0;
    context->resets++;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    SIM_ENTER;
    CUcontext primary = sim_primary_context(device);
    SIM_REQUIRE(primary, CUDA_ERROR_INVALID_DEVICE);
    SIM_REQUIRE(primary->retained, CUDA_ERROR_INVALID_CONTEXT);
    if (--primary->retained == 0) reset(primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    SIM_ENTER;
    SIM_REQUIRE(sim_primary_context(device), CUDA_ERROR_INVALID_DEVICE);
    reset(sim_primary_context(device));
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
    SIM_ENTER;
    SIM_REQUIRE(sim_primary_context(device), CUDA_ERROR_INVALID_DEVICE);
    SIM_ARGUMENT(flags <= ALL_FLAGS);
    sim_primary_context(device)->flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    SIM_ENTER;
    SIM_ARGUMENT(flags && active);
    CUcontext primary = sim_primary_context(device);
    SIM_REQUIRE(primary, CUDA_ERROR_INVALID_DEVICE);
    *flags = primary->flags;
    *active = primary->retained > 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device) {
    SIM_ENTER;
    SIM_ARGUMENT(context && flags <= ALL_FLAGS);
    SIM_REQUIRE(sim_primary_context(device), CUDA_ERROR_INVALID_DEVICE);
    SIM_REQUIRE(*context = sim_handle_new(SIM_CONTEXT, sizeof **context), CUDA_ERROR_OUT_OF_MEMORY);
    **context = (struct CUctx_st)FRESH(device);
    (*context)->retained = 1;
    (*context)->flags = flags;
    return cuCtxPushCurrent_v2(*context);
}

CUresult cuCtxCreate_v3(CUcontext *context, void *affinities, int count, unsigned flags, CUdevice device) {
    SIM_SUPPORTS(!affinities || !count, "a share of the processors", CUDA_ERROR_NOT_SUPPORTED);
    return cuCtxCreate_v2(context, flags, device);
}

struct context_options {
    void *affinities;
    int count;
    void *graphics;
};

CUresult cuCtxCreate_v4(CUcontext *context, const struct context_options *options, unsigned flags,
                        CUdevice device) {
    if (!options) return cuCtxCreate_v2(context, flags, device);
    SIM_SUPPORTS(!options->graphics, "sharing with graphics", CUDA_ERROR_NOT_SUPPORTED);
    return cuCtxCreate_v3(context, options->affinities, options->count, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext context) {
    SIM_ENTER;
    SIM_ARGUMENT(context);
    SIM_REQUIRE(sim_handle_live(SIM_CONTEXT, context), CUDA_ERROR_INVALID_CONTEXT);
    SIM_TRY(check_active(context));
    reset(context);
    if (context == sim_current_context()) depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    SIM_ENTER;
    SIM_ARGUMENT(context);
    *context = sim_current_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    SIM_ENTER;
    SIM_ARGUMENT(context);
    SIM_REQUIRE(is_context(context), CUDA_ERROR_INVALID_CONTEXT);
    SIM_REQUIRE(depth < SIM_COUNT(stack), CUDA_ERROR_OUT_OF_MEMORY);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    SIM_ENTER;
    SIM_REQUIRE(depth, CUDA_ERROR_INVALID_CONTEXT);
    if (context) *context = sim_current_context();
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    SIM_ENTER;
    SIM_REQUIRE(!context || is_context(context), CUDA_ERROR_INVALID_CONTEXT);
    if (depth) depth--;
    return context ? cuCtxPushCurrent_v2(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context) {
    SIM_ENTER;
    SIM_ARGUMENT(device);
    if (!context) context = sim_current_context();
    SIM_TRY(check_active(context));
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) { return cuCtxGetDevice_v2(device, NULL); }

CUresult cuCtxSynchronize_v2(CUcontext context) {
    SIM_ENTER;
    if (!context) context = sim_current_context();
    SIM_TRY(sim_usable_context(context));
    SIM_TRY(sim_check_context_wait(context));
    sim_trace("sync", 0); /* no stream has this number, so it stands for all of them */
    sim_wait_until_idle(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) { return cuCtxSynchronize_v2(NULL); }

#define ENTER_CURRENT \
    SIM_ENTER; \
    CUcontext context = sim_current_context(); \
    SIM_TRY(sim_usable_context(context))

CUresult cuCtxGetLimit(size_t *value, int limit) {
    ENTER_CURRENT;
    SIM_ARGUMENT(value);
    SIM_SUPPORTS((unsigned)limit < SIM_LIMITS, "this limit", CUDA_ERROR_NOT_SUPPORTED);
    *value = context->limits[limit];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(int limit, size_t value) {
    ENTER_CURRENT;
    SIM_SUPPORTS((unsigned)limit < SIM_LIMITS, "this limit", CUDA_ERROR_NOT_SUPPORTED);
    context->limits[limit] = value;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetFlags(unsigned *flags) {
    ENTER_CURRENT;
    SIM_ARGUMENT(flags);
    *flags = context->flags;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetApiVersion(CUcontext context, unsigned *version) {
    SIM_ENTER;
    SIM_ARGUMENT(version);
    SIM_TRY(check_active(context ? context : sim_current_context()));
    *version = 3020; /* the release that last changed what a context is */
    return CUDA_SUCCESS;
}

/* Streams here have one priority. */
CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
    ENTER_CURRENT;
    if (least) *least = 0;
    if (greatest) *greatest = 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
    ENTER_CURRENT;
    SIM_TRY(check_active(peer));
    SIM_ARGUMENT(flags == 0);
    SIM_REQUIRE(peer != context, CUDA_ERROR_INVALID_DEVICE);
    SIM_REQUIRE(!context->reaches[peer->device], CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    context->reaches[peer->device] = true;
    return CUDA_SUCCESS;
}
