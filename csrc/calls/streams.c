/* Our own ordering of streams. The clocks hear of it as they hear of anyone's. Each function takes
 * the stream's device, because the default streams mean something else in every context. */
#include "calls.h"

int64_t cs_stream_mark(int device, uint64_t stream) {
    uint64_t event;
    int status = cs_record_new_event(device, stream, &event);
    if (status) return -status;
    if (!(cs_any_capture() && cs_stream_capturing(device, stream)))
        cs_note_event(CS_RECORDS_EVENT, event, stream);
    return (int64_t)event;
}

static void destroy_event(uint64_t event) {
    cs_note_event(CS_DESTROYS_EVENT, event, 0);
    cs_cu.cuEventDestroy_v2((CUevent)(uintptr_t)event);
}

/* Later work in `stream` waits for the work now in `leader`. The host does not wait. */
int cs_stream_follow(int device, uint64_t stream, int leader_device, uint64_t leader) {
    int64_t mark = cs_stream_mark(leader_device, leader);
    if (mark < 0) return (int)-mark;
    bool pushed;
    int status = cs_enter_device(device, &pushed);
    if (!status) status = cs_cu.cuStreamWaitEvent(CS_STREAM(stream), (CUevent)(uintptr_t)mark, 0);
    if (!status && !(cs_any_capture() && cs_stream_capturing(device, stream)))
        cs_note_event(CS_AWAITS_EVENT, mark, stream);
    destroy_event(mark);
    cs_leave_device(pushed);
    return status;
}

/* Destroys the event and returns 1, unless it is still pending. */
int cs_event_retire(uint64_t event) {
    CUstreamCaptureMode mode = cs_relax_capture_mode();
    bool pending = cs_cu.cuEventQuery((CUevent)(uintptr_t)event) == CUDA_ERROR_NOT_READY;
    cs_restore_capture_mode(mode);
    if (pending) return false;
    cs_note_event(CS_FINISHES_EVENT, event, 0);
    destroy_event(event);
    return true;
}

/* A stream that is being captured is not waited for, since that would end the capture. */
int cs_stream_wait(int device, uint64_t stream) {
    bool pushed;
    CUstreamCaptureStatus capturing = CU_STREAM_CAPTURE_STATUS_NONE;
    int status = cs_enter_device(device, &pushed);
    if (!status) status = cs_cu.cuStreamIsCapturing(CS_STREAM(stream), &capturing);
    if (!status) status = capturing ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : cs_wait_for(stream);
    if (!status) cs_note_wait(stream);
    cs_leave_device(pushed);
    return status;
}
