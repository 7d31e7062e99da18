/* The runtime's copies and memsets. */
#include "runtime.h"

static CUmemorytype side_of(int kind, bool is_destination) {
    if (kind == cudaMemcpyDefault) return CU_MEMORYTYPE_UNIFIED;
    return cs_is_host_end(kind, is_destination) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

static CUresult copy(void *dst, const void *src, size_t bytes, int kind, CUstream stream) {
    SIM_REQUIRE((unsigned)kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    return sim_copy((uintptr_t)dst, side_of(kind, true), (uintptr_t)src, side_of(kind, false), bytes, stream);
}

static CUresult copy_box(struct sim_box_end dst, struct sim_box_end src, cudaExtent box, int kind,
                         CUstream stream) {
    SIM_REQUIRE((unsigned)kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    dst.type = dst.array ? CU_MEMORYTYPE_ARRAY : side_of(kind, true);
    src.type = src.array ? CU_MEMORYTYPE_ARRAY : side_of(kind, false);
    bool rows_fit = (dst.array || dst.pitch >= box.width) && (src.array || src.pitch >= box.width);
    SIM_REQUIRE(rows_fit || box.height <= 1, cudaErrorInvalidPitchValue);
    return sim_copy_box(dst, src, box, stream);
}

static struct sim_box_end rows_at(const void *address, size_t pitch) {
    return (struct sim_box_end){.address = (uintptr_t)address, .pitch = pitch};
}

static struct sim_box_end rows_in(CUarray array, size_t x, size_t y) {
    return (struct sim_box_end){.array = array, .corner = {x, y, 0}};
}

static struct sim_box_end slices(CUarray array, cudaPos corner, cudaPitchedPtr memory, size_t item) {
    if (array) corner.x *= item;
    return (struct sim_box_end){0, (uintptr_t)memory.ptr, array, memory.pitch, memory.ysize, corner};
}

static CUresult copy_3d(const cudaMemcpy3DParms *c, CUstream stream) {
    size_t item;
    SIM_ARGUMENT(c && !(c->dstArray && c->dstPtr.ptr) && !(c->srcArray && c->srcPtr.ptr));
    SIM_TRY(sim_element_bytes(c->dstArray, c->srcArray, &item));
    return copy_box(slices(c->dstArray, c->dstPos, c->dstPtr, item),
                    slices(c->srcArray, c->srcPos, c->srcPtr, item),
                    (cudaExtent){c->extent.width * item, c->extent.height, c->extent.depth}, c->kind, stream);
}

static CUresult check_peers(int dst, int src) {
    SIM_LOCK;
    return sim_primary_context(dst) && sim_primary_context(src) ? 0 : CUDA_ERROR_INVALID_DEVICE;
}

static CUresult copy_peer(void *dst, int to, const void *src, int from, size_t bytes, CUstream stream) {
    SIM_TRY(check_peers(to, from));
    return copy(dst, src, bytes, cudaMemcpyDeviceToDevice, stream);
}

static CUresult copy_peer_3d(const cudaMemcpy3DPeerParms *c, CUstream stream) {
    SIM_ARGUMENT(c);
    SIM_TRY(check_peers(c->dstDevice, c->srcDevice));
    return copy_3d(&(cudaMemcpy3DParms){c->srcArray, c->srcPos, c->srcPtr, c->dstArray, c->dstPos, c->dstPtr,
                                        c->extent, cudaMemcpyDeviceToDevice},
                   stream);
}

static CUresult copy_symbol(const void *symbol, void *other, size_t bytes, size_t offset, int kind,
                            bool to_symbol, CUstream stream) {
    CUdeviceptr address;
    size_t size;
    if (!bytes) return CUDA_SUCCESS;
    SIM_TRY(sim_find_symbol(&address, &size, symbol));
    SIM_ARGUMENT(bytes <= size && offset <= size - bytes);
    SIM_REQUIRE(kind >= cudaMemcpyDeviceToDevice ||
                    kind == (to_symbol ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost),
                cudaErrorInvalidMemcpyDirection);
    void *place = (void *)(uintptr_t)(address + offset);
    return copy(to_symbol ? place : other, to_symbol ? other : place, bytes, kind, stream);
}

WITH_CONTEXT(cudaMemcpyAsync, (void *dst, const void *src, size_t bytes, int kind, CUstream stream),
             copy(dst, src, bytes, kind, stream))
WITH_CONTEXT(cudaMemcpyPeerAsync,
             (void *dst, int to, const void *src, int from, size_t bytes, CUstream stream),
             copy_peer(dst, to, src, from, bytes, stream))
WITH_CONTEXT(cudaMemcpyToSymbolAsync,
             (const void *symbol, void *src, size_t bytes, size_t offset, int kind, CUstream stream),
             copy_symbol(symbol, src, bytes, offset, kind, true, stream))
WITH_CONTEXT(cudaMemcpyFromSymbolAsync,
             (void *dst, const void *symbol, size_t bytes, size_t offset, int kind, CUstream stream),
             copy_symbol(symbol, dst, bytes, offset, kind, false, stream))

#define RECTANGLE size_t width, size_t height, int kind, CUstream stream
#define COPY_2D(dst, src) copy_box(dst, src, (cudaExtent){width, height, 1}, kind, stream)
WITH_CONTEXT(cudaMemcpy2DAsync, (void *dst, size_t dpitch, const void *src, size_t spitch, RECTANGLE),
             COPY_2D(rows_at(dst, dpitch), rows_at(src, spitch)))
WITH_CONTEXT(cudaMemcpy2DToArrayAsync,
             (CUarray dst, size_t x, size_t y, const void *src, size_t spitch, RECTANGLE),
             COPY_2D(rows_in(dst, x, y), rows_at(src, spitch)))
WITH_CONTEXT(cudaMemcpy2DFromArrayAsync,
             (void *dst, size_t dpitch, CUarray src, size_t x, size_t y, RECTANGLE),
             COPY_2D(rows_at(dst, dpitch), rows_in(src, x, y)))
WITH_CONTEXT(cudaMemcpy3DAsync, (const cudaMemcpy3DParms *c, CUstream stream), copy_3d(c, stream))
WITH_CONTEXT(cudaMemcpy3DPeerAsync, (const cudaMemcpy3DPeerParms *c, CUstream stream),
             copy_peer_3d(c, stream))

WITH_CONTEXT(cudaMemsetAsync, (void *dst, int value, size_t bytes, CUstream stream),
             cuMemsetD8Async((uintptr_t)dst, value, bytes, stream))
WITH_CONTEXT(cudaMemset2DAsync,
             (void *dst, size_t pitch, int value, size_t width, size_t height, CUstream stream),
             cuMemsetD2D8Async((uintptr_t)dst, pitch, value, width, height, stream))
