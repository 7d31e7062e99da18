/* Questions to streams, and copies on them. Some functions take the stream's device, because the
 * default streams mean something else in every context. */
#include "core.h"

int cs_stream_capturing(int device, uint64_t stream) {
    bool pushed;
    CUstreamCaptureStatus capturing = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!cs_enter_device(device, &pushed)) cs_cu.cuStreamIsCapturing(CS_STREAM(stream), &capturing);
    cs_leave_device(pushed);
    return capturing != CU_STREAM_CAPTURE_STATUS_NONE;
}

int cs_stream_device(uint64_t stream) {
    CUcontext context;
    if (cs_cu.cuStreamGetCtx(CS_STREAM(stream), &context) || cs_cu.cuCtxPushCurrent_v2(context)) return -1;
    int device = cs_current_device();
    cs_leave_device(true);
    return device;
}

/* A new event that completes with the work now in the stream. */
int cs_record_new_event(int device, uint64_t stream, uint64_t *event) {
    bool pushed;
    CUevent mark = NULL;
    int status = cs_enter_device(device, &pushed);
    if (!status) status = cs_cu.cuEventCreate(&mark, CU_EVENT_DISABLE_TIMING);
    if (!status && (status = cs_cu.cuEventRecord(mark, CS_STREAM(stream)))) cs_cu.cuEventDestroy_v2(mark);
    cs_leave_device(pushed);
    *event = (uintptr_t)mark;
    return status;
}

int cs_wait_for(uint64_t stream) {
    CUstreamCaptureMode mode = cs_relax_capture_mode();
    int status = cs_cu.cuStreamSynchronize(CS_STREAM(stream));
    cs_restore_capture_mode(mode);
    return status;
}

/* The driver infers the sides. */
int cs_copy_rows(uint64_t stream, uint64_t dst, uint64_t src, uint64_t width, uint64_t rows,
                 uint64_t src_pitch, bool wait) {
    CUstreamCaptureStatus capturing = CU_STREAM_CAPTURE_STATUS_NONE;
    int status = cs_cu.cuStreamIsCapturing(CS_STREAM(stream), &capturing);
    if (!status && rows == 1) {
        status = cs_cu.cuMemcpyAsync(dst, src, width, CS_STREAM(stream));
    } else if (!status) {
        CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .srcDevice = src,
                              .srcPitch = src_pitch,
                              .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .dstDevice = dst,
                              .dstPitch = width,
                              .WidthInBytes = width,
                              .Height = rows};
        status = cs_cu.cuMemcpy2DAsync_v2(&copy, CS_STREAM(stream));
    }
    return !status && wait && !capturing ? cs_wait_for(stream) : status;
}
