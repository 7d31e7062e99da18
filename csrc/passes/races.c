/* Compares the work that a call queues with the work that is queued already. It is checked and recorded under
 * one lock, so that of two threads one always sees the other's work. */
#include "core/locks.h"
#include "ordering.h"

static bool queues_work(const cs_call *call) {
    int kind = call->routine->effect.kind;
    return call->request || (call->routine->queues_work && call->access_count) ||
           (call->has_stream && kind == CS_ALLOCATES) ||
           (kind == CS_FREES && (call->has_stream || cs_is_stream_ordered(cs_subject(call))));
}

static const cs_use *uses_of(const cs_call *call, const cs_work *work, unsigned *count) {
    bool is_graph = call->request && call->request->graph;
    const cs_graph *graph = is_graph ? cs_find_graph(call->request->graph) : NULL;
    *count = graph ? (unsigned)graph->count : work->count;
    return graph ? graph->uses : work->uses;
}

static bool find_race(const cs_call *call, const cs_work *work, const cs_moment *moment, cs_use_pair *found) {
    if (cs_follows_unseen_order(moment) || !cs_has_seen_foreign_work) return false;
    unsigned count;
    for (const cs_use *x = uses_of(call, work, &count); count--; x++) {
        if (!x->pinned && moment->lane && !cs_has_seen_two_streams()) continue;
        if (!(found->kind = cs_find_conflict(moment, x, &found->earlier))) continue;
        found->later = *x;
        return true;
    }
    return false;
}

static bool find_fault(cs_call *call, const cs_work *work, const cs_moment *moment, cs_use_pair *found) {
    const cs_request *r = call->request;
    const cs_graph *graph = r && r->graph ? cs_find_graph(r->graph) : NULL;
    /* A graph whose capture we did not see may contain events or host functions, which order anything. */
    if (r && (r->may_order || (r->graph && (!graph || graph->orders_unseen)))) cs_order_unseen(moment);
    if (r && call->signature && !r->footprint) cs_note_unread_kernel(moment);
    if (graph) cs_event_awaited(r->graph, moment);
    bool computes = r || (work->count && !work->uses->frees);
    bool may_escape = work->by.foreign && computes && cs_any_capture();
    return (may_escape && cs_find_escape(call, work, moment, found)) ||
           (graph && cs_find_freed(graph, found)) || find_race(call, work, moment, found);
}

/* False if one of the user's earlier uses had to be forgotten. */
static bool keep(cs_call *call, const cs_work *work, const cs_moment *moment) {
    unsigned count;
    const cs_use *uses = uses_of(call, work, &count);
    bool whole = cs_follows_unseen_order(moment) || cs_keep_uses(moment, uses, count);
    if (call->request && call->request->graph && cs_find_graph(call->request->graph))
        cs_event_recorded(call->request->graph, moment);
    call->lane = moment->lane, call->queued_at = moment->time;
    return whole;
}

bool cs_order_work(cs_call *call, const cs_work *work) {
    if (work->by.foreign && !cs_has_seen_foreign_work) cs_has_seen_foreign_work = true;
    bool in_no_stream = call->routine->effect.kind == CS_FREES && !call->has_stream;
    if (!in_no_stream && cs_is_captured(call)) return cs_capture_work(call, work), true;

    cs_use_pair found;
    cs_moment moment = in_no_stream ? cs_lock_at_host() : cs_lock_and_queue(call->stream);
    bool at_fault = find_fault(call, work, &moment, &found);
    bool unjudged = work->by.foreign && cs_has_seen_two_streams() && cs_any_order_unseen();
    bool forgot = !at_fault && !keep(call, work, &moment) && cs_has_seen_two_streams();
    forgot |= cs_has_seen_foreign_work && cs_take_displacement();
    cs_unlock(CS_ORDER_LOCK);
    if (unjudged) cs_count_in(call, offsetof(cs_tally, unseen_orders));
    if (forgot) cs_count_in(call, offsetof(cs_tally, forgotten_work));
    if (!at_fault) return true;

    cs_place_use(&found.later, &moment);
    if (in_no_stream) found.kind = CS_FREED_AT_ONCE;
    if (cs_report_conflict(call, &found)) return false;
    if (in_no_stream) return true;
    moment = cs_lock_and_queue(call->stream);
    keep(call, work, &moment);
    cs_unlock(CS_ORDER_LOCK);
    return true;
}

/* False if it needs more than keeping: it may race, order other work, or be captured. */
static bool keep_at_once(cs_call *call, const cs_kernel_work *work) {
    if (cs_may_race() || call->request->may_order || call->capturing || cs_any_capture()) return false;
    cs_moment moment = cs_lock_and_queue(call->stream);
    bool is_alone = !cs_may_race(); /* its own stream may be the second */
    if (is_alone && !cs_follows_unseen_order(&moment)) cs_keep_kernel_work(&moment, work);
    if (is_alone) call->lane = moment.lane, call->queued_at = moment.time;
    cs_unlock(CS_ORDER_LOCK);
    return is_alone;
}

bool cs_order_call(cs_call *call) {
    if (!queues_work(call) || call->context_is_dead) return true;
    if (call->stream_is_unknown || call->routine->stream_is_unknown) return cs_miss_work(), true;
    cs_kernel_work launch;
    cs_work work;
    if (!cs_list_kernel_work(call, &launch)) return cs_list_uses(call, &work), cs_order_work(call, &work);
    if (keep_at_once(call, &launch)) return true;
    work.by = launch.by, work.count = (unsigned)launch.count;
    for (int i = 0; i < launch.count; i++) work.uses[i] = cs_use_by_kernel(&launch, &launch.each[i]);
    return cs_order_work(call, &work);
}

/* A call that has failed has queued nothing. */
void cs_races_after(cs_call *call, int status) {
    if (!status || !call->lane) return;
    cs_lock(CS_ORDER_LOCK);
    cs_forget_uses(call->lane, call->queued_at);
    cs_unlock(CS_ORDER_LOCK);
}
