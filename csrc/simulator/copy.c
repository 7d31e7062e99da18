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
    (void)context;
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

#define DEFINE_COPY(name, async_name, Dst, dst_side, Src, src_side) \
    CUresult async_name(Dst dst, Src src, size_t bytes, CUstream stream) { \
        return sim_copy((uintptr_t)dst, CU_MEMORYTYPE_##dst_side, (uintptr_t)src, CU_MEMORYTYPE_##src_side, \
                        bytes, stream); \
    } \
    CUresult name(Dst dst, Src src, size_t bytes) { return async_name(dst, src, bytes, NULL); }

DEFINE_COPY(cuMemcpy, cuMemcpyAsync, CUdeviceptr, UNIFIED, CUdeviceptr, UNIFIED)
DEFINE_COPY(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, CUdeviceptr, DEVICE, const void *, HOST)
DEFINE_COPY(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, void *, HOST, CUdeviceptr, DEVICE)
DEFINE_COPY(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, CUdeviceptr, DEVICE, CUdeviceptr, DEVICE)

CUresult cuMemcpyPeerAsync(CUdeviceptr dst, CUcontext to, CUdeviceptr src, CUcontext from, size_t bytes,
                           CUstream stream) {
    SIM_REQUIRE(to && from, CUDA_ERROR_INVALID_CONTEXT);
    return cuMemcpyDtoDAsync_v2(dst, src, bytes, stream);
}

CUresult cuMemcpyPeer(CUdeviceptr dst, CUcontext to, CUdeviceptr src, CUcontext from, size_t bytes) {
    return cuMemcpyPeerAsync(dst, to, src, from, bytes, NULL);
}
