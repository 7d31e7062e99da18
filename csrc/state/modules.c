/* Keeps what was loaded as each module and library, and finds the PTX that a kernel's code came from. */
#include "modules.h"

#include <string.h>

#include "core/locks.h"
#include "table.h"

enum { LARGEST_COPY = 256 << 20 };

typedef struct {
    cs_node node;
    uint64_t serial, library; /* the second, unless it is 0, has the code */
    cs_bytes binary;
    int reading; /* why there is no binary */
    bool is_copy, was_read;
} module;

typedef struct {
    cs_node node;
    unsigned era;
    uint64_t module; /* its serial */
    cs_code code;
} kernel_code;

/* What the driver says of the code that it runs. */
typedef struct {
    uint64_t module;
    int virtual_arch, real_arch;
} provenance;

static cs_table modules, kernels;
static uint64_t last_serial;

/* A module's kernels are mostly launched one after another, so the latest texts are kept. */
static struct text {
    uint64_t module;
    provenance of;
    int reading;
    cs_ptx *ptx;
} texts[2];

static void forget(uint64_t handle) {
    module *m = cs_table_find(&modules, handle);
    if (!m) return;
    for (size_t i = 0; m->was_read && i < CS_LENGTH(kernels.buckets); i++)
        for (cs_node **link = &kernels.buckets[i]; *link;)
            if (((kernel_code *)*link)->module != m->serial) link = &(*link)->next;
            else cs_free_analysis(((kernel_code *)*link)->code.analysis), cs_unlink(link);
    for (struct text *x = texts; x < texts + CS_LENGTH(texts); x++)
        if (x->module == m->serial) cs_free_ptx(x->ptx), *x = (struct text){0};
    if (m->is_copy) free((void *)m->binary.at);
    cs_table_drop(&modules, handle);
}

static void keep(uint64_t handle, module made) {
    cs_note_compiler(handle, made.library ? cs_compiler_of(made.library) : 0);
    cs_lock(CS_KERNEL_LOCK);
    forget(handle);
    module *m =
        made.library || made.binary.at || made.reading ? cs_table_put(&modules, handle, sizeof *m) : NULL;
    if (m) made.node = m->node, made.serial = ++last_serial, *m = made;
    else if (made.is_copy) free((void *)made.binary.at);
    cs_unlock(CS_KERNEL_LOCK);
}

/* The program may free or change what it has loaded, unless that is part of a library. */
void cs_module_loaded(uint64_t handle, const void *binary, const char *path) {
    module made = {0};
    bool lasts = false;
    if (!binary && !path) return keep(handle, made);
    cs_bytes given = path ? cs_read_binary(path, LARGEST_COPY) : cs_binary_at(binary, &lasts);
    if (lasts) made.binary = given;
    else if (!given.at || given.size > LARGEST_COPY)
        made.reading = given.size ? CS_HUGE_PTX : CS_LOADED_UNSEEN;
    else if (!path && !cs_readable((uintptr_t)given.at + given.size - 1)) made.reading = CS_BAD_PTX;
    else if ((made.binary = cs_ptx_behind(given)).at) made.is_copy = true;
    else if (!cs_may_have_ptx(given)) made.reading = CS_HAS_NO_PTX;
    else if ((made.is_copy = (made.binary.at = malloc(given.size))))
        memcpy((void *)made.binary.at, given.at, made.binary.size = given.size);
    if (path) free((void *)given.at);
    keep(handle, made);
}

void cs_module_of_library(uint64_t handle, uint64_t library) {
    if (handle) keep(handle, (module){.library = library});
}

void cs_module_unloaded(uint64_t handle) { keep(handle, (module){0}); }

static bool ask_driver(const cs_kernel *kernel, int device, provenance *found) {
    CUfunction function = kernel->handle;
    if (!(found->module = cs_module_of(kernel))) return false;
    if (kernel->is_library_kernel)
        return device >= 0 &&
               !cs_cu.cuKernelGetAttribute(&found->virtual_arch, CU_FUNC_ATTRIBUTE_PTX_VERSION,
                                           (CUkernel)function, device) &&
               !cs_cu.cuKernelGetAttribute(&found->real_arch, CU_FUNC_ATTRIBUTE_BINARY_VERSION,
                                           (CUkernel)function, device);
    return !cs_cu.cuFuncGetAttribute(&found->virtual_arch, CU_FUNC_ATTRIBUTE_PTX_VERSION, function) &&
           !cs_cu.cuFuncGetAttribute(&found->real_arch, CU_FUNC_ATTRIBUTE_BINARY_VERSION, function);
}

static const struct text *text_of(module *m, provenance of) {
    static unsigned turn;
    for (const struct text *x = texts; x < texts + CS_LENGTH(texts); x++)
        if (x->module == m->serial && !memcmp(&x->of, &of, sizeof of)) return x;
    struct text *x = &texts[turn++ % CS_LENGTH(texts)];
    char *text;
    cs_free_ptx(x->ptx);
    *x = (struct text){m->serial, of, .reading = m->reading};
    if (!x->reading) x->reading = cs_find_ptx(m->binary, of.virtual_arch, of.real_arch, &text);
    if (!x->reading && !(x->ptx = cs_index_ptx(text))) x->reading = CS_HUGE_PTX;
    m->was_read = true;
    return x;
}

/* The driver's sizes cannot be wrong, so they show whether this is the kernel's PTX. */
static int read_kernel(const struct text *text, const char *name, const cs_signature *s, cs_analysis **made) {
    cs_program program;
    int reading = text->reading ? text->reading : cs_parse_kernel(text->ptx, name, false, &program);
    if (reading) return reading;
    bool agrees = program.parameter_count == s->count;
    for (int i = 0; agrees && i < s->count; i++)
        agrees = (size_t)program.parameters[i].size == s->parameters[i].size;
    if (!agrees) return cs_free_program(&program), CS_BAD_PTX;
    return (*made = cs_analyse(&program)) ? 0 : CS_HUGE_PTX;
}

const cs_code *cs_lock_code(const cs_signature *s, int device) {
    static const cs_code no_room = {.reading = CS_HUGE_PTX};
    /* A library's kernel has other code on a GPU of another kind. */
    uint64_t key = (uintptr_t)s->kernel + (uint64_t)(device + 1);
    unsigned era = cs_kernel_era;
    cs_lock(CS_KERNEL_LOCK);
    kernel_code *its = cs_table_find(&kernels, key);
    if (its && its->era == era) return &its->code;
    cs_unlock(CS_KERNEL_LOCK);

    provenance of = {0};
    const char *name = ask_driver(s->kernel, device, &of) ? cs_whole_kernel_name(s->kernel) : NULL;
    cs_load_decompressors();
    cs_lock(CS_KERNEL_LOCK);
    module *m = name ? cs_table_find(&modules, of.module) : NULL;
    if (m && m->library) m = cs_table_find(&modules, of.module = m->library);
    its = cs_table_find(&kernels, key);
    if (!its || !m || its->module != m->serial) {
        if (its) cs_free_analysis(its->code.analysis);
        if (!(its = cs_table_put(&kernels, key, sizeof *its))) return &no_room;
        its->code = (cs_code){++last_serial, .reading = name ? CS_LOADED_UNSEEN : CS_CODE_NOT_NAMED};
        if (m)
            its->module = m->serial,
            its->code.reading = read_kernel(text_of(m, of), name, s, &its->code.analysis);
    }
    its->era = era;
    return &its->code;
}
