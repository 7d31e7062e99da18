/* torch's caching allocator tells its profiler of every block, whether or not that is running,
 * through a function that libc10_cuda imports from libc10. We step in between. */
#include "allocators.h"

#include <fnmatch.h>
#include <string.h>

#include "state/arrays.h"

static const char REPORT[] = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";

/* The size is negative for a free. The device is a structure that travels in one register. */
typedef void report_function(void *block, int64_t size, size_t allocated, size_t reserved, uint64_t device);

static report_function *_Atomic torch_report;
static _Atomic uintptr_t allocator_low, allocator_high;
static _Atomic bool hooked, reported;

/* A MemPool may get its memory from another pool, and give it back there unseen. */
static bool is_borrowed(uint64_t address) {
    cs_array allocation;
    if (!cs_find_allocation(address, &allocation)) return false;
    uint64_t caller = allocation.born_from;
    return caller && (caller < allocator_low || caller >= allocator_high);
}

/* torch holds its allocator's lock here, so the events of one block come in order. */
static void report(void *block, int64_t size, size_t allocated, size_t reserved, uint64_t device) {
    uint64_t address = (uintptr_t)block;
    if (!reported) reported = true;
    if (size >= 0) cs_array_born(CS_BY_TORCH, address, (uint64_t)size, 0);
    else if (is_borrowed(address)) cs_forget_block(address);
    else cs_array_died(CS_BY_TORCH, address, 0);
    torch_report(block, size, allocated, reserved, device);
}

/* A tensor on the CPU enters the map only when its address is taken, so its birth costs nothing. */
static const char FREE_ON_CPU[] = "_ZN3c108free_cpuEPv";
static void (*_Atomic torch_free_on_cpu)(void *block);
static _Atomic bool has_freed_on_cpu;

static void free_on_cpu(void *block) {
    cs_array known;
    if (!has_freed_on_cpu) has_freed_on_cpu = true;
    if (cs_find_live_array((uintptr_t)block, &known) && known.allocator == CS_BY_TORCH_CPU)
        cs_array_died(CS_BY_TORCH_CPU, (uintptr_t)block, 0);
    torch_free_on_cpu(block);
}

static bool is_named(const cs_image *image, const char *pattern) {
    const char *slash = strrchr(image->path, '/');
    return !fnmatch(pattern, slash ? slash + 1 : image->path, 0);
}

/* The slot may still be unbound, so the function is taken from libc10, which may come second. */
void cs_hook_allocators(const cs_image *image) {
    static cs_image waiting;
    if (!torch_report && is_named(image, "libc10[.-]*")) {
        torch_report = cs_image_lookup(image, REPORT);
        if ((torch_free_on_cpu = cs_image_lookup(image, FREE_ON_CPU)))
            cs_image_redirect(image, FREE_ON_CPU, (uintptr_t)free_on_cpu);
    }
    if (is_named(image, "libc10_cuda[.-]*")) waiting = *image;
    if (!waiting.path || !torch_report) return;
    allocator_low = waiting.low;
    allocator_high = waiting.high;
    hooked = cs_image_redirect(&waiting, REPORT, (uintptr_t)report);
    waiting.path = NULL;
}

bool cs_torch_is_hooked(void) { return hooked; }
bool cs_torch_has_reported(void) { return reported; }
bool cs_sees_torch_cpu_frees(void) { return has_freed_on_cpu; }
