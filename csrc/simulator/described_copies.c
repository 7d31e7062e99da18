/* The driver's copies that are described in host memory: 2-D, 3-D and batches. */
#include "simulator.h"

static bool fits(size_t start, size_t count, size_t limit) {
    return count <= limit && start <= limit - count;
}

/* Finds the box's first row, and leaves the pitch and the height of its memory in `end`. */
static CUresult find_corner(struct sim_box_end *end, cudaExtent box, struct sim_copy_end *corner) {
    cudaPos at = end->corner;
    if (end->type == CU_MEMORYTYPE_ARRAY) {
        CUarray array = end->array;
        SIM_REQUIRE(sim_handle_live(SIM_ARRAY, array), CUDA_ERROR_INVALID_HANDLE);
        SIM_ARGUMENT(fits(at.x, box.width, array->extent.width) &&
                     fits(at.y, box.height, array->extent.height) &&
                     fits(at.z, box.depth, array->extent.depth));
        *end = (struct sim_box_end){CU_MEMORYTYPE_HOST,  (uintptr_t)array->elements, NULL,
                                    array->extent.width, array->extent.height,       at};
    }
    SIM_ARGUMENT(end->type >= CU_MEMORYTYPE_HOST && end->type <= CU_MEMORYTYPE_UNIFIED);
    if (!end->pitch) end->pitch = at.x + box.width;
    if (!end->height) end->height = at.y + box.height;
    SIM_ARGUMENT(box.height == 1 || fits(at.x, box.width, end->pitch));
    SIM_ARGUMENT(box.depth == 1 || fits(at.y, box.height, end->height));
    uintptr_t address = end->address + (at.z * end->height + at.y) * end->pitch + at.x;
    *corner = (struct sim_copy_end){address, end->type, end->pitch};
    return CUDA_SUCCESS;
}

CUresult sim_copy_box(struct sim_box_end dst, struct sim_box_end src, cudaExtent box, CUstream stream) {
    SIM_ENTER;
    struct sim_copy_end to = {0}, from = {0};
    if (!box.width || !box.height || !box.depth) return sim_copy_rows(to, from, 0, 0, stream);
    SIM_TRY(find_corner(&dst, box, &to));
    SIM_TRY(find_corner(&src, box, &from));
    /* The last slice goes first, so that a box which is too deep copies nothing. */
    for (size_t z = box.depth; z--;) {
        struct sim_copy_end to_slice = to, from_slice = from;
        to_slice.address += z * dst.height * dst.pitch;
        from_slice.address += z * src.height * src.pitch;
        SIM_TRY(sim_copy_rows(to_slice, from_slice, box.width, box.height, stream));
    }
    return CUDA_SUCCESS;
}

/* `end` is src or dst, with which the names of the structure's fields begin. */
#define END_OF(c, end, height, z) \
    (struct sim_box_end) { \
        c->end##MemoryType, \
            c->end##MemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)c->end##Host : c->end##Device, \
            c->end##Array, c->end##Pitch, height, { \
            c->end##XInBytes, c->end##Y, z \
        } \
    }

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *c, CUstream stream) {
    SIM_ARGUMENT(c);
    return sim_copy_box(END_OF(c, dst, 0, 0), END_OF(c, src, 0, 0),
                        (cudaExtent){c->WidthInBytes, c->Height, 1}, stream);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *c, CUstream stream) {
    SIM_ARGUMENT(c && !c->srcLOD && !c->dstLOD);
    return sim_copy_box(END_OF(c, dst, c->dstHeight, c->dstZ), END_OF(c, src, c->srcHeight, c->srcZ),
                        (cudaExtent){c->WidthInBytes, c->Height, c->Depth}, stream);
}

CUresult cuMemcpyBatchAsync(CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes, size_t count,
                            CUmemcpyAttributes *attributes, size_t *firsts, size_t attribute_count,
                            size_t *failed, CUstream stream) {
    if (failed) *failed = SIZE_MAX;
    SIM_ARGUMENT(dsts && srcs && sizes && count && !sim_is_legacy(stream));
    SIM_ARGUMENT(attributes && firsts && attribute_count && attribute_count <= count && !firsts[0]);
    for (size_t i = 0; i < count; i++) {
        CUresult status = cuMemcpyAsync(dsts[i], srcs[i], sizes[i], stream);
        if (status && failed) *failed = i;
        SIM_TRY(status);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpyBatchAsync_v2(CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes, size_t count,
                               CUmemcpyAttributes *attributes, size_t *firsts, size_t attribute_count,
                               CUstream stream) {
    return cuMemcpyBatchAsync(dsts, srcs, sizes, count, attributes, firsts, attribute_count, NULL, stream);
}

static CUarray array_of(const CUmemcpy3DOperand *x) {
    return x->type == CU_MEMCPY_OPERAND_TYPE_ARRAY ? x->op.array.array : NULL;
}

static struct sim_box_end end_of_operand(const CUmemcpy3DOperand *x, size_t item) {
    if (x->type == CU_MEMCPY_OPERAND_TYPE_POINTER)
        return (struct sim_box_end){CU_MEMORYTYPE_UNIFIED, x->op.ptr.ptr, .pitch = x->op.ptr.rowLength * item,
                                    .height = x->op.ptr.layerHeight};
    cudaPos corner = {x->op.array.offset.x * item, x->op.array.offset.y, x->op.array.offset.z};
    return (struct sim_box_end){CU_MEMORYTYPE_ARRAY, .array = array_of(x), .corner = corner};
}

static CUresult copy_operands(const CUDA_MEMCPY3D_BATCH_OP *c, CUstream stream) {
    size_t item;
    SIM_ARGUMENT(c->srcAccessOrder && c->extent.width && c->extent.height && c->extent.depth);
    SIM_TRY(sim_element_bytes(array_of(&c->dst), array_of(&c->src), &item));
    cudaExtent box = {c->extent.width * item, c->extent.height, c->extent.depth};
    return sim_copy_box(end_of_operand(&c->dst, item), end_of_operand(&c->src, item), box, stream);
}

CUresult cuMemcpy3DBatchAsync(size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, size_t *failed,
                              unsigned long long flags, CUstream stream) {
    if (failed) *failed = SIZE_MAX;
    SIM_ARGUMENT(count && copies && !flags && !sim_is_legacy(stream));
    for (size_t i = 0; i < count; i++) {
        CUresult status = copy_operands(&copies[i], stream);
        if (status && failed) *failed = i;
        SIM_TRY(status);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpy3DBatchAsync_v2(size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, unsigned long long flags,
                                 CUstream stream) {
    return cuMemcpy3DBatchAsync(count, copies, NULL, flags, stream);
}
