/* The captures that are open, and the memory that each graph was made with. */
#include <string.h>

#include "arrays.h"
#include "order.h"

enum { MOST_USES = 1 << 14 };

static cs_capture *_Atomic captures;
static cs_table graphs;

bool cs_any_capture(void) { return captures; }

static bool is_this_threads(const cs_capture *c) { return pthread_equal(c->thread, pthread_self()); }

/* The legacy default stream cannot be captured, so a null stream here means the per-thread one. */
static cs_capture *begun_on(uint64_t stream) {
    bool per_thread = CS_STREAM(stream) <= CU_STREAM_PER_THREAD;
    cs_capture *c = captures;
    while (c && !(per_thread ? CS_STREAM(c->by.stream) <= CU_STREAM_PER_THREAD && is_this_threads(c)
                             : c->by.stream == stream))
        c = c->next;
    return c;
}

cs_capture *cs_open_captures(void) { return captures; }

cs_capture *cs_capture_of_thread(void) {
    cs_capture *c = captures;
    while (c && !is_this_threads(c)) c = c->next;
    return c;
}

/* A stream joins a capture through an event. If several are open, we cannot tell which it joined. */
cs_capture *cs_capture_holding(uint64_t stream) {
    cs_capture *c = begun_on(stream), *first = captures;
    return c ? c : first && !first->next ? first : NULL;
}

void cs_capture_opened(const cs_origin *by) {
    cs_capture *c = begun_on(by->stream) ? NULL : malloc(sizeof *c);
    if (!c) return;
    *c = (cs_capture){captures, *by, pthread_self(), .generation = cs_last_generation()};
    captures = c;
    cs_capture_began();
}

void cs_add_to_capture(cs_capture *c, const cs_use *use) {
    if (c->count == c->room) {
        int room = c->room ? 2 * c->room : 16;
        cs_use *more = room <= MOST_USES ? realloc(c->uses, (size_t)room * sizeof *more) : NULL;
        if (!more) return;
        c->uses = more, c->room = room;
    }
    cs_use *kept = &c->uses[c->count++];
    *kept = *use;
    kept->writes = cs_use_writes(use), kept->fresh_after = 0;
    kept->by.in_graph = true;
}

/* A pool reports a graph's private arrays as freed, though it keeps their memory for the graph. Those are the
 * ones allocated in a capture and, under torch.compile, inputs that are released before it ends.
 * A use of memory that the map does not know is dropped too, since its end could not be seen. */
static bool outlives_capture(cs_use *use) {
    cs_array array;
    if (!cs_find_array(use->region.address, &array) || !array.alive || array.generation > use->generation)
        return false;
    use->must_live = !array.born_in_capture && (use->by.foreign || use->by.own);
    use->whole_allocation = array.allocator == CS_BY_CUDA;
    return true;
}

/* Each use costs time at every launch, so only a framework's last uses are kept: they are its results. */
static int keep_lasting_uses(cs_capture *c) {
    enum { FRAMEWORKS_RESULTS = 32 };
    int first = c->count, results = 0;
    for (int i = c->count; i--;) {
        cs_use use = c->uses[i];
        bool is_result = !use.by.foreign && !use.by.own;
        if (outlives_capture(&use) && (!is_result || results++ < FRAMEWORKS_RESULTS)) c->uses[--first] = use;
    }
    return first;
}

static cs_graph *put_graph(uint64_t handle, const cs_use *uses, int count, bool orders_unseen) {
    cs_graph *graph = cs_table_put(&graphs, handle, sizeof *graph + (size_t)count * sizeof *uses);
    if (!graph) return NULL;
    graph->orders_unseen = orders_unseen;
    if ((graph->count = count)) memcpy(graph->uses, uses, (size_t)count * sizeof *uses);
    return graph;
}

void cs_capture_closed(uint64_t stream, uint64_t graph) {
    cs_capture *c = begun_on(stream), *before = captures;
    if (!c) return cs_table_drop(&graphs, graph);
    while (before != c && before->next != c) before = before->next;
    if (before == c) captures = c->next;
    else before->next = c->next;
    cs_capture_ended();
    int first = keep_lasting_uses(c);
    if (graph) put_graph(graph, c->count ? c->uses + first : NULL, c->count - first, c->orders_unseen);
    free(c->uses);
    free(c);
}

const cs_graph *cs_find_graph(uint64_t handle) { return cs_table_find(&graphs, handle); }

void cs_graph_instantiated(uint64_t executable, uint64_t handle) {
    const cs_graph *graph = cs_find_graph(handle);
    cs_graph *copy = graph ? put_graph(executable, graph->uses, graph->count, graph->orders_unseen) : NULL;
    /* Each launch of an executable follows its last, as if by an event. */
    if (copy) copy->executable = true, cs_event_made(executable, false);
    else cs_table_drop(&graphs, executable);
}

void cs_forget_graph(uint64_t handle) {
    if (handle) return cs_event_destroyed(handle), cs_table_drop(&graphs, handle);
    for (size_t i = 0; i < CS_LENGTH(graphs.buckets); i++)
        for (cs_node **link = &graphs.buckets[i]; *link;)
            if (((cs_graph *)*link)->executable) link = &(*link)->next;
            else cs_unlink(link);
}
