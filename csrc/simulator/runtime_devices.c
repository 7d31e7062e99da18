/* What a binding asks the runtime first: versions, devices, their settings, and pointers. */
#include "device_properties.h"
#include "runtime.h"

cudaError_t cudaDriverGetVersion(int *version) { return sim_runtime_status(cuDriverGetVersion(version)); }

cudaError_t cudaRuntimeGetVersion(int *version) { return cudaDriverGetVersion(version); }

/* A field of 64 bits gets its low half, and the rest is zero. */
static CUresult get_properties(char *properties, int device, bool of_cuda_12) {
    size_t total;
    SIM_ARGUMENT(properties);
    SIM_TRY(cuDeviceTotalMem_v2(&total, device));
    memset(properties, 0, of_cuda_12 ? SIM_PROPERTIES_BYTES_12 : SIM_PROPERTIES_BYTES_13);
    SIM_TRY(cuDeviceGetName(properties, SIM_UUID_OFFSET, device));
    SIM_TRY(cuDeviceGetUuid_v2(properties + SIM_UUID_OFFSET, device));
    memcpy(properties + SIM_MEMORY_OFFSET, &total, sizeof total);
#define FIELD(name, number, value, field, in_12, in_13) {number, {in_13, in_12}},
    static const struct {
        int attribute, offsets[2];
    } fields[] = {SIM_PROPERTIES(FIELD)};
    for (size_t i = 0; i < SIM_COUNT(fields); i++) {
        int value, offset = fields[i].offsets[of_cuda_12];
        SIM_TRY(cuDeviceGetAttribute(&value, fields[i].attribute, device));
        if (offset) memcpy(properties + offset, &value, sizeof value);
    }
    return CUDA_SUCCESS;
}

/* CUDA 12 exports the second, and CUDA 13 has taken the plain name back for a new layout. */
WITH_DRIVER(cudaGetDeviceProperties, (void *properties, int device),
            get_properties(properties, device, false))
WITH_DRIVER(cudaGetDeviceProperties_v2, (void *properties, int device),
            get_properties(properties, device, true))

static CUresult get_flags(unsigned *flags) {
    enum { MAPS_HOST_MEMORY = 8 };
    int active;
    SIM_TRY(cuDevicePrimaryCtxGetState(sim_runtime_device(), flags, &active));
    *flags |= MAPS_HOST_MEMORY;
    return CUDA_SUCCESS;
}

WITH_CONTEXT(cudaDeviceSetCacheConfig, (void), CUDA_SUCCESS)
WITH_DRIVER(cudaGetDeviceFlags, (unsigned *flags), get_flags(flags))
WITH_DRIVER(cudaSetDeviceFlags, (unsigned flags), cuDevicePrimaryCtxSetFlags_v2(sim_runtime_device(), flags))

/* The second of each pair is CUDA 12's older name. */
WITH_DRIVER(cudaDeviceReset, (void), EXPORTED(cuDevicePrimaryCtxReset)(sim_runtime_device()))
WITH_DRIVER(cudaThreadExit, (void), cudaDeviceReset())
WITH_CONTEXT(cudaThreadSynchronize, (void), EXPORTED(cuCtxSynchronize)())

/* The fields that CUDA 12 has. CUDA 13 reserves more after them. */
struct pointer_attributes {
    int type, device;
    void *device_pointer, *host_pointer;
};

static CUresult describe_pointer(struct pointer_attributes *found, const void *address) {
    enum { MANAGED = 3 };
    int is_managed;
    SIM_ARGUMENT(found);
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                   CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED};
    void *places[] = {&found->type, &found->device, &found->device_pointer, &found->host_pointer,
                      &is_managed};
    SIM_TRY(cuPointerGetAttributes(SIM_COUNT(asked), asked, places, (uintptr_t)address));
    if (is_managed) found->type = MANAGED;
    return CUDA_SUCCESS;
}

WITH_CONTEXT(cudaPointerGetAttributes, (struct pointer_attributes * found, const void *address),
             describe_pointer(found, address))
