/* Follows captures and graphs: what goes into one, what escapes it, and what it outlives. */
#include <stdio.h>

#include "core/locks.h"
#include "ordering.h"
#include "state/arrays.h"
#include "state/kept_stacks.h"

/* The default stream answers with an error while a blocking stream is being captured. */
bool cs_is_captured(const cs_call *call) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!cs_any_capture() && !call->capturing) return false;
    return cs_have_driver() && !cs_cu.cuStreamIsCapturing(CS_STREAM(call->stream), &status) && status;
}

void cs_capture_work(const cs_call *call, const cs_work *work) {
    cs_lock(CS_ORDER_LOCK);
    cs_capture *capture = cs_capture_holding(call->stream);
    if (capture && call->request) capture->orders_unseen |= call->request->may_order;
    for (const cs_use *x = work->uses; capture && x < work->uses + work->count; x++)
        if (x->by.foreign || x->by.own || cs_use_writes(x)) cs_add_to_capture(capture, x);
    cs_unlock(CS_ORDER_LOCK);
}

static bool is_written_in(const cs_capture *capture, const cs_use *use) {
    for (const cs_use *x = capture->uses; x && x < capture->uses + capture->count; x++)
        if (x->writes && cs_share_bytes(x, use)) return true;
    return false;
}

/* A library may rightly allocate a lasting buffer with cudaMalloc during a capture, so only a pool's block
 * counts. Gives the array's born_in_capture. */
static int allocated_in(const cs_capture *capture, const cs_use *use) {
    cs_array array;
    bool is_new = cs_find_array(use->region.address, &array) && array.generation > capture->generation;
    bool is_block = is_new && (array.allocator == CS_BY_TORCH || array.allocator == CS_BY_CUPY);
    return is_block ? array.born_in_capture : 0;
}

static cs_use_pair escape_from(const cs_capture *capture, const cs_use *use, int kind) {
    return (cs_use_pair){kind, {.by = capture->by, .argument = -1, .entry = -1}, *use};
}

/* Autograd runs a captured backward pass on a thread of its own. */
static bool find_escape_by_other_thread(const cs_work *work, cs_use_pair *found) {
    for (const cs_capture *c = cs_open_captures(); c; c = c->next)
        for (const cs_use *x = work->uses; x < work->uses + work->count; x++)
            if (allocated_in(c, x) && is_written_in(c, x))
                return *found = escape_from(c, x, CS_ESCAPES), true;
    return false;
}

static bool is_unfinished(const cs_escape *x, const cs_moment *moment) {
    return x->lane && x->use.time > moment->host_clock[x->lane];
}

static void keep_escape(cs_capture *capture, cs_call *call, const cs_work *work, const cs_moment *moment) {
    cs_escape *place = &capture->escapes[moment->lane % CS_LENGTH(capture->escapes)];
    /* An upload with no stream blocks, though its last bytes may still be on their way. */
    bool uploads = call->routine->is_copy && !call->has_stream && work->count < (unsigned)call->access_count;
    if (uploads || is_unfinished(place, moment)) return;
    /* Any operand's allocator tells which framework this is. */
    cs_use none = {.by = work->by, .argument = -1, .entry = -1};
    *place = (cs_escape){work->count ? *work->uses : none, moment->lane, call->scope.id, call->written_as};
    cs_place_use(&place->use, moment);
}

static bool take_escape(uint64_t scope, uint64_t stream, cs_escape *escape, cs_use_pair *found) {
    cs_moment now = cs_lock_at_host();
    escape->lane = 0;
    for (cs_capture *c = cs_open_captures(); c; c = c->next)
        for (cs_escape *x = c->escapes; !escape->lane && x < c->escapes + CS_LENGTH(c->escapes); x++)
            if (is_unfinished(x, &now) && (scope ? x->scope == scope : c == cs_capture_holding(stream)))
                *escape = *x, *found = escape_from(c, &x->use, CS_ESCAPES), x->lane = 0;
    cs_unlock(CS_ORDER_LOCK);
    return escape->lane;
}

void cs_report_escapes(uint64_t scope, uint64_t stream) {
    static const int64_t no_values[CS_MAX_ARGUMENTS];
    cs_escape escape = {0};
    for (cs_use_pair found; take_escape(scope, stream, &escape, &found);) {
        const cs_origin *by = &escape.use.by;
        cs_site site;
        cs_call call;
        cs_name_site(by->caller, &site);
        snprintf(site.stack, sizeof site.stack, "%s", by->stack ?: "");
        cs_start_call(&call, &cs_routines[by->routine], no_values);
        call.scope.id = escape.scope, call.caller.address = by->caller, call.stream = by->stream;
        call.site = &site, call.kernel = by->kernel, call.written_as = escape.written_as, call.made = true;
        cs_report_conflict(&call, &found);
    }
}

bool cs_find_escape(cs_call *call, const cs_work *work, const cs_moment *moment, cs_use_pair *found) {
    cs_capture *capture = cs_capture_of_thread();
    if (!capture) return find_escape_by_other_thread(work, found);
    for (const cs_use *x = work->uses; x < work->uses + work->count; x++) {
        int kind = is_written_in(capture, x)       ? CS_ESCAPES_WITH_WRITTEN
                   : allocated_in(capture, x) == 2 ? CS_ESCAPES_WITH_ALLOCATED
                                                   : CS_NO_CONFLICT;
        if (kind) return *found = escape_from(capture, x, kind), true;
    }
    /* Beside a blocking stream's capture, the default stream can do no set-up: its work breaks the capture.
     */
    if (call->capturing && work->count) return *found = escape_from(capture, work->uses, CS_ESCAPES), true;
    keep_escape(capture, call, work, moment);
    return false;
}

/* Memory that CUDA has taken back comes first, since that is certain to fault. */
bool cs_find_freed(const cs_graph *graph, cs_use_pair *found) {
    found->kind = CS_NO_CONFLICT;
    for (const cs_use *x = graph->uses; x < graph->uses + graph->count; x++) {
        cs_array array;
        __auto_type find = x->whole_allocation ? cs_find_allocation : cs_find_array;
        if (!x->must_live || !find(x->region.address, &array) || array.born_in_capture ||
            (array.alive && array.generation <= x->generation))
            continue;
        *found = (cs_use_pair){CS_REPLAYS_FREED, *x, *x};
        if (array.allocator == CS_BY_CUDA && !array.alive) break;
    }
    return found->kind;
}

void cs_graphs_before(cs_call *call) {
    const cs_effect *effect = &call->routine->effect;
    if (effect->kind == CS_ENDS_CAPTURE) cs_report_escapes(0, cs_subject(call));
    if (effect->kind != CS_FORGETS_GRAPH) return;
    cs_lock(CS_ORDER_LOCK);
    cs_forget_graph(effect->subject < 0 ? 0 : cs_subject(call));
    cs_unlock(CS_ORDER_LOCK);
}

/* A capture that was broken ends with an error. */
static bool ends_capture(int kind, int status) {
    return kind == CS_DESTROYS_STREAM ||
           (kind == CS_ENDS_CAPTURE && status != CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD &&
            status != CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
}

void cs_graphs_after(cs_call *call, int status) {
    const cs_effect *effect = &call->routine->effect;
    if (effect->kind == CS_BEGINS_CAPTURE && !status) {
        cs_origin by = cs_origin_of(call);
        by.stream = cs_subject(call);
        if (!by.stack && call->scope.id) by.stack = cs_stack_now_and_again(cs_python_stack);
        cs_lock(CS_ORDER_LOCK);
        cs_capture_opened(&by);
    } else if (ends_capture(effect->kind, status)) {
        bool gives_graph = !status && effect->amount >= 0 && call->values[effect->amount];
        cs_lock(CS_ORDER_LOCK);
        cs_capture_closed(cs_subject(call), gives_graph ? cs_stored_in(call, effect->amount) : 0);
    } else if (effect->kind == CS_INSTANTIATES_GRAPH && !status) {
        cs_lock(CS_ORDER_LOCK);
        cs_graph_instantiated(cs_stored_in(call, effect->subject), cs_amount(call));
        cs_copy_nodes(cs_stored_in(call, effect->subject), cs_amount(call));
    } else {
        return;
    }
    cs_unlock(CS_ORDER_LOCK);
}
