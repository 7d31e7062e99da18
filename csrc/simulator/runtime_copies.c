/* The runtime's copies and memsets, and the variables that its symbol copies reach. */
#include "runtime.h"

struct sides {
    CUmemorytype src, dst;
};

static CUresult find_sides(int kind, struct sides *found) {
    static const struct sides sides[] = {
        [cudaMemcpyHostToHost] = {CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_HOST},
        [cudaMemcpyHostToDevice] = {CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE},
        [cudaMemcpyDeviceToHost] = {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST},
        [cudaMemcpyDeviceToDevice] = {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE},
        [cudaMemcpyDefault] = {CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_UNIFIED},
    };
    SIM_REQUIRE((unsigned)kind < SIM_COUNT(sides), cudaErrorInvalidMemcpyDirection);
    *found = sides[kind];
    return CUDA_SUCCESS;
}

static CUresult copy(void *dst, const void *src, size_t bytes, int kind, CUstream stream) {
    struct sides sides;
    SIM_TRY(find_sides(kind, &sides));
    return sim_copy((uintptr_t)dst, sides.dst, (uintptr_t)src, sides.src, bytes, stream);
}

static CUresult copy_box(struct sim_box_end dst, struct sim_box_end src, cudaExtent box, int kind,
                         CUstream stream) {
    struct sides sides;
    SIM_TRY(find_sides(kind, &sides));
    dst.type = dst.array ? CU_MEMORYTYPE_ARRAY : sides.dst;
    src.type = src.array ? CU_MEMORYTYPE_ARRAY : sides.src;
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

/* A __device__ variable. It gets its memory, all zeros, on the first copy. */
struct variable {
    const void *symbol;
    size_t bytes;
    CUdeviceptr address;
    LIST_ENTRY(variable) link;
};

static LIST_HEAD(, variable) variables;

SIM_EXPORT void __cudaRegisterVar(void **module, const char *symbol, const char *device_symbol,
                                  const char *name, int external, size_t bytes) {
    (void)module, (void)device_symbol, (void)name, (void)external;
    SIM_LOCK;
    struct variable *variable = calloc(1, sizeof *variable);
    if (!variable) return;
    variable->symbol = symbol;
    variable->bytes = bytes;
    LIST_INSERT_HEAD(&variables, variable, link);
}

static CUresult copy_symbol(const void *symbol, void *other, size_t bytes, size_t offset, int kind,
                            bool to_symbol, CUstream stream) {
    SIM_LOCK;
    struct variable *variable;
    LIST_FOREACH (variable, &variables, link)
        if (variable->symbol == symbol) break;
    if (!bytes) return CUDA_SUCCESS;
    SIM_REQUIRE(variable, cudaErrorInvalidSymbol);
    SIM_ARGUMENT(bytes <= variable->bytes && offset <= variable->bytes - bytes);
    SIM_REQUIRE(kind >= cudaMemcpyDeviceToDevice ||
                    kind == (to_symbol ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost),
                cudaErrorInvalidMemcpyDirection);
    if (!variable->address) SIM_TRY(cuMemAlloc_v2(&variable->address, variable->bytes));
    void *place = (void *)(uintptr_t)(variable->address + offset);
    return copy(to_symbol ? place : other, to_symbol ? other : place, bytes, kind, stream);
}

/* Defines a function and its Async form. The call names `stream`, which is null in the first. */
#define UNPACK(...) __VA_ARGS__
#define BOTH_FORMS(name, parameters, call) \
    WITH_CONTEXT(name##Async, (UNPACK parameters, CUstream stream), call) \
    WITH_CONTEXT(name, parameters, ({ \
                     CUstream stream = NULL; \
                     call; \
                 }))

BOTH_FORMS(cudaMemcpy, (void *dst, const void *src, size_t bytes, int kind),
           copy(dst, src, bytes, kind, stream))
BOTH_FORMS(cudaMemcpyPeer, (void *dst, int to, const void *src, int from, size_t bytes),
           copy_peer(dst, to, src, from, bytes, stream))
BOTH_FORMS(cudaMemcpyToSymbol, (const void *symbol, void *src, size_t bytes, size_t offset, int kind),
           copy_symbol(symbol, src, bytes, offset, kind, true, stream))
BOTH_FORMS(cudaMemcpyFromSymbol, (void *dst, const void *symbol, size_t bytes, size_t offset, int kind),
           copy_symbol(symbol, dst, bytes, offset, kind, false, stream))

#define RECTANGLE size_t width, size_t height, int kind
#define COPY_2D(dst, src) copy_box(dst, src, (cudaExtent){width, height, 1}, kind, stream)
BOTH_FORMS(cudaMemcpy2D, (void *dst, size_t dpitch, const void *src, size_t spitch, RECTANGLE),
           COPY_2D(rows_at(dst, dpitch), rows_at(src, spitch)))
BOTH_FORMS(cudaMemcpy2DToArray, (CUarray dst, size_t x, size_t y, const void *src, size_t spitch, RECTANGLE),
           COPY_2D(rows_in(dst, x, y), rows_at(src, spitch)))
BOTH_FORMS(cudaMemcpy2DFromArray, (void *dst, size_t dpitch, CUarray src, size_t x, size_t y, RECTANGLE),
           COPY_2D(rows_at(dst, dpitch), rows_in(src, x, y)))
BOTH_FORMS(cudaMemcpy3D, (const cudaMemcpy3DParms *c), copy_3d(c, stream))
BOTH_FORMS(cudaMemcpy3DPeer, (const cudaMemcpy3DPeerParms *c), copy_peer_3d(c, stream))

BOTH_FORMS(cudaMemset, (void *dst, int value, size_t bytes),
           cuMemsetD8Async((uintptr_t)dst, value, bytes, stream))
BOTH_FORMS(cudaMemset2D, (void *dst, size_t pitch, int value, size_t width, size_t height),
           cuMemsetD2D8Async((uintptr_t)dst, pitch, value, width, height, stream))
