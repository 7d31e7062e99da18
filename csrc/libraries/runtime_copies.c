/* The runtime's 2-D and 3-D copies. An end that is a CUDA array has no address to check. */
#include "pitched.h"

/* The runtime itself rejects an unknown kind. */
static int side_of(int64_t kind, bool writes) {
    if (kind < 0 || kind >= cudaMemcpyDefault) return CS_ANYWHERE;
    return cs_is_host_end(kind, writes) ? CS_ON_HOST : CS_ON_DEVICE;
}

void cs_read_runtime_copy_2d(cs_call *call, const cs_runtime_copy_2d_arguments *at) {
    const int64_t *values = call->values;
    const int pointers[] = {at->dst, at->src}, pitches[] = {at->dpitch, at->spitch};
    cudaExtent box = {(size_t)values[at->width], (size_t)values[at->height], 1};
    for (int which = 0; which < 2; which++) {
        if (pitches[which] < 0) continue;
        cs_pitched end = {(uint64_t)values[pointers[which]],
                          (uint64_t)values[pitches[which]],
                          .argument = pointers[which],
                          .pitch_argument = pitches[which],
                          .side = side_of(values[at->kind], !which),
                          .writes = !which,
                          .labelled = true};
        cs_add_box(call, &end, box);
    }
}

static void add_ends(cs_call *call, int argument, const cudaMemcpy3DParms *c) {
    for (int writes = 1; writes >= 0; writes--) {
        const cudaPitchedPtr *memory = writes ? &c->dstPtr : &c->srcPtr;
        const cudaPos *corner = writes ? &c->dstPos : &c->srcPos;
        if (writes ? c->dstArray : c->srcArray) continue;
        /* The driver takes a height of zero as not specified. */
        cs_pitched end = {(uintptr_t)memory->ptr,
                          memory->pitch,
                          memory->ysize ? memory->ysize : c->extent.height,
                          corner->x,
                          corner->y,
                          corner->z,
                          .argument = argument,
                          .pitch_argument = argument,
                          .side = side_of(c->kind, writes),
                          .writes = writes,
                          .in_structure = true};
        if (c->dstArray || c->srcArray) cs_add_first_byte(call, &end, c->extent);
        else cs_add_box(call, &end, c->extent);
    }
}

void cs_read_runtime_copy_3d(cs_call *call, const cs_runtime_copy_3d_arguments *at) {
    cudaMemcpy3DParms c;
    if (CS_READ_STRUCTURE(call, at->p, &c)) add_ends(call, at->p, &c);
}

void cs_read_runtime_peer_copy_3d(cs_call *call, const cs_runtime_peer_copy_3d_arguments *at) {
    cudaMemcpy3DPeerParms c;
    if (!CS_READ_STRUCTURE(call, at->p, &c)) return;
    add_ends(call, at->p,
             &(cudaMemcpy3DParms){c.srcArray, c.srcPos, c.srcPtr, c.dstArray, c.dstPos, c.dstPtr, c.extent,
                                  cudaMemcpyDeviceToDevice});
}
