/* Follows the kernel nodes that the user's code adds to a graph by hand. Their parameters are often set
 * later, so they are checked when the graph is launched. */
#include <stdlib.h>
#include <string.h>

#include "core/locks.h"
#include "libraries.h"
#include "state/order.h"
#include "state/signatures.h"

static uint64_t value_of(const cs_call *call, int argument) {
    return argument < 0 ? 0 : (uint64_t)call->values[argument];
}

void cs_read_node(cs_call *call, const cs_node_arguments *at) {
    enum { KERNEL_TYPE = 0, AFTER_TYPE = 16 };
    const char *given = (const char *)(uintptr_t)value_of(call, at->nodeParams), *name = call->routine->name;
    bool has_type = !strstr(name, "Kernel");
    if (!cs_is_foreign(call) || !cs_have_driver() || !cs_readable((uintptr_t)given)) return;
    if (has_type && *(const int *)given != KERNEL_TYPE) return;
    const CUDA_KERNEL_NODE_PARAMS *node = (const void *)(given + has_type * AFTER_TYPE);
    cs_request *r = call->attempt = &call->own_request;
    *r = (cs_request){node->func, node->kernelParams, node->extra,
                      .shape = {.shared = node->sharedMemBytes, .inside = -1}};
    if (!r->function && (has_type || strstr(name, "_v2"))) r->function = (CUfunction)node->kern;
    memcpy(r->shape.grid, &node->gridDimX, sizeof r->shape.grid);
    memcpy(r->shape.block, &node->blockDimX, sizeof r->shape.block);
    const void *values[CS_MAX_PARAMETERS];
    cs_use_kernel(call, at->nodeParams, (uintptr_t)r->function);
    if (!call->fault_count) cs_find_parameters(call, at->nodeParams, at->nodeParams, values);
}

/* A node that is added during a capture may use the capture's temporaries, which seem to be freed. */
static cs_kernel_node kernel_of(cs_call *call) {
    const void *values[CS_MAX_PARAMETERS];
    const cs_signature *s = call->signature;
    if (!s || call->had_fault || cs_any_capture() || !cs_find_parameters(call, -1, -1, values))
        return (cs_kernel_node){0};
    size_t size = s->count ? s->parameters[s->count - 1].offset + s->parameters[s->count - 1].size : 0;
    char *packed = size <= CS_PARAMETER_BYTES ? calloc(size + 1, 1) : NULL;
    for (int i = 0; packed && i < s->count; i++)
        memcpy(packed + s->parameters[i].offset, values[i], s->parameters[i].size);
    return (cs_kernel_node){packed ? call->attempt->function : NULL, call->attempt->shape, call->caller, size,
                            packed};
}

/* Memory that the graph itself allocates is valid only while it runs. */
static bool adds_allocation(const cs_call *call, const cs_graph_change_arguments *at) {
    enum { ALLOCATION_TYPE = 10 };
    const int *type = (const int *)(uintptr_t)value_of(call, at->nodeParams);
    const char *name = call->routine->name;
    return strstr(name, "AddMemAlloc") || (strstr(name, "AddNode") && *type == ALLOCATION_TYPE);
}

void cs_record_graph_change(cs_call *call, const cs_graph_change_arguments *at) {
    uint64_t executable = value_of(call, at->hGraphExec), graph = value_of(call, at->hGraph);
    cs_kernel_node kernel = kernel_of(call);
    cs_lock(CS_ORDER_LOCK);
    if (at->hNode >= 0) cs_change_node(executable, value_of(call, at->hNode), &kernel);
    else if (at->phGraphNode < 0) cs_forget_nodes(executable ?: graph, false);
    else if (kernel.function) cs_add_node(graph, cs_stored_in(call, at->phGraphNode), &kernel);
    else if (adds_allocation(call, at)) cs_forget_nodes(graph, true);
    cs_unlock(CS_ORDER_LOCK);
}

static void check_node(cs_call *launch, const cs_kernel_node *node, char *parameters) {
    cs_call call;
    size_t size = node->size;
    void *packed[] = {(void *)CS_BUFFER_POINTER, parameters, (void *)CS_BUFFER_SIZE, &size, NULL};
    cs_start_call(&call, launch->routine, launch->values);
    call.scope = launch->scope, call.caller = *cs_caller_of(launch), call.stream = launch->stream,
    call.get = launch->get;
    call.caller.number = node->caller.number, call.caller.kind = node->caller.kind;
    call.own_request = (cs_request){node->function, .extra = packed, .shape = node->shape};
    call.attempt = call.request = &call.own_request;
    cs_read_parameters(&call, -1, -1);
    launch->is_refused = call.fault_count && cs_report_faults(&call);
    launch->had_fault |= call.had_fault;
    if (!launch->is_refused) cs_contents_before(&call);
    cs_count_launch(&call);
    cs_drop_call(&call);
}

static bool are_due(uint64_t executable, uint64_t changes) {
    cs_lock(CS_ORDER_LOCK);
    bool due = cs_nodes_are_due(executable, changes);
    cs_unlock(CS_ORDER_LOCK);
    return due;
}

void cs_check_nodes(cs_call *call, uint64_t executable) {
    if (!are_due(executable, CS_HASH(call->scope.id) + cs_map_changes() + cs_note_changes())) return;
    for (int i = 0; !call->is_refused; i++) {
        char parameters[CS_PARAMETER_BYTES];
        cs_kernel_node node;
        cs_lock(CS_ORDER_LOCK);
        bool exists = cs_copy_node(executable, i, &node, parameters);
        cs_unlock(CS_ORDER_LOCK);
        if (!exists) break;
        if (node.function) check_node(call, &node, parameters);
    }
    if (call->had_fault) are_due(executable, 0);
}
