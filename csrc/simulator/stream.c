/* Streams and events. Work runs as it is submitted, so only a kernel that sleeps keeps one busy. */
#include <time.h>
#include <unistd.h>

#include "simulator.h"

struct CUevent_st {
    CUcontext context;
    unsigned resets; /* its context's, when it was made */
    bool recorded, timed;
    uint64_t complete_at;
    uint64_t capture; /* the one that it was last recorded in, or zero */
};

uint64_t sim_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

static uint64_t idle_at(CUcontext context) {
    return context->busy_until > sim_now() ? context->busy_until : sim_now();
}

void sim_keep_busy(CUcontext context, uint64_t microseconds) {
    if (microseconds) context->busy_until = idle_at(context) + microseconds;
}

void sim_wait_until_idle(CUcontext context) {
    while (context->busy_until > sim_now()) {
        sim_unlock(NULL);
        usleep(1000);
        sim_lock();
    }
}

bool sim_is_legacy(CUstream handle) { return !handle || handle == CU_STREAM_LEGACY; }

CUresult sim_find_stream(CUstream handle, CUstream *stream) {
    static struct CUstream_st legacy[SIM_DEVICE_COUNT];
    static _Thread_local struct CUstream_st per_thread[SIM_DEVICE_COUNT];
    if (sim_is_legacy(handle) || handle == CU_STREAM_PER_THREAD) {
        CUcontext context = sim_current_context();
        SIM_REQUIRE(context, CUDA_ERROR_INVALID_CONTEXT);
        *stream = &(sim_is_legacy(handle) ? legacy : per_thread)[context->device];
        (*stream)->context = context;
        return CUDA_SUCCESS;
    }
    *stream = handle;
    SIM_REQUIRE(sim_handle_live(SIM_STREAM, handle), CUDA_ERROR_INVALID_HANDLE);
    return handle->resets == handle->context->resets ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult sim_open_stream(CUstream handle, CUstream *stream) {
    SIM_TRY(sim_find_stream(handle, stream));
    SIM_TRY(sim_usable_context((*stream)->context));
    return sim_is_legacy(handle) ? sim_check_legacy_use((*stream)->context) : CUDA_SUCCESS;
}

/* As on a GPU, a fault is reported by the next call, not by the one that caused it. */
CUresult sim_do_work(CUcontext context, const struct sim_work *work, const void *arguments) {
    CUresult status = work->run(context, arguments);
    if (status == CUDA_ERROR_NOT_SUPPORTED || status == CUDA_ERROR_NOT_PERMITTED) return status;
    return context->fault = status, CUDA_SUCCESS;
}

CUresult sim_submit(CUstream handle, const struct sim_work *work, const void *arguments) {
    CUstream stream;
    SIM_TRY(sim_open_stream(handle, &stream));
    if (work->name) sim_trace_stream(work->name, handle);
    if (sim_capturing(stream->capture)) return sim_capture_work(stream, work, arguments);
    return sim_do_work(stream->context, work, arguments);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    SIM_ENTER;
    SIM_TRY(sim_usable_context(sim_current_context()));
    SIM_ARGUMENT(stream && flags <= CU_STREAM_NON_BLOCKING);
    SIM_REQUIRE(*stream = sim_handle_new(SIM_STREAM, sizeof **stream), CUDA_ERROR_OUT_OF_MEMORY);
    (*stream)->context = sim_current_context();
    (*stream)->resets = sim_current_context()->resets;
    (*stream)->non_blocking = flags;
    return CUDA_SUCCESS;
}

/* The priority is clamped to the range, which has one value. */
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
    return cuStreamCreate(stream, flags);
}

CUresult cuStreamGetPriority(CUstream stream, int *priority) {
    unsigned flags;
    SIM_TRY(cuStreamGetFlags(stream, &flags));
    SIM_ARGUMENT(priority);
    *priority = 0;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    SIM_ENTER;
    SIM_REQUIRE(sim_handle_live(SIM_STREAM, stream), CUDA_ERROR_INVALID_HANDLE);
    if (stream->began_capture) cuStreamEndCapture(stream, NULL);
    sim_handle_delete(SIM_STREAM, stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx_v2(CUstream handle, CUcontext *context, void **green_context) {
    SIM_ENTER;
    CUstream stream;
    SIM_TRY(sim_find_stream(handle, &stream));
    SIM_ARGUMENT(context);
    *context = stream->context;
    if (green_context) *green_context = NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    return cuStreamGetCtx_v2(stream, context, NULL);
}

CUresult cuStreamGetFlags(CUstream handle, unsigned *flags) {
    SIM_ENTER;
    CUstream stream;
    SIM_TRY(sim_find_stream(handle, &stream));
    SIM_ARGUMENT(flags);
    *flags = stream->non_blocking;
    return CUDA_SUCCESS;
}

struct host_call {
    void (*function)(void *), *argument;
};

static CUresult call_host(CUcontext context, const void *arguments) {
    const struct host_call *call = arguments;
    call->function(call->argument);
    return context->fault;
}

CUresult cuLaunchHostFunc(CUstream stream, void (*function)(void *), void *argument) {
    static const struct sim_work work = {"host", call_host, NULL, sizeof(struct host_call)};
    SIM_ENTER;
    SIM_ARGUMENT(function);
    return sim_submit(stream, &work, &(struct host_call){function, argument});
}

CUresult cuStreamAddCallback(CUstream handle, sim_callback function, void *argument, unsigned flags) {
    SIM_ENTER;
    CUstream stream;
    SIM_TRY(sim_open_stream(handle, &stream));
    SIM_ARGUMENT(function && !flags);
    if (sim_capturing(stream->capture))
        return sim_spoil_capture(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    sim_trace_stream("host", handle);
    function(handle, CUDA_SUCCESS, argument);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream handle) {
    SIM_ENTER;
    CUstream stream;
    SIM_TRY(sim_open_stream(handle, &stream));
    if (sim_capturing(stream->capture))
        return sim_spoil_capture(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    SIM_TRY(sim_check_unsafe_call());
    return stream->context->busy_until > sim_now() ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    SIM_ENTER;
    sim_trace_stream("sync", stream);
    if (sim_current_context()) sim_wait_until_idle(sim_current_context());
    return cuStreamQuery(stream);
}

static CUresult check_event(CUevent event) {
    SIM_REQUIRE(sim_handle_live(SIM_EVENT, event), CUDA_ERROR_INVALID_HANDLE);
    SIM_REQUIRE(event->resets == event->context->resets, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    return sim_usable_context(event->context);
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned flags) {
    SIM_ENTER;
    CUstream stream;
    SIM_TRY(sim_open_stream(handle, &stream));
    SIM_TRY(check_event(event));
    SIM_ARGUMENT(flags <= CU_EVENT_WAIT_EXTERNAL);
    sim_trace_stream("wait", handle);
    if (sim_capturing(event->capture)) {
        if (!sim_is_legacy(handle)) return sim_join_capture(stream, event->capture);
        return sim_spoil_capture(event->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    }
    if (sim_capturing(stream->capture) && event->recorded && flags != CU_EVENT_WAIT_EXTERNAL)
        return sim_spoil_capture(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    SIM_ENTER;
    SIM_TRY(sim_usable_context(sim_current_context()));
    SIM_ARGUMENT(event);
    SIM_REQUIRE(*event = sim_handle_new(SIM_EVENT, sizeof **event), CUDA_ERROR_OUT_OF_MEMORY);
    (*event)->context = sim_current_context();
    (*event)->resets = sim_current_context()->resets;
    (*event)->timed = !(flags & CU_EVENT_DISABLE_TIMING);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
    SIM_ENTER;
    CUstream stream;
    SIM_TRY(sim_open_stream(handle, &stream));
    SIM_TRY(check_event(event));
    SIM_REQUIRE(event->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
    sim_trace_stream("record", handle);
    event->recorded = true;
    event->complete_at = idle_at(stream->context);
    event->capture = stream->capture;
    return CUDA_SUCCESS;
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
    SIM_SUPPORTS(!flags, "an event as a node of a graph", CUDA_ERROR_NOT_SUPPORTED);
    return cuEventRecord(event, stream);
}

/* A context is busy as a whole, so an event of any stream stands for all of its work. */
CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
    SIM_ENTER;
    SIM_SUPPORTS(context == sim_current_context(), "another context", CUDA_ERROR_NOT_SUPPORTED);
    return cuEventRecord(event, NULL);
}

CUresult cuEventQuery(CUevent event) {
    SIM_ENTER;
    SIM_TRY(check_event(event));
    if (sim_capturing(event->capture)) return sim_spoil_capture(event->capture, CUDA_ERROR_CAPTURED_EVENT);
    SIM_TRY(sim_check_unsafe_call());
    return event->complete_at > sim_now() ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    SIM_ENTER;
    sim_trace("sync", 0);
    if (!check_event(event)) sim_wait_until_idle(event->context);
    return cuEventQuery(event);
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end) {
    SIM_ENTER;
    SIM_ARGUMENT(milliseconds);
    SIM_TRY(cuEventQuery(start));
    SIM_TRY(cuEventQuery(end));
    SIM_REQUIRE(start->recorded && start->timed && end->recorded && end->timed, CUDA_ERROR_INVALID_HANDLE);
    *milliseconds = (float)(int64_t)(end->complete_at - start->complete_at) / 1000;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) {
    SIM_ENTER;
    SIM_REQUIRE(sim_handle_live(SIM_EVENT, event), CUDA_ERROR_INVALID_HANDLE);
    CUresult fault = event->context->fault;
    sim_handle_delete(SIM_EVENT, event);
    return fault;
}
