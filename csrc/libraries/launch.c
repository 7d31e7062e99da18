/* Reads the driver's three launch functions, which take the same facts in different forms. */
#include <string.h>

#include "libraries.h"

static void *pointer_in(const cs_call *call, int argument) {
    return argument < 0 ? NULL : (void *)(uintptr_t)call->values[argument];
}

static cs_request *begin_request(cs_call *call) {
    int inside = call->outer ? call->outer->routine->number : -1;
    call->own_request = (cs_request){.shape.inside = inside};
    /* A context that was dead before must not be blamed on a launch that we wait for or time. */
    if (call->scope.flags & CS_DEEP || call->scope.timeout > 0) cs_check_context(call);
    return call->attempt = call->request = &call->own_request;
}

void cs_read_graph_launch(cs_call *call, const cs_graph_launch_arguments *at) {
    cs_request *r = begin_request(call);
    r->shape.is_graph = true;
    r->graph = (uint64_t)call->values[at->hGraphExec];
    if (!call->context_is_dead) cs_check_nodes(call, r->graph);
}

void cs_read_launch(cs_call *call, const cs_launch_arguments *at) {
    cs_request *r = begin_request(call);
    r->function = pointer_in(call, at->f);
    for (int i = 0; i < 3; i++) {
        r->shape.grid[i] = (unsigned)call->values[at->gridDimX + i];
        r->shape.block[i] = (unsigned)call->values[at->blockDimX + i];
    }
    r->shape.shared = (unsigned)call->values[at->sharedMemBytes];
    r->shape.cooperative = at->extra < 0; /* only cuLaunchCooperativeKernel lacks it */
    r->parameters = pointer_in(call, at->kernelParams);
    r->extra = pointer_in(call, at->extra);
    cs_read_parameters(call, at->kernelParams, at->extra);
}

void cs_read_configured_launch(cs_call *call, const cs_configured_launch_arguments *at) {
    const CUlaunchConfig *config = pointer_in(call, at->config);
    if (!config) return;
    cs_use_stream(call, at->config, (uintptr_t)config->hStream);
    if (call->fault_count) return;
    cs_request *r = begin_request(call);
    memcpy(r->shape.grid, &config->gridDimX, sizeof r->shape.grid);
    memcpy(r->shape.block, &config->blockDimX, sizeof r->shape.block);
    r->shape.shared = config->sharedMemBytes;
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++) {
        const CUlaunchAttribute *attribute = &config->attrs[i];
        r->may_order |= attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
                        attribute->id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT;
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            r->shape.cooperative = attribute->value.cooperative;
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(r->shape.cluster, &attribute->value.clusterDim, sizeof r->shape.cluster);
    }
    r->function = pointer_in(call, at->f);
    r->parameters = pointer_in(call, at->kernelParams);
    r->extra = pointer_in(call, at->extra);
    cs_read_parameters(call, at->kernelParams, at->extra);
}
