/* Names, parameters and limits of kernels. A dead context answers no questions, so the first two
 * are asked at a kernel's first launch and kept. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/image.h"
#include "core/locks.h"
#include "state.h"
#include "table.h"

enum { LARGEST_SCANNED_PARAMETER = 32 };

/* The table only grows, so a launch reads it without a lock. */
typedef struct entry {
    struct entry *next;
    atomic_uint era; /* in which the driver last said this of the handle */
    cs_kernel kernel;
} entry;

static _Atomic(entry *) buckets[4096];
atomic_uint cs_kernel_era = 1;

static void spot_sanitizer(const cs_image *image, void *found) {
    *(bool *)found |= strstr(image->path, "/libsanitizer-") != NULL;
}

static bool under_sanitizer;
static void look_for_sanitizer(void) { cs_each_image(spot_sanitizer, &under_sanitizer); }

/* The driver tells the two kinds of handle apart, and the end of the parameters, only by failing.
 * compute-sanitizer would report each failure as the program's, and it names kernels itself. */
static bool may_probe(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, look_for_sanitizer);
    return !under_sanitizer && cs_cu.cuKernelGetName && cs_cu.cuFuncGetName;
}

bool cs_ask_parameter(const cs_kernel *kernel, size_t index, size_t *offset, size_t *size) {
    if (!kernel->named || !cs_cu.cuKernelGetParamInfo || !cs_cu.cuFuncGetParamInfo) return false;
    return kernel->is_library_kernel
               ? !cs_cu.cuKernelGetParamInfo((CUkernel)kernel->handle, index, offset, size)
               : !cs_cu.cuFuncGetParamInfo(kernel->handle, index, offset, size);
}

const char *cs_whole_kernel_name(const cs_kernel *kernel) {
    const char *name = NULL;
    if (kernel->is_library_kernel) cs_cu.cuKernelGetName(&name, (CUkernel)kernel->handle);
    else if (kernel->named) cs_cu.cuFuncGetName(&name, kernel->handle);
    return name;
}

static void list_words(cs_kernel *facts) {
    size_t sizes[UINT8_MAX + 1], i = 0;
    for (size_t offset; i < CS_LENGTH(sizes) && cs_ask_parameter(facts, i, &offset, &sizes[i]); i++) {
        size_t size = sizes[i];
        /* A large structure has padding, and old stack contents there would look like pointers. */
        if (offset % 8 || size > LARGEST_SCANNED_PARAMETER) continue;
        for (size_t at = 0; at + 8 <= size && facts->word_count < CS_MAX_WORDS; at += 8) {
            facts->words[facts->word_count].parameter = (uint8_t)i;
            facts->words[facts->word_count].within = (uint8_t)at;
            facts->words[facts->word_count++].offset = (uint16_t)(offset + at);
        }
    }
    cs_list_operands(facts->name, sizes, (int)i, &facts->operands);
}

typedef struct {
    cs_node node;
    int compiler;
} compiled_module;

static cs_table compiled;
atomic_bool cs_has_compiled_modules;

void cs_note_compiler(uint64_t module, int compiler) {
    if (!compiler && !cs_has_compiled_modules) return;
    cs_lock(CS_KERNEL_LOCK);
    compiled_module *m = compiler ? cs_table_put(&compiled, module, sizeof *m) : NULL;
    if (m) m->compiler = compiler, cs_has_compiled_modules = true;
    else cs_table_drop(&compiled, module);
    cs_unlock(CS_KERNEL_LOCK);
}

int cs_compiler_of(uint64_t module) {
    cs_lock(CS_KERNEL_LOCK);
    const compiled_module *m = cs_table_find(&compiled, module);
    int compiler = m ? m->compiler : 0;
    cs_unlock(CS_KERNEL_LOCK);
    return compiler;
}

uint64_t cs_module_of(const cs_kernel *kernel) {
    uint64_t module = 0;
    if (!kernel->named || !cs_cu.cuKernelGetLibrary) return 0;
    if (kernel->is_library_kernel) cs_cu.cuKernelGetLibrary((CUlibrary *)&module, (CUkernel)kernel->handle);
    else cs_cu.cuFuncGetModule((CUmodule *)&module, kernel->handle);
    return module;
}

static void ask_driver(CUfunction handle, cs_kernel *facts) {
    const char *name = NULL;
    memset(facts, 0, sizeof *facts); /* the padding too, since they are compared whole */
    facts->handle = handle;
    if (!may_probe()) return;
    int status = cs_cu.cuKernelGetName(&name, (CUkernel)handle);
    if (!(facts->is_library_kernel = !status)) status = cs_cu.cuFuncGetName(&name, handle);
    facts->is_invalid = status == CUDA_ERROR_INVALID_HANDLE;
    if (!(facts->named = !status && name)) return;
    if (cs_has_compiled_modules) facts->compiler = cs_compiler_of(cs_module_of(facts));
    snprintf(facts->name, sizeof facts->name, "%s", name);
    list_words(facts);
}

static const cs_kernel *learn(CUfunction handle, _Atomic(entry *) *bucket) {
    unsigned asked_in = cs_kernel_era;
    cs_kernel fresh;
    ask_driver(handle, &fresh);
    entry *e = *bucket;
    while (e && memcmp(&e->kernel, &fresh, sizeof fresh)) e = e->next;
    if (!e) {
        if (!(e = calloc(1, sizeof *e))) return NULL;
        memcpy(&e->kernel, &fresh, sizeof fresh);
        e->next = *bucket;
        while (!atomic_compare_exchange_weak(bucket, &e->next, e)) continue;
    }
    e->era = fresh.is_invalid ? 0 : asked_in; /* any load may make it valid */
    return &e->kernel;
}

const cs_kernel *cs_kernel_of(CUfunction handle) {
    _Atomic(entry *) *bucket = &buckets[CS_HASH((uintptr_t)handle) >> 52];
    for (const entry *e = *bucket; e; e = e->next)
        if (e->kernel.handle == handle && e->era == cs_kernel_era) return &e->kernel;
    return learn(handle, bucket);
}

/* Whatever the driver will not say is 0. */
static int of_device(int attribute) {
    int value = 0;
    cs_cu.cuDeviceGetAttribute(&value, attribute, cs_current_device());
    return value;
}

static int of_kernel(CUfunction function, int attribute) {
    int value = 0;
    cs_cu.cuFuncGetAttribute(&value, attribute, function);
    return value;
}

void cs_ask_limits(const cs_kernel *kernel, const cs_launch_shape *launch, cs_limits *limits) {
    *limits = (cs_limits){.threads = of_device(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
                          .shared = of_device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
                          .processors = of_device(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)};
    for (int i = 0; i < 3; i++) {
        limits->block[i] = of_device(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + i);
        limits->grid[i] = of_device(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + i);
    }
    CUfunction function = kernel->handle;
    if (!kernel->named) return;
    if (kernel->is_library_kernel && cs_cu.cuKernelGetFunction(&function, (CUkernel)function)) return;
    limits->kernel_threads = of_kernel(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    limits->static_shared = of_kernel(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    limits->dynamic_shared = of_kernel(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    if (launch->cluster[0] || of_device(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 9) {
        limits->needs_cluster = of_kernel(function, CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET);
        limits->large_clusters = of_kernel(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
        for (int i = 0; i < 3; i++)
            limits->cluster[i] = of_kernel(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + i);
    }
    double threads = (double)launch->block[0] * launch->block[1] * launch->block[2];
    if (launch->cooperative && threads >= 1 && threads <= limits->kernel_threads)
        cs_cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(&limits->resident, function, (int)threads,
                                                          launch->shared);
}
