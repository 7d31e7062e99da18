/* The driver's copies that are described in host memory: 2-D, 3-D and batches. */
#include "pitched.h"

/* To the driver, a pitch or a height of zero is not specified, which leaves no gaps. */
static cs_pitched packed_by_default(cs_pitched end, cudaExtent box) {
    if (!end.pitch) end.pitch = box.width;
    if (!end.height) end.height = box.height;
    return end;
}

/* A CUDA array has no address to check, and the driver itself rejects an unknown type. */
static void add_end(cs_call *call, int argument, cs_pitched end, CUmemorytype type, const void *host,
                    cudaExtent box) {
    switch (type) {
    case CU_MEMORYTYPE_HOST: end.side = CS_ON_HOST, end.address = (uintptr_t)host; break;
    case CU_MEMORYTYPE_DEVICE: end.side = CS_ON_DEVICE; break;
    case CU_MEMORYTYPE_UNIFIED: end.side = CS_ANYWHERE; break;
    default: return;
    }
    end.argument = end.pitch_argument = argument;
    end.in_structure = true;
    end = packed_by_default(end, box);
    cs_add_box(call, &end, box);
}

void cs_read_driver_copy_2d(cs_call *call, const cs_driver_copy_2d_arguments *at) {
    CUDA_MEMCPY2D c;
    if (!CS_READ_STRUCTURE(call, at->pCopy, &c)) return;
    cudaExtent box = {c.WidthInBytes, c.Height, 1};
    cs_pitched dst = {c.dstDevice, c.dstPitch, .x = c.dstXInBytes, .y = c.dstY, .writes = true};
    cs_pitched src = {c.srcDevice, c.srcPitch, .x = c.srcXInBytes, .y = c.srcY};
    add_end(call, at->pCopy, dst, c.dstMemoryType, c.dstHost, box);
    add_end(call, at->pCopy, src, c.srcMemoryType, c.srcHost, box);
}

void cs_read_driver_copy_3d(cs_call *call, const cs_driver_copy_3d_arguments *at) {
    CUDA_MEMCPY3D c;
    if (!CS_READ_STRUCTURE(call, at->pCopy, &c)) return;
    cudaExtent box = {c.WidthInBytes, c.Height, c.Depth};
    cs_pitched dst = {c.dstDevice, c.dstPitch, c.dstHeight, c.dstXInBytes, c.dstY, c.dstZ, .writes = true};
    cs_pitched src = {c.srcDevice, c.srcPitch, c.srcHeight, c.srcXInBytes, c.srcY, c.srcZ, .writes = false};
    add_end(call, at->pCopy, dst, c.dstMemoryType, c.dstHost, box);
    add_end(call, at->pCopy, src, c.srcMemoryType, c.srcHost, box);
}

void cs_read_batch_copy(cs_call *call, const cs_batch_copy_arguments *at) {
    uint64_t count = (uint64_t)call->values[at->count];
    const int lists[] = {at->dsts, at->srcs, at->sizes};
    bool readable = true;
    for (size_t i = 0; i < CS_LENGTH(lists); i++)
        readable &= cs_add_list(call, lists[i], count, sizeof(uint64_t));
    for (uint64_t i = 0; readable && i < count; i++) {
        cudaExtent box = {0, 1, 1};
        cs_read_item(call, at->sizes, i, &box.width, sizeof box.width);
        for (int which = 0; which < 2; which++) {
            cs_pitched end = {.argument = lists[which],
                              .side = CS_ANYWHERE,
                              .writes = !which,
                              .listed = true,
                              .entry = (int64_t)i};
            cs_read_item(call, end.argument, i, &end.address, sizeof end.address);
            cs_add_box(call, &end, box);
        }
    }
}

void cs_read_batch_copy_3d(cs_call *call, const cs_batch_copy_3d_arguments *at) {
    CUDA_MEMCPY3D_BATCH_OP c;
    uint64_t count = (uint64_t)call->values[at->numOps];
    if (!cs_add_list(call, at->opList, count, sizeof c)) return;
    for (uint64_t i = 0; i < count; i++) {
        cs_read_item(call, at->opList, i, &c, sizeof c);
        cudaExtent box = c.extent;
        const CUmemcpy3DOperand *ends[] = {&c.dst, &c.src};
        for (int which = 0; which < 2; which++) {
            const CUmemcpy3DOperand *x = ends[which];
            if (x->type != CU_MEMCPY_OPERAND_TYPE_POINTER) continue;
            cs_pitched end = {x->op.ptr.ptr,          x->op.ptr.rowLength,          x->op.ptr.layerHeight,
                              .argument = at->opList, .pitch_argument = at->opList, .side = CS_ANYWHERE,
                              .writes = !which,       .in_structure = true,         .listed = true,
                              .entry = (int64_t)i};
            end = packed_by_default(end, box);
            if (ends[!which]->type == CU_MEMCPY_OPERAND_TYPE_POINTER) cs_add_box(call, &end, box);
            else cs_add_first_byte(call, &end, box);
        }
    }
}
