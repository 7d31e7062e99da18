/* The driver's functions that allocate and free memory. */
#include "simulator.h"

struct CUmemPoolHandle_st {
    CUcontext context;
    bool on_host;
};

/* Allocating and freeing outside a stream may synchronise, which a capture forbids. */
static CUresult check_blocking_call(void) {
    SIM_TRY(sim_usable_context(sim_current_context()));
    return sim_check_unsafe_call();
}

static CUresult allocate(void *result, enum sim_memory kind, size_t bytes) {
    SIM_ENTER;
    SIM_TRY(check_blocking_call());
    SIM_ARGUMENT(result && (bytes || kind == SIM_PINNED));
    uintptr_t address = 0;
    if (bytes) {
        struct sim_allocation *allocation = sim_allocate(sim_current_context(), kind, bytes);
        SIM_REQUIRE(allocation, CUDA_ERROR_OUT_OF_MEMORY);
        address = allocation->address;
    }
    memcpy(result, &address, sizeof address); /* a CUdeviceptr or a void * */
    return CUDA_SUCCESS;
}

static struct sim_allocation *starting_at(uintptr_t address) {
    struct sim_allocation *allocation = sim_find(address, 1);
    return allocation && allocation->address == address && !allocation->mapped ? allocation : NULL;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) { return allocate(address, SIM_DEVICE, bytes); }

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned item_bytes) {
    enum { ROW_ALIGNMENT = 512 };
    SIM_ARGUMENT(pitch && (item_bytes == 4 || item_bytes == 8 || item_bytes == 16));
    SIM_REQUIRE((double)width * height <= SIM_DEVICE_BYTES, CUDA_ERROR_OUT_OF_MEMORY);
    *pitch = (width + ROW_ALIGNMENT - 1) / ROW_ALIGNMENT * ROW_ALIGNMENT;
    return allocate(address, SIM_DEVICE, *pitch * height);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
    SIM_ENTER;
    SIM_ARGUMENT(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    return allocate(address, SIM_MANAGED, bytes);
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
    return allocate(address, SIM_PINNED, bytes);
}

CUresult cuMemAllocHost_v2(void **address, size_t bytes) { return allocate(address, SIM_PINNED, bytes); }

static CUresult release(uintptr_t address, bool host) {
    SIM_ENTER;
    /* The address names its context, so none need be current. */
    struct sim_allocation *allocation = starting_at(address);
    CUcontext context = allocation ? allocation->context : sim_current_context();
    if (context) SIM_TRY(context->fault);
    SIM_TRY(sim_check_unsafe_call());
    if (!address) return CUDA_SUCCESS;
    SIM_ARGUMENT(allocation && allocation->kind != SIM_REGISTERED);
    SIM_ARGUMENT((sim_is_host(allocation) && !allocation->pool) == host);
    sim_release(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address) { return release(address, false); }

CUresult cuMemFreeHost(void *address) { return release((uintptr_t)address, true); }

CUresult cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags) {
    SIM_ENTER;
    SIM_TRY(check_blocking_call());
    SIM_ARGUMENT(bytes);
    struct sim_allocation *known = sim_find((uintptr_t)address, bytes);
    SIM_REQUIRE(!known || known->kind != SIM_REGISTERED, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    SIM_ARGUMENT(!known && sim_copy_span((uintptr_t)address, bytes, CU_MEMORYTYPE_HOST, SIM_READ));
    struct sim_allocation made = {(uintptr_t)address, bytes, address, SIM_REGISTERED,
                                  .context = sim_current_context()};
    return sim_insert(made) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemHostUnregister(void *address) {
    SIM_ENTER;
    SIM_TRY(check_blocking_call());
    struct sim_allocation *allocation = starting_at((uintptr_t)address);
    SIM_REQUIRE(allocation && allocation->kind == SIM_REGISTERED, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    sim_release(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total) {
    SIM_ENTER;
    CUcontext context = sim_current_context();
    SIM_TRY(sim_usable_context(context));
    if (available) *available = SIM_DEVICE_BYTES - sim_bytes_used[context->device];
    if (total) *total = SIM_DEVICE_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    SIM_ENTER;
    SIM_ARGUMENT(pool && properties && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    CUcontext context = sim_primary_context(properties->location.id);
    bool on_host = properties->location.type == CU_MEM_LOCATION_TYPE_HOST ||
                   properties->location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA;
    SIM_ARGUMENT((on_host || properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE) && context);
    SIM_TRY(context->fault);
    SIM_TRY(sim_check_unsafe_call());
    SIM_REQUIRE(*pool = sim_handle_new(SIM_POOL, sizeof **pool), CUDA_ERROR_OUT_OF_MEMORY);
    **pool = (struct CUmemPoolHandle_st){context, on_host};
    return CUDA_SUCCESS;
}

/* Every device reaches a pool on the host already. */
CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *grants, size_t count) {
    SIM_ENTER;
    SIM_ARGUMENT(sim_handle_live(SIM_POOL, pool) && grants && count);
    return pool->on_host
               ? CUDA_SUCCESS
               : sim_unsupported("cuMemPoolSetAccess", "of a pool on a device", CUDA_ERROR_NOT_SUPPORTED);
}

/* Pools here keep nothing in reserve, so their settings have nothing to change. */
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    SIM_ENTER;
    SIM_ARGUMENT(sim_handle_live(SIM_POOL, pool) && attribute > 0 && value);
    return CUDA_SUCCESS;
}

/* Captured memory keeps its address for every launch, and the driver knows it only between the
 * graph's allocation and its free. A graph that frees it owns it. */
static CUresult set_hidden(const void *address, bool hidden) {
    struct sim_allocation *allocation = starting_at(*(const uintptr_t *)address);
    if (allocation) allocation->hidden = hidden;
    return CUDA_SUCCESS;
}

static CUresult replay_allocate(CUcontext context, const void *address) { return set_hidden(address, false); }

static CUresult replay_free(CUcontext context, const void *address) { return set_hidden(address, true); }

static void discard_free(const void *address) {
    struct sim_allocation *allocation = starting_at(*(const uintptr_t *)address);
    if (allocation && allocation->captured) sim_release(allocation);
}

static const struct sim_work allocate_work = {NULL, replay_allocate, NULL, sizeof(uintptr_t)};
static const struct sim_work free_work = {NULL, replay_free, discard_free, sizeof(uintptr_t)};

static CUresult allocate_in_stream(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream handle) {
    static struct CUmemPoolHandle_st default_pools[SIM_DEVICE_COUNT];
    CUstream stream;
    SIM_TRY(sim_open_stream(handle, &stream));
    SIM_ARGUMENT(address);
    *address = 0;
    if (!bytes) return CUDA_SUCCESS;
    if (!pool) {
        pool = &default_pools[stream->context->device];
        pool->context = stream->context;
    }
    struct sim_allocation *made = sim_allocate(pool->context, pool->on_host ? SIM_PINNED : SIM_DEVICE, bytes);
    SIM_REQUIRE(made, CUDA_ERROR_OUT_OF_MEMORY);
    made->pool = pool;
    made->captured = made->hidden = sim_capturing(stream->capture);
    CUresult status = sim_submit(handle, &allocate_work, &made->address);
    if (status) sim_release(made);
    else *address = made->address;
    return status;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream) {
    SIM_ENTER;
    return allocate_in_stream(address, bytes, NULL, stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream) {
    SIM_ENTER;
    SIM_ARGUMENT(sim_handle_live(SIM_POOL, pool));
    return allocate_in_stream(address, bytes, pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
    SIM_ENTER;
    CUstream stream;
    SIM_TRY(sim_open_stream(handle, &stream));
    if (!address) return CUDA_SUCCESS;
    struct sim_allocation *allocation = starting_at(address);
    SIM_ARGUMENT(allocation && (allocation->pool || !sim_is_host(allocation)));
    SIM_REQUIRE(allocation->kind != SIM_MANAGED, CUDA_ERROR_NOT_SUPPORTED);
    if (sim_capturing(stream->capture)) {
        SIM_ARGUMENT(allocation->captured);
        return sim_submit(handle, &free_work, &allocation->address);
    }
    sim_release(allocation);
    return CUDA_SUCCESS;
}
