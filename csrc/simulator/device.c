/* What the simulated devices say about themselves. */
#include <stdio.h>

#include "device_properties.h"
#include "simulator.h"

bool sim_pageable_access;
const int sim_block_limits[3] = {1024, 1024, 64}, sim_grid_limits[3] = {INT32_MAX, 65535, 65535};

void cublas_safe_sim_set_pageable_access(int on) {
    SIM_LOCK;
    sim_pageable_access = on;
}

CUresult cuDriverGetVersion(int *version) {
    SIM_ARGUMENT(version);
    *version = SIM_CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    SIM_ENTER;
    SIM_ARGUMENT(count);
    *count = SIM_DEVICE_COUNT;
    return CUDA_SUCCESS;
}

static CUresult check_query(const void *result, CUdevice device) {
    SIM_ENTER;
    SIM_ARGUMENT(result);
    return sim_primary_context(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    SIM_TRY(check_query(device, ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    SIM_TRY(check_query(name, device));
    SIM_ARGUMENT(size > 0);
    snprintf(name, size, "Simulated GPU %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    SIM_TRY(check_query(bytes, device));
    *bytes = SIM_DEVICE_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    SIM_LOCK;
    SIM_TRY(check_query(value, device));
    SIM_ARGUMENT(attribute > 0 && (int)attribute <= SIM_LAST_ATTRIBUTE);
#define ANSWER(name, number, answer, ...) \
    case number: *value = answer; break;
    switch ((int)attribute) {
        SIM_PROPERTIES(ANSWER)
    default: *value = 0;
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice device) {
    SIM_TRY(cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    return cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

CUresult cuDeviceGetUuid_v2(void *uuid, CUdevice device) {
    char bytes[16];
    SIM_TRY(check_query(uuid, device));
    snprintf(bytes, sizeof bytes, "simulated GPU %c", '0' + device);
    memcpy(uuid, bytes, sizeof bytes);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *text, int size, CUdevice device) {
    SIM_TRY(check_query(text, device));
    SIM_ARGUMENT(size > 0);
    snprintf(text, size, "0000:%02X:00.0", device + 1);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetByPCIBusId(CUdevice *device, const char *text) {
    SIM_ENTER;
    unsigned first, second, third;
    int parts = text ? sscanf(text, "%x:%x:%x", &first, &second, &third) : 0;
    SIM_ARGUMENT(parts >= 2); /* the domain may be left out */
    return cuDeviceGet(device, (int)((parts == 3 ? second : first) - 1));
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
    SIM_TRY(check_query(can, device));
    SIM_TRY(check_query(can, peer));
    *can = device != peer;
    return CUDA_SUCCESS;
}
