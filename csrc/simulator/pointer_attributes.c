/* What the driver says about an address. */
#include "simulator.h"

#define NO_DEVICE_ORDINAL (-2)
#define POOL_PIECE_BYTES ((size_t)32 << 20)

struct range {
    uintptr_t start;
    size_t bytes;
};

static const struct sim_allocation *known_at(uintptr_t address) {
    const struct sim_allocation *known = sim_find(address, 1);
    return known && !known->hidden ? known : NULL;
}

/* In virtual memory it is the whole reservation, even where nothing is mapped. Of memory from a
 * pool on the host, the driver gives the size alone. */
static struct range range_at(uintptr_t address, const struct sim_allocation *known) {
    if (known && known->pool && sim_is_host(known)) return (struct range){0, known->bytes};
    if (known && !known->mapped) return (struct range){known->address, known->bytes};
    const struct sim_reservation *reserved = sim_find_reservation(address, 1);
    return reserved ? (struct range){reserved->address, reserved->bytes} : (struct range){0, 0};
}

/* A plain allocation lies within one mapping. A pool's may run through several. */
static struct range mapping_at(uintptr_t address, const struct sim_allocation *known) {
    if (!known) return (struct range){0, 0};
    if (known->pool) return (struct range){address & -POOL_PIECE_BYTES, POOL_PIECE_BYTES};
    uintptr_t start = known->address & -SIM_GRANULARITY, last = known->address + known->bytes - 1;
    return (struct range){start, (last & -SIM_GRANULARITY) + SIM_GRANULARITY - start};
}

static CUresult describe(CUpointer_attribute attribute, void *value, uintptr_t address,
                         const struct sim_allocation *known) {
    CUcontext current = sim_current_context();
    int access = known && current ? sim_access(current, known) : 0;
#define ANSWER(type, answer) \
    memcpy(value, &(type){answer}, sizeof(type)); \
    return CUDA_SUCCESS
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        ANSWER(CUcontext, known && sim_belongs_to_context(known) ? known->context : NULL);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        ANSWER(int, !known ? 0 : sim_is_host(known) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: ANSWER(CUdeviceptr, access ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        ANSWER(uintptr_t, known && known->kind == SIM_DEVICE ? 0 : address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: ANSWER(int, known && known->kind == SIM_MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: ANSWER(int, known ? known->context->device : NO_DEVICE_ORDINAL);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: ANSWER(CUdeviceptr, range_at(address, known).start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: ANSWER(size_t, range_at(address, known).bytes);
    case CU_POINTER_ATTRIBUTE_MAPPED: ANSWER(int, known != NULL);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: ANSWER(int, access);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: ANSWER(CUmemoryPool, known ? known->pool : NULL);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: ANSWER(size_t, mapping_at(address, known).bytes);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR: ANSWER(CUdeviceptr, mapping_at(address, known).start);
    default: return CUDA_ERROR_INVALID_VALUE;
    }
#undef ANSWER
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address) {
    SIM_ENTER;
    SIM_ARGUMENT(count && attributes && values);
    const struct sim_allocation *known = known_at(address);
    for (unsigned i = 0; i < count; i++) {
        SIM_ARGUMENT(values[i]);
        SIM_TRY(describe(attributes[i], values[i], address, known));
    }
    return CUDA_SUCCESS;
}

/* Unlike the plural form, it fails on an address that the driver does not know. */
CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    SIM_ENTER;
    SIM_ARGUMENT(value && known_at(address));
    SIM_ARGUMENT(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || known_at(address)->kind != SIM_DEVICE);
    return describe(attribute, value, address, known_at(address));
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *found, void *address, unsigned flags) {
    SIM_ENTER;
    const struct sim_allocation *known = known_at((uintptr_t)address);
    SIM_ARGUMENT(found && !flags && known && known->kind != SIM_DEVICE);
    *found = (uintptr_t)address;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *bytes, CUdeviceptr address) {
    SIM_ENTER;
    SIM_REQUIRE(sim_current_context(), CUDA_ERROR_INVALID_CONTEXT);
    const struct sim_allocation *known = known_at(address);
    SIM_REQUIRE(known && sim_access(sim_current_context(), known), CUDA_ERROR_NOT_FOUND);
    if (start) *start = known->address;
    if (bytes) *bytes = known->bytes;
    return CUDA_SUCCESS;
}
