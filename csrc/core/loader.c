/* Binds NVIDIA's functions at run time. Nothing is loaded here: Python decides that. */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "core.h"
#include "locks.h"

cs_driver_table cs_cu;
cs_cublas_table cs_blas;

static atomic_bool driver_bound, cublas_bound;

#define AS_NAME(name, parameters) #name,
static const char *const driver_names[] = {CS_DRIVER_FUNCTIONS(AS_NAME) CS_LATER_DRIVER_FUNCTIONS(AS_NAME)};
enum { REQUIRED_OF_DRIVER = CS_LENGTH(((const char *[]){CS_DRIVER_FUNCTIONS(AS_NAME)})) };
static const char *const cublas_names[] = {CS_CUBLAS_FUNCTIONS(AS_NAME) CS_LT_FUNCTIONS(AS_NAME)};

/* The reference taken here is never dropped, so the library cannot unload under our table. */
static const char *resolve(const char *path, const char *const *names, size_t count, size_t required,
                           void **to) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) {
        dlerror();
        return "the library itself";
    }
    for (size_t i = 0; i < count; i++) {
        to[i] = cs_unhooked(dlsym(library, names[i]));
        if (!to[i]) dlerror();
        if (!to[i] && i < required) return names[i];
    }
    return NULL;
}

/* Threads may bind at once. The first fills the table, which others may then be reading. */
static void publish(void *table, const void *found, size_t size, atomic_bool *bound) {
    cs_lock(CS_LOADER_LOCK);
    if (!*bound) memcpy(table, found, size);
    *bound = true;
    cs_unlock(CS_LOADER_LOCK);
}

const char *cs_bind_driver(void) {
    void *found[CS_LENGTH(driver_names)];
    /* Not under our lock: a constructor may get here while it holds the loader's. */
    const char *missing = resolve("libcuda.so.1", driver_names, CS_LENGTH(found), REQUIRED_OF_DRIVER, found);
    if (!missing) publish(&cs_cu, found, sizeof cs_cu, &driver_bound);
    return missing;
}

const char *cs_bind_cublas(const char *path) {
    /* dlsym also searches what a library depends on, which yields the matching cuBLASLt. */
    void *found[CS_LENGTH(cublas_names)];
    const char *missing = resolve(path, cublas_names, CS_LENGTH(found), CS_LENGTH(found), found);
    if (!missing) publish(&cs_blas, found, sizeof cs_blas, &cublas_bound);
    return missing;
}

static int read_counts(struct dl_phdr_info *info, size_t size, void *counts) {
    (void)size;
    ((unsigned long long *)counts)[0] = info->dlpi_adds;
    ((unsigned long long *)counts)[1] = info->dlpi_subs;
    return 1;
}

static unsigned long long loaders_count(bool of_unloads) {
    unsigned long long counts[2] = {0};
    dl_iterate_phdr(read_counts, counts);
    return counts[of_unloads];
}

unsigned long long cs_load_count(void) { return loaders_count(false); }
unsigned long long cs_unload_count(void) { return loaders_count(true); }

bool cs_have_driver(void) {
    if (atomic_load_explicit(&driver_bound, memory_order_acquire)) return true;
    /* A failing dlopen searches the disk, so look again only after something was loaded. */
    static atomic_ullong loads_at_last_miss;
    unsigned long long loads = cs_load_count();
    if (loads == loads_at_last_miss) return false;
    if (!cs_bind_driver()) return true;
    loads_at_last_miss = loads;
    return false;
}

static bool forked_without_exec(void) {
    enum { PF_FORKNOEXEC = 0x40 };
    char line[512] = "";
    FILE *stat = fopen("/proc/self/stat", "re");
    if (!stat) return false;
    const char *after_name = fgets(line, sizeof line, stat) ? strrchr(line, ')') : NULL;
    fclose(stat);
    unsigned flags = 0;
    if (after_name) sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags);
    return flags & PF_FORKNOEXEC;
}

/* "Not initialised" is the driver's answer both before cuInit and after a fork. Only cuInit
 * tells the two apart, so it is tried in a forked process alone. */
int cs_forked(void) {
    int count;
    return cs_have_driver() && cs_cu.cuDeviceGetCount(&count) == CUDA_ERROR_NOT_INITIALIZED &&
           forked_without_exec() && cs_cu.cuInit(0) == CUDA_ERROR_NOT_INITIALIZED;
}
