/* Records what each module and library was loaded from. */
#include "state/modules.h"

#include "passes.h"

static _Thread_local struct {
    int compiler;
    const char *code;
} for_user;

void cs_load_for_user(const char *compiler, const char *code) {
    for_user.compiler = compiler ? cs_caller_number(compiler) + 1 : 0, for_user.code = code;
}

bool cs_loads_for_user(void) { return for_user.compiler; }

/* A runtime that starts meanwhile loads the fatbins of its own libraries. */
static void note_load(uint64_t module, const void *binary, const char *path) {
    bool is_of_library = false;
    if (for_user.compiler && binary) cs_binary_at(binary, &is_of_library);
    bool is_users = for_user.compiler && (binary || path) && !is_of_library;
    if (is_users && for_user.code) binary = for_user.code, path = NULL;
    cs_module_loaded(module, binary, path);
    if (is_users) cs_note_compiler(module, for_user.compiler);
}

/* Before the call, since another thread may be given the same handle before it returns. */
void cs_modules_before(cs_call *call) {
    if (call->routine->effect.kind == CS_UNLOADS_KERNELS) cs_module_unloaded(cs_subject(call));
}

/* A library's kernel can be launched as a function, which belongs to a module that the library has made. */
static void note_function(CUfunction function, CUkernel kernel) {
    CUmodule module;
    CUlibrary library;
    if (cs_have_driver() && cs_cu.cuKernelGetLibrary && !cs_cu.cuFuncGetModule(&module, function) &&
        !cs_cu.cuKernelGetLibrary(&library, kernel))
        cs_module_of_library((uintptr_t)module, (uintptr_t)library);
}

void cs_modules_after(cs_call *call, int status) {
    int kind = call->routine->effect.kind;
    if (status || kind < CS_LOADS_BINARY || kind > CS_GIVES_KERNELS_FUNCTION) return;
    uint64_t made = cs_stored_in(call, call->routine->effect.subject);
    void *from = cs_caller_of(call)->kind < CS_NVIDIA ? (void *)(uintptr_t)cs_amount(call) : NULL;
    if (kind == CS_GIVES_LIBRARYS_MODULE) cs_module_of_library(made, cs_amount(call));
    else if (kind != CS_GIVES_KERNELS_FUNCTION)
        note_load(made, kind == CS_LOADS_BINARY ? from : NULL, kind == CS_LOADS_FILE ? from : NULL);
    else if (from) note_function((CUfunction)(uintptr_t)made, from);
}
