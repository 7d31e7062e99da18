/* CUDA's memsets. Unlike a kernel, they may rightly be given pinned memory, or another GPU's. */
#include "pitched.h"

static void follow_the_memory(cs_call *call) {
    cs_pointer found;
    if (!call->access_count) return;
    cs_query(call->accesses->region.address, call->stream, &found);
    if (found.kind == CS_PINNED) call->accesses->side = CS_ANYWHERE;
    if (found.kind == CS_DEVICE) call->handle.device = found.device;
}

void cs_read_memset(cs_call *call, const cs_memset_arguments *at) {
    (void)at;
    follow_the_memory(call);
}

/* These are argument numbers, except for the item's size. */
static void add_rows(cs_call *call, int pointer, int pitch, int width, int height, int itemsize) {
    const int64_t *values = call->values;
    cs_pitched memory = {
        (uint64_t)values[pointer], (uint64_t)values[pitch], .argument = pointer, .pitch_argument = pitch,
        .side = CS_ON_DEVICE,      .alignment = itemsize,   .writes = true};
    size_t bytes = (size_t)cs_multiply(values[width], itemsize);
    cs_add_box(call, &memory, (cudaExtent){bytes, (size_t)values[height], 1});
    follow_the_memory(call);
}

void cs_read_runtime_memset_2d(cs_call *call, const cs_runtime_memset_2d_arguments *at) {
    add_rows(call, at->devPtr, at->pitch, at->width, at->height, 1);
}

void cs_read_driver_memset_2d(cs_call *call, const cs_driver_memset_2d_arguments *at) {
    int itemsize = at->ui >= 0 ? 4 : at->us >= 0 ? 2 : 1;
    add_rows(call, at->dstDevice, at->dstPitch, at->Width, at->Height, itemsize);
}
