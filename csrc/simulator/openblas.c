/* Loads the OpenBLAS of scipy-openblas32 when a routine first needs it. It stays out of the global
 * scope, where it would take the place of the copy that SciPy brings. */
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>

#include "forwarding.h"

/* OpenBLAS ends the process if it cannot map its buffers. */
#define ROOM_FOR_BUFFERS ((size_t)256 << 20)

static const char precisions[] = {
    [CUDA_R_32F] = 's', [CUDA_R_64F] = 'd', [CUDA_C_32F] = 'c', [CUDA_C_64F] = 'z'};
static char path[PATH_MAX], failure[512];
static void *library, *helpers[SIM_COUNT(precisions)][SIM_HELPER_COUNT];

void cublas_safe_sim_use_openblas(const char *found) {
    if (!*path) snprintf(path, sizeof path, "%s", found);
}

void *sim_openblas_function(const char *symbol) {
    char name[64];
    snprintf(name, sizeof name, "scipy_%s_", symbol);
    return dlsym(library, name);
}

void *sim_helper(cudaDataType precision, enum sim_helper helper) { return helpers[precision][helper]; }

static bool find_helpers(void) {
#define NAME(name) #name,
    static const char *const names[] = {SIM_HELPERS(NAME)};
    for (size_t type = 0; type < SIM_COUNT(precisions); type++)
        for (int i = 0; precisions[type] && i < SIM_HELPER_COUNT; i++) {
            char symbol[32];
            snprintf(symbol, sizeof symbol, "%c%s", precisions[type], names[i]);
            if (!(helpers[type][i] = sim_openblas_function(symbol))) return false;
        }
    return true;
}

/* OpenBLAS starts a thread, with buffers, for each processor that it may use as it loads. With one,
 * neither its results nor its need for addresses depend on the machine. */
static void *open_on_one_processor(void) {
    cpu_set_t allowed, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    bool pinned = !sched_getaffinity(0, sizeof allowed, &allowed) && !sched_setaffinity(0, sizeof one, &one);
    void *opened = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (pinned) sched_setaffinity(0, sizeof allowed, &allowed);
    return opened;
}

static void load(void) {
    void *room = sim_map(0, ROOM_FOR_BUFFERS, PROT_NONE);
    if (!room) {
        strcpy(failure, "the limit on address space (ulimit -v) leaves no room for OpenBLAS");
        return;
    }
    munmap(room, ROOM_FOR_BUFFERS);
    if (!(library = open_on_one_processor()) || !find_helpers())
        snprintf(failure, sizeof failure, "OpenBLAS could not be loaded (%s)", dlerror());
}

const char *sim_load_openblas(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!*path) return "it needs the extra cublas-safe[simulator]";
    pthread_once(&once, load);
    return *failure ? failure : NULL;
}
