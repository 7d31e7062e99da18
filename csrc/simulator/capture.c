/* Stream capture and graphs. A graph is the captured work in the order of its submission. */
#include <pthread.h>

#include "simulator.h"

struct node {
    STAILQ_ENTRY(node) link;
    const struct sim_work *work;
    CUcontext context;
    const struct node *original; /* in an executable graph, the node that it is a copy of */
    max_align_t arguments[];
};

/* A capture in progress, and afterwards a graph. An executable one is a copy, and keeps its source alive. */
struct recording {
    LIST_ENTRY(recording) link;
    STAILQ_HEAD(, node) nodes;
    uint64_t id;
    pthread_t thread;
    CUstreamCaptureMode mode;
    bool spoiled;
    bool takes_part[SIM_DEVICE_COUNT];
    bool blocks_legacy[SIM_DEVICE_COUNT]; /* a blocking stream of that device takes part */
    size_t references;
    struct recording *source;
};

struct sim_graph_handle {
    struct recording *recording;
};

static LIST_HEAD(, recording) captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static struct recording *find_capture(uint64_t id) {
    struct recording *capture;
    LIST_FOREACH (capture, &captures, link)
        if (capture->id == id) break;
    return capture;
}

bool sim_capturing(uint64_t capture) { return find_capture(capture) != NULL; }

CUresult sim_spoil_capture(uint64_t capture, CUresult error) {
    find_capture(capture)->spoiled = true;
    return error;
}

static CUresult append(struct recording *recording, CUcontext context, const struct sim_work *work,
                       const void *arguments, void **made) {
    struct node *node = *made = sim_handle_new(SIM_NODE, sizeof *node + work->argument_bytes);
    SIM_REQUIRE(node, CUDA_ERROR_OUT_OF_MEMORY);
    node->work = work;
    node->context = context;
    memcpy(node->arguments, arguments, work->argument_bytes);
    STAILQ_INSERT_TAIL(&recording->nodes, node, link);
    return CUDA_SUCCESS;
}

CUresult sim_capture_work(CUstream stream, const struct sim_work *work, const void *arguments) {
    struct recording *capture = find_capture(stream->capture);
    SIM_REQUIRE(!capture->spoiled, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    return append(capture, stream->context, work, arguments, &(void *){NULL});
}

CUresult sim_add_node(CUgraph graph, const struct sim_work *work, const void *arguments, void **node) {
    SIM_ARGUMENT(node && sim_handle_live(SIM_GRAPH, graph));
    SIM_TRY(sim_usable_context(sim_current_context()));
    return append(graph->recording, sim_current_context(), work, arguments, node);
}

CUresult sim_change_node(CUgraphExec executable, void *handle, const struct sim_work *work,
                         const void *arguments) {
    struct node *node = handle;
    SIM_ARGUMENT(sim_handle_live(SIM_NODE, node) &&
                 (!executable || sim_handle_live(SIM_GRAPH_EXEC, executable)));
    if (executable)
        for (node = STAILQ_FIRST(&executable->recording->nodes); node && node->original != handle;)
            node = STAILQ_NEXT(node, link);
    SIM_ARGUMENT(node && node->work == work);
    return memcpy(node->arguments, arguments, work->argument_bytes), CUDA_SUCCESS;
}

CUresult sim_join_capture(CUstream stream, uint64_t capture) {
    if (stream->capture != capture && sim_capturing(stream->capture))
        return sim_spoil_capture(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    stream->capture = capture;
    struct recording *joined = find_capture(capture);
    joined->takes_part[stream->context->device] = true;
    joined->blocks_legacy[stream->context->device] |= !stream->non_blocking;
    return CUDA_SUCCESS;
}

static struct recording *blocking_capture(CUcontext context) {
    struct recording *capture;
    LIST_FOREACH (capture, &captures, link)
        if (capture->blocks_legacy[context->device]) break;
    return capture;
}

/* The legacy stream waits for every blocking stream, which a capture cannot express. */
CUresult sim_check_legacy_use(CUcontext context) {
    struct recording *capture = blocking_capture(context);
    return capture ? sim_spoil_capture(capture->id, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) : CUDA_SUCCESS;
}

CUresult sim_check_unsafe_call(void) {
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_SUCCESS;
    CUresult status = CUDA_SUCCESS;
    struct recording *capture;
    LIST_FOREACH (capture, &captures, link) {
        bool forbids = pthread_equal(capture->thread, pthread_self())
                           ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                           : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                 thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (forbids) status = sim_spoil_capture(capture->id, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return status;
}

/* Waiting for a context includes its capturing streams, whatever the mode or the thread. */
CUresult sim_check_context_wait(CUcontext context) {
    CUresult status = sim_check_unsafe_call();
    struct recording *capture;
    LIST_FOREACH (capture, &captures, link)
        if (capture->takes_part[context->device])
            status = sim_spoil_capture(capture->id, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return status;
}

static bool is_mode(CUstreamCaptureMode mode) {
    return mode >= CU_STREAM_CAPTURE_MODE_GLOBAL && mode <= CU_STREAM_CAPTURE_MODE_RELAXED;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    SIM_ENTER;
    SIM_ARGUMENT(mode && is_mode(*mode));
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status) {
    SIM_ENTER;
    CUstream stream;
    SIM_TRY(sim_find_stream(handle, &stream));
    SIM_TRY(sim_usable_context(stream->context));
    SIM_ARGUMENT(status);
    if (sim_is_legacy(handle) && blocking_capture(stream->context)) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    struct recording *capture = find_capture(stream->capture);
    *status = !capture           ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                 : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
    static uint64_t last_id;
    SIM_ENTER;
    SIM_REQUIRE(!sim_is_legacy(handle), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    CUstream stream;
    SIM_TRY(sim_open_stream(handle, &stream));
    SIM_ARGUMENT(is_mode(mode));
    SIM_REQUIRE(!sim_capturing(stream->capture), CUDA_ERROR_ILLEGAL_STATE);
    struct recording *capture = malloc(sizeof *capture);
    SIM_REQUIRE(capture, CUDA_ERROR_OUT_OF_MEMORY);
    *capture = (struct recording){.id = ++last_id, .thread = pthread_self(), .mode = mode, .references = 1};
    STAILQ_INIT(&capture->nodes);
    LIST_INSERT_HEAD(&captures, capture, link);
    stream->began_capture = true;
    return sim_join_capture(stream, capture->id);
}

CUresult cuStreamBeginCapture(CUstream stream) { return cuStreamBeginCapture_v2(stream, 0); }

static void drop(struct recording *recording) {
    if (--recording->references) return;
    for (struct node *node = STAILQ_FIRST(&recording->nodes), *next; node; node = next) {
        next = STAILQ_NEXT(node, link);
        if (node->work->discard && !node->original) node->work->discard(node->arguments);
        sim_handle_delete(SIM_NODE, node);
    }
    if (recording->source) drop(recording->source);
    free(recording);
}

static CUresult share(enum sim_handle_kind kind, struct recording *recording, CUgraph *handle) {
    SIM_REQUIRE(*handle = sim_handle_new(kind, sizeof **handle), CUDA_ERROR_OUT_OF_MEMORY);
    (*handle)->recording = recording;
    recording->references++;
    return CUDA_SUCCESS;
}

static CUresult copy_graph(enum sim_handle_kind kind, struct recording *source, CUgraph *graph) {
    struct recording *copy = calloc(1, sizeof *copy);
    SIM_REQUIRE(copy, CUDA_ERROR_OUT_OF_MEMORY);
    STAILQ_INIT(&copy->nodes);
    copy->references = 1, copy->source = source;
    if (source) source->references++;
    CUresult status = CUDA_SUCCESS;
    for (struct node *node = source ? STAILQ_FIRST(&source->nodes) : NULL; node && !status;
         node = STAILQ_NEXT(node, link)) {
        void *made;
        if (!(status = append(copy, node->context, node->work, node->arguments, &made)))
            ((struct node *)made)->original = node;
    }
    status = status ?: share(kind, copy, graph);
    return drop(copy), status;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
    SIM_ENTER;
    SIM_ARGUMENT(graph && !flags);
    return copy_graph(SIM_GRAPH, NULL, graph);
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
    SIM_ENTER;
    CUstream stream;
    SIM_TRY(sim_find_stream(handle, &stream));
    if (graph) *graph = NULL;
    struct recording *capture = find_capture(stream->capture);
    SIM_REQUIRE(capture, CUDA_ERROR_ILLEGAL_STATE);
    if (!stream->began_capture) return sim_spoil_capture(capture->id, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    LIST_REMOVE(capture, link);
    stream->began_capture = false;
    CUresult status = CUDA_SUCCESS;
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && !pthread_equal(capture->thread, pthread_self()))
        status = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    else if (capture->spoiled) status = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    else if (graph) status = share(SIM_GRAPH, capture, graph);
    drop(capture);
    return status;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
    SIM_ENTER;
    SIM_ARGUMENT(executable && sim_handle_live(SIM_GRAPH, graph));
    return copy_graph(SIM_GRAPH_EXEC, graph->recording, executable);
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph) {
    return cuGraphInstantiateWithFlags(executable, graph, 0);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
    SIM_ENTER;
    CUstream stream;
    SIM_TRY(sim_open_stream(handle, &stream));
    SIM_ARGUMENT(sim_handle_live(SIM_GRAPH_EXEC, executable));
    if (sim_capturing(stream->capture))
        return sim_spoil_capture(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    struct node *node;
    STAILQ_FOREACH(node, &executable->recording->nodes, link)
    if (!node->context->fault) SIM_TRY(sim_do_work(node->context, node->work, node->arguments));
    return CUDA_SUCCESS;
}

static CUresult destroy(enum sim_handle_kind kind, CUgraph handle) {
    SIM_ENTER;
    SIM_ARGUMENT(sim_handle_live(kind, handle));
    drop(handle->recording);
    sim_handle_delete(kind, handle);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) { return destroy(SIM_GRAPH, graph); }

CUresult cuGraphExecDestroy(CUgraphExec executable) { return destroy(SIM_GRAPH_EXEC, executable); }
