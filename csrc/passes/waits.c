/* Advances the clocks for every call that orders work, whether that is its purpose or a side effect. */
#include "core/locks.h"
#include "ordering.h"

void cs_note_wait(uint64_t stream) {
    cs_moment moment = cs_lock_and_queue(stream);
    cs_host_follows(&moment);
    cs_unlock(CS_ORDER_LOCK);
}

void cs_note_wait_for_all(void) {
    cs_lock(CS_ORDER_LOCK);
    cs_all_has_finished();
    cs_unlock(CS_ORDER_LOCK);
}

/* We do not know which stream the call used, so any stream may now be waiting for anything. */
void cs_note_unknown_order(void) {
    cs_lock(CS_ORDER_LOCK);
    cs_all_orders_unseen();
    for (cs_capture *capture = cs_open_captures(); capture; capture = capture->next)
        capture->orders_unseen = true;
    cs_unlock(CS_ORDER_LOCK);
}

void cs_note_event(int effect, uint64_t event, uint64_t stream) {
    if (effect == CS_RECORDS_EVENT || effect == CS_AWAITS_EVENT) {
        cs_moment moment = cs_lock_and_queue(stream);
        (effect == CS_RECORDS_EVENT ? cs_event_recorded : cs_event_awaited)(event, &moment);
    } else {
        cs_lock(CS_ORDER_LOCK);
        (effect == CS_FINISHES_EVENT ? cs_event_finished : cs_event_destroyed)(event);
    }
    cs_unlock(CS_ORDER_LOCK);
}

/* Before the call, since another thread may be given the same handle before it returns. */
void cs_waits_before(cs_call *call) {
    int kind = call->routine->effect.kind;
    if (kind == CS_FREES) call->frees_at_once = !call->has_stream && cs_is_stream_ordered(cs_subject(call));
    if (kind == CS_DESTROYS_EVENT) cs_note_event(kind, cs_subject(call), 0);
    if (kind != CS_DESTROYS_STREAM && kind != CS_RESETS_CONTEXT) return;
    cs_lock(CS_ORDER_LOCK);
    if (kind == CS_DESTROYS_STREAM) cs_close_stream(cs_subject(call));
    else cs_close_all_streams(), cs_all_has_finished();
    cs_unlock(CS_ORDER_LOCK);
}

/* Inside a capture nothing runs yet. An event that is recorded or awaited with the external flag orders the
 * graph with work outside it. */
static void note_in_capture(const cs_call *call) {
    int kind = call->routine->effect.kind;
    if (kind != CS_ORDERS_UNSEEN && !cs_amount(call)) return;
    cs_lock(CS_ORDER_LOCK);
    cs_capture *capture = cs_capture_holding(call->stream);
    if (capture) capture->orders_unseen = true;
    if (kind == CS_RECORDS_EVENT) cs_event_made(cs_subject(call), true);
    cs_unlock(CS_ORDER_LOCK);
}

static void note_in_stream(cs_call *call) {
    int kind = call->routine->effect.kind;
    if (cs_is_captured(call)) return note_in_capture(call);
    if (kind != CS_ORDERS_UNSEEN) return cs_note_event(kind, cs_subject(call), call->stream);
    cs_moment moment = cs_lock_and_queue(call->stream);
    cs_order_unseen(&moment);
    cs_unlock(CS_ORDER_LOCK);
    if (cs_may_race()) cs_count_in(call, offsetof(cs_tally, unseen_orders));
}

/* A result in pageable memory is there when the call returns. A copy or a memset that takes no
 * stream blocks too, unless it stays within the GPU. But an upload from pageable memory waits only
 * for the work before it, and returns while its own data is still on the way. */
static void note_implicit_wait(const cs_call *call) {
    bool has_no_stream = !call->has_stream && !call->handle.address && !call->own;
    bool blocks = call->gives_result, uploads = false;
    for (const cs_access *x = call->accesses; x < call->accesses + call->access_count; x++)
        if (x->pointer.kind == CS_HOST) blocks |= x->writes, uploads |= has_no_stream;
        else blocks |= x->pointer.kind != CS_DEVICE && has_no_stream;
    if (blocks) return cs_note_wait(call->stream);
    if (!uploads) return;
    cs_lock(CS_ORDER_LOCK);
    cs_host_follows_work_before(call->lane, call->queued_at);
    cs_unlock(CS_ORDER_LOCK);
}

void cs_waits_after(cs_call *call, int status) {
    const cs_effect *effect = &call->routine->effect;
    if (status) return;
    if (call->lane && !effect->kind) note_implicit_wait(call);
    switch (effect->kind) {
    case CS_MAKES_EVENT:
        cs_lock(CS_ORDER_LOCK);
        cs_event_made(cs_stored_in(call, effect->subject), cs_amount(call) & CU_EVENT_INTERPROCESS);
        cs_unlock(CS_ORDER_LOCK);
        break;
    case CS_RECORDS_EVENT:
    case CS_AWAITS_EVENT:
    case CS_ORDERS_UNSEEN:
        if (call->scope.id) note_in_stream(call);
        break;
    case CS_FINISHES_STREAM:
        if (call->scope.id) cs_note_wait(call->stream);
        break;
    case CS_FINISHES_EVENT:
        cs_note_event(effect->kind, cs_subject(call), 0);
        if (effect->amount >= 0) cs_note_event(effect->kind, cs_amount(call), 0);
        break;
    case CS_FREES:
    case CS_DESTROYS_CUDA_ARRAY:
        if (!call->has_stream && !call->frees_at_once && cs_subject(call)) cs_note_wait_for_all();
        break;
    case CS_FINISHES_ALL:
    case CS_DESTROYS: cs_note_wait_for_all(); break;
    }
}
