/* cuGetProcAddress: from a base name and a CUDA version to the function with that version's ABI. */
#include <dlfcn.h>

#include "simulator.h"

/* Generated: every function of the driver, without the checks in front. It ends with a null. */
extern const struct function {
    const char *name;
    void *address;
} sim_driver_functions[];

/* The _v2 forms recent enough that callers still ask for the first one. */
static const struct {
    const char *name;
    int version;
} revisions[] = {
    {"cuGetProcAddress", 12000},   {"cuStreamGetCtx", 12050},          {"cuEventElapsedTime", 12080},
    {"cuMemcpyBatchAsync", 13000}, {"cuMemcpy3DBatchAsync", 13000},    {"cuCtxGetDevice", 13000},
    {"cuCtxSynchronize", 13000},   {"cuDevicePrimaryCtxReset", 11000},
};

void *sim_exported(const char *name) {
    void *self = dlopen("libcublas_safe_simulator.so", RTLD_LAZY | RTLD_NOLOAD);
    void *found = dlsym(self, name);
    dlclose(self);
    return found;
}

static void *look_up(const char *base, const char *suffix) {
    size_t length = strlen(base);
    for (const struct function *f = sim_driver_functions; f->name; f++)
        if (!strncmp(f->name, base, length) && !strcmp(f->name + length, suffix)) return f->address;
    return NULL;
}

static void *resolve(const char *name, int version) {
    if (strchr(name, '_')) return NULL; /* only base names are accepted */
    for (size_t i = 0; i < SIM_COUNT(revisions); i++)
        if (!strcmp(revisions[i].name, name) && version < revisions[i].version) return look_up(name, "");
    if (!strcmp(name, "cuCtxCreate") && version >= 11040)
        return look_up(name, version >= 12050 ? "_v4" : "_v3");
    return look_up(name, "_v2") ?: look_up(name, "");
}

/* The flag that asks for the per-thread forms is ignored. */
CUresult cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                             CUdriverProcAddressQueryResult *outcome) {
    SIM_ARGUMENT(name && function && version <= SIM_CUDA_VERSION);
    *function = resolve(name, version);
    if (outcome) *outcome = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, uint64_t flags) {
    SIM_TRY(cuGetProcAddress_v2(name, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/* NVIDIA's own runtime starts with this, and needs the driver's private functions from it. */
CUresult cuGetExportTable(void) {
    return sim_unsupported("a static cudart", "build the library with `nvcc -cudart shared`",
                           CUDA_ERROR_NOT_SUPPORTED);
}
