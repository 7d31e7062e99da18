/* Modules and libraries. A kernel gets its parameters from its cubin or its PTX, and has no body. */
#include "kernels.h"
#include "ptx/ptx.h"

struct CUmod_st {
    cs_bytes cubin; /* the one for this GPU, if there is one */
    cs_ptx *ptx;    /* otherwise, the newest that the GPU can take */
    int virtual_arch;
    CUfunction functions;
};

struct CUlib_st {
    CUmodule module;
};

static CUresult load(CUmodule *made, cs_bytes binary) {
    cs_part x, best = {0};
    for (size_t at = 0; cs_next_part(binary, &at, &x);) {
        bool fits = x.is_cubin ? !x.arch || x.arch == SIM_ARCH : x.is_ptx && x.arch <= SIM_ARCH;
        if (fits && !best.is_cubin && (x.is_cubin || x.arch >= best.arch)) best = x;
    }
    cs_bytes plain;
    cs_load_decompressors();
    SIM_REQUIRE(best.stored.at && !cs_unpack(&best, &plain), CUDA_ERROR_NO_BINARY_FOR_GPU);
    CUmodule module = *made = sim_handle_new(SIM_MODULE, sizeof *module);
    if (!module) return free((void *)plain.at), CUDA_ERROR_OUT_OF_MEMORY;
    module->virtual_arch = best.arch ? best.arch : SIM_ARCH;
    if (best.is_cubin) module->cubin = plain;
    else module->ptx = cs_index_ptx((char *)plain.at);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    bool lasts;
    SIM_ENTER;
    SIM_ARGUMENT(module && image);
    return load(module, cs_binary_at(image, &lasts));
}

CUresult cuModuleLoad(CUmodule *module, const char *path) {
    SIM_ENTER;
    SIM_ARGUMENT(module && path);
    cs_bytes binary = cs_read_binary(path, PTRDIFF_MAX);
    CUresult status = binary.at ? load(module, binary) : CUDA_ERROR_FILE_NOT_FOUND;
    return free((void *)binary.at), status;
}

CUresult cuModuleUnload(CUmodule module) {
    SIM_ENTER;
    SIM_REQUIRE(sim_handle_live(SIM_MODULE, module), CUDA_ERROR_INVALID_HANDLE);
    for (CUfunction x; (x = module->functions); sim_handle_delete(SIM_KERNEL, x)) {
        module->functions = x->next;
        sim_handle_delete(SIM_LIBRARY_KERNEL, x->kernel);
    }
    free((void *)module->cubin.at), cs_free_ptx(module->ptx);
    return sim_handle_delete(SIM_MODULE, module), CUDA_SUCCESS;
}

/* A kernel's section of attributes has a record for each parameter. */
static bool read_cubin(cs_bytes cubin, CUfunction kernel) {
    enum { HAS_CONTENT = 4, PARAMETER = 0x17 };
    struct {
        uint8_t format, attribute;
        uint16_t size;
        uint32_t unused;
        uint16_t index, offset;
        uint32_t : 18, bytes : 14;
    } x = {0};
    cs_bytes section;
    const char *name;
    for (unsigned i = 0;
         (name = cs_next_section(cubin, ".nv.info.", &i, &section)) && strcmp(name, kernel->name);)
        continue;
    for (size_t at = 0; name && at + sizeof x <= section.size;
         at += 4 + (x.format == HAS_CONTENT ? x.size : 0)) {
        memcpy(&x, section.at + at, sizeof x);
        if (x.format != HAS_CONTENT || x.attribute != PARAMETER || x.index >= SIM_MOST_PARAMETERS) continue;
        kernel->sizes[x.index] = x.bytes, kernel->offsets[x.index] = x.offset;
        if (x.index >= kernel->parameter_count) kernel->parameter_count = x.index + 1;
    }
    return name;
}

static bool read_ptx(cs_ptx *ptx, CUfunction kernel) {
    cs_program program;
    if (!ptx || cs_parse_kernel(ptx, kernel->name, &program)) return false;
    for (int i = 0; i < program.parameter_count; i++)
        kernel->sizes[i] = program.parameters[i].size, kernel->offsets[i] = program.parameters[i].offset;
    kernel->parameter_count = program.parameter_count;
    return cs_free_program(&program), true;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    SIM_ENTER;
    SIM_ARGUMENT(function && name);
    SIM_REQUIRE(sim_handle_live(SIM_MODULE, module), CUDA_ERROR_INVALID_HANDLE);
    for (*function = module->functions; *function; *function = (*function)->next)
        if (!strcmp((*function)->name, name)) return CUDA_SUCCESS;
    CUfunction made = sim_new_kernel(name);
    SIM_REQUIRE(made, CUDA_ERROR_OUT_OF_MEMORY);
    if (!(module->cubin.at ? read_cubin(module->cubin, made) : read_ptx(module->ptx, made)))
        return sim_handle_delete(SIM_KERNEL, made), CUDA_ERROR_NOT_FOUND;
    made->module = module, made->virtual_arch = module->virtual_arch, made->next = module->functions;
    *function = module->functions = made;
    return CUDA_SUCCESS;
}

static CUresult load_library(CUlibrary *library, const void *code, const char *path) {
    CUmodule module;
    SIM_ENTER;
    SIM_ARGUMENT(library);
    SIM_TRY(path ? cuModuleLoad(&module, path) : cuModuleLoadData(&module, code));
    if (!(*library = sim_handle_new(SIM_LIBRARY, sizeof **library)))
        return cuModuleUnload(module), CUDA_ERROR_OUT_OF_MEMORY;
    (*library)->module = module;
    return CUDA_SUCCESS;
}

/* The options that follow are ignored. */
CUresult cuLibraryLoadData(CUlibrary *library, const void *code) { return load_library(library, code, NULL); }
CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path) {
    return load_library(library, NULL, path);
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library) {
    SIM_ENTER;
    SIM_REQUIRE(sim_handle_live(SIM_LIBRARY, library), CUDA_ERROR_INVALID_HANDLE);
    return *module = library->module, CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary library) {
    CUmodule module;
    SIM_ENTER;
    SIM_TRY(cuLibraryGetModule(&module, library));
    return sim_handle_delete(SIM_LIBRARY, library), cuModuleUnload(module);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    CUmodule module;
    CUfunction function;
    SIM_ENTER;
    SIM_TRY(cuLibraryGetModule(&module, library));
    SIM_TRY(cuModuleGetFunction(&function, module, name));
    if (!function->kernel) function->kernel = sim_handle_new(SIM_LIBRARY_KERNEL, sizeof **kernel);
    SIM_REQUIRE(*kernel = function->kernel, CUDA_ERROR_OUT_OF_MEMORY);
    **kernel = (struct CUkern_st){function, library};
    return CUDA_SUCCESS;
}

#define OF_KERNEL(name, parameters, status) \
    CUresult name parameters { \
        SIM_ENTER; \
        return sim_handle_live(SIM_LIBRARY_KERNEL, kernel) ? (status) : CUDA_ERROR_INVALID_HANDLE; \
    }

OF_KERNEL(cuKernelGetFunction, (CUfunction * function, CUkernel kernel), (*function = kernel->function, 0))
OF_KERNEL(cuKernelGetLibrary, (CUlibrary * library, CUkernel kernel), (*library = kernel->library, 0))
OF_KERNEL(cuKernelGetName, (const char **name, CUkernel kernel), cuFuncGetName(name, kernel->function))
OF_KERNEL(cuKernelGetParamInfo, (CUkernel kernel, size_t index, size_t *offset, size_t *size),
          cuFuncGetParamInfo(kernel->function, index, offset, size))
OF_KERNEL(cuKernelGetAttribute,
          (int *value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device),
          cuFuncGetAttribute(value, attribute, kernel->function))
