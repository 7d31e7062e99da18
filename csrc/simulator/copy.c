/* Copies. Each is checked when it is submitted, and again when a graph replays it. */
#include "simulator.h"

struct copy {
    struct sim_copy_end dst, src;
    size_t width, height;
};

char *sim_locate_rows(struct sim_copy_end end, size_t width, size_t height, enum sim_use use) {
    size_t bytes;
    if (__builtin_mul_overflow(height - 1, end.pitch, &bytes) || __builtin_add_overflow(bytes, width, &bytes))
        return NULL;
    return sim_copy_span(end.address, bytes, end.side, use);
}

static CUresult run_copy(CUcontext context, const void *arguments) {
    const struct copy *copy = arguments;
    char *dst = sim_locate_rows(copy->dst, copy->width, copy->height, SIM_WRITE);
    char *src = sim_locate_rows(copy->src, copy->width, copy->height, SIM_READ);
    SIM_REQUIRE(dst && src, CUDA_ERROR_ILLEGAL_ADDRESS);
    for (size_t row = 0; row < copy->height; row++)
        memmove(dst + row * copy->dst.pitch, src + row * copy->src.pitch, copy->width);
    return CUDA_SUCCESS;
}

CUresult sim_copy_rows(struct sim_copy_end dst, struct sim_copy_end src, size_t width, size_t height,
                       CUstream handle) {
    static const struct sim_work work = {"copy", run_copy, NULL, sizeof(struct copy)};
    SIM_ENTER;
    CUstream stream;
    SIM_TRY(sim_open_stream(handle, &stream));
    if (!width || !height) return CUDA_SUCCESS;
    struct copy copy = {dst, src, width, height};
    SIM_ARGUMENT(height == 1 || (dst.pitch >= width && src.pitch >= width));
    SIM_ARGUMENT(sim_locate_rows(dst, width, height, SIM_WRITE) &&
                 sim_locate_rows(src, width, height, SIM_READ));
    return sim_submit(handle, &work, &copy);
}

CUresult sim_copy(uintptr_t dst, CUmemorytype dst_side, uintptr_t src, CUmemorytype src_side, size_t bytes,
                  CUstream stream) {
    return sim_copy_rows((struct sim_copy_end){dst, dst_side, 0}, (struct sim_copy_end){src, src_side, 0},
                         bytes, 1, stream);
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream) {
    return sim_copy(dst, CU_MEMORYTYPE_UNIFIED, src, CU_MEMORYTYPE_UNIFIED, bytes, stream);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr dst, uintptr_t src, size_t bytes, CUstream stream) {
    return sim_copy(dst, CU_MEMORYTYPE_DEVICE, src, CU_MEMORYTYPE_HOST, bytes, stream);
}

CUresult cuMemcpyDtoHAsync_v2(uintptr_t dst, CUdeviceptr src, size_t bytes, CUstream stream) {
    return sim_copy(dst, CU_MEMORYTYPE_HOST, src, CU_MEMORYTYPE_DEVICE, bytes, stream);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream) {
    return sim_copy(dst, CU_MEMORYTYPE_DEVICE, src, CU_MEMORYTYPE_DEVICE, bytes, stream);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dst, CUcontext to, CUdeviceptr src, CUcontext from, size_t bytes,
                           CUstream stream) {
    SIM_REQUIRE(to && from, CUDA_ERROR_INVALID_CONTEXT);
    return cuMemcpyDtoDAsync_v2(dst, src, bytes, stream);
}
