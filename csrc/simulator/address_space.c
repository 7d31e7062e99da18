/* The simulator reserves much of the process's address space, or less of it under a limit. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "simulator.h"

/* All that the simulator would like to reserve, and the share of a limit that it takes instead. */
#define ALL_RESERVATIONS (18 * SIM_DEVICE_BYTES)
#define SHARE_OF_LIMIT 2

static rlim_t limit(void) {
    struct rlimit found;
    return getrlimit(RLIMIT_AS, &found) ? RLIM_INFINITY : found.rlim_cur;
}

void *sim_map(uintptr_t address, size_t bytes, int protection) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    void *mapped = mmap((void *)address, bytes, protection, flags, -1, 0);
    return mapped == MAP_FAILED ? NULL : mapped;
}

uintptr_t sim_reserve(size_t *bytes) {
    size_t wish = *bytes, granule = 2 * SIM_GRANULARITY;
    if (limit() / SHARE_OF_LIMIT < ALL_RESERVATIONS)
        wish = (size_t)((double)wish / ALL_RESERVATIONS * (double)(limit() / SHARE_OF_LIMIT));
    for (; wish >= granule; wish /= 2) {
        void *start = sim_map(0, wish / granule * granule, PROT_NONE);
        if (start) return *bytes = wish / granule * granule, (uintptr_t)start;
    }
    return 0;
}

void sim_blame_limit(size_t bytes) {
    static bool said;
    if (said || limit() == RLIM_INFINITY || bytes > SIM_DEVICE_BYTES) return;
    said = true;
    fprintf(stderr,
            "cublas-safe: the simulator has no room for %zu bytes, because the address space is "
            "limited to %ju KiB (ulimit -v)\n",
            bytes, (uintmax_t)limit() >> 10);
}
