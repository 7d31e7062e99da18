/* Modules and libraries. A kernel runs from its PTX. One that has only a cubin can still be asked about. */
#include "kernels.h"

struct CUlib_st {
    CUmodule module;
};

static CUresult load(CUmodule *made, cs_bytes binary) {
    cs_part x, cubin = {0}, ptx = {0};
    for (size_t at = 0; cs_next_part(binary, &at, &x);) {
        if (x.is_cubin && (!x.arch || x.arch == SIM_ARCH)) cubin = x;
        if (x.is_ptx && x.arch <= SIM_ARCH && x.arch >= ptx.arch) ptx = x;
    }
    cs_bytes code = {0}, text = {0};
    cs_load_decompressors();
    int reading =
        ptx.is_ptx ? cs_unpack(&ptx, &text) : cs_find_ptx(binary, SIM_ARCH, SIM_ARCH, (char **)&text.at);
    if (cubin.is_cubin) cs_unpack(&cubin, &code);
    SIM_SUPPORTS(code.at || text.at, "code for another GPU (build it with -arch=sm_90)",
                 CUDA_ERROR_NO_BINARY_FOR_GPU);
    CUmodule module = *made = sim_handle_new(SIM_MODULE, sizeof *module);
    if (!module) return free((void *)code.at), free((void *)text.at), CUDA_ERROR_OUT_OF_MEMORY;
    *module = (struct CUmod_st){code, text.at ? cs_index_ptx((char *)text.at) : NULL, ptx.arch ?: SIM_ARCH,
                                .reading = reading ?: CS_HUGE_PTX};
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
        sim_handle_delete(SIM_LIBRARY_KERNEL, x->kernel), sim_free_code(x->code);
    }
    sim_free_variables(module);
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

static CUfunction new_function(CUmodule module, const char *entry, const char *name) {
    CUfunction made = sim_handle_new(SIM_KERNEL, sizeof *made + strlen(name) + 1);
    if (!made) return NULL;
    made->threads = SIM_MOST_THREADS, made->module = module, made->next = module->functions,
    strcpy(made->name, name);
    bool has_ptx = module->ptx && cs_has_kernel(module->ptx, entry);
    made->reading = has_ptx       ? sim_prepare(module->ptx, entry, made)
                    : module->ptx ? CS_HAS_NO_PTX
                                  : module->reading;
    if (made->reading && !(module->cubin.at && read_cubin(module->cubin, made)) && !has_ptx)
        return sim_handle_delete(SIM_KERNEL, made), NULL;
    return module->functions = made;
}

/* For tests of the checks on kernels whose PTX they lack. The text's kernel "k" gets any name at all. */
CUfunction cublas_safe_sim_unseen_kernel(const char *text, const char *name) {
    CUmodule module;
    SIM_LOCK;
    return cuModuleLoadData(&module, text) ? NULL : new_function(module, "k", name);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    SIM_ENTER;
    SIM_ARGUMENT(function && name);
    SIM_REQUIRE(sim_handle_live(SIM_MODULE, module), CUDA_ERROR_INVALID_HANDLE);
    for (*function = module->functions; *function; *function = (*function)->next)
        if (!strcmp((*function)->name, name)) return CUDA_SUCCESS;
    return (*function = new_function(module, name, name)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name) {
    SIM_ENTER;
    SIM_ARGUMENT(name);
    SIM_REQUIRE(sim_handle_live(SIM_MODULE, module), CUDA_ERROR_INVALID_HANDLE);
    SIM_TRY(sim_usable_context(sim_current_context()));
    SIM_SUPPORTS(module->ptx, "a variable of a module with no PTX", CUDA_ERROR_NOT_SUPPORTED);
    const struct sim_allocation *found = sim_variable(module, sim_current_context(), name, strlen(name));
    SIM_REQUIRE(found, CUDA_ERROR_NOT_FOUND);
    if (address) *address = found->address;
    if (bytes) *bytes = found->bytes;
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

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *bytes, CUlibrary library, const char *name) {
    CUmodule module;
    return cuLibraryGetModule(&module, library) ?: cuModuleGetGlobal_v2(address, bytes, module, name);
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
OF_KERNEL(cuKernelSetAttribute, (CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device),
          cuFuncSetAttribute(kernel->function, attribute, value))
