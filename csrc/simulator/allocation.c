/* The simulated address space. Addresses come from no-access reservations, so the CPU faults on
 * device memory, whose contents live elsewhere, and on anything freed. */
#include <errno.h>
#include <search.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "simulator.h"

#define DEVICE_ALIGNMENT 512
#define LAZY_BYTES ((size_t)1 << 20) /* from this size, contents are committed as touched */

struct arena {
    size_t bytes, granule;
    uintptr_t start, next;
};

/* Managed and pinned memory is made accessible in place, so it needs pages of its own. */
static struct arena device_arena = {.bytes = 4 * SIM_DEVICE_COUNT * SIM_DEVICE_BYTES};
static struct arena host_arena = {.bytes = 2 * SIM_DEVICE_BYTES};
static void *tree;
static LIST_HEAD(, sim_allocation) allocations;
size_t sim_allocation_count, sim_bytes_used[SIM_DEVICE_COUNT];

/* Overlapping spans compare equal, which makes a search tree of disjoint spans an interval map. */
static int compare_spans(const void *left, const void *right) {
    const struct sim_allocation *a = left, *b = right;
    if (a->address < b->address) return b->address - a->address < a->bytes ? 0 : -1;
    return a->address - b->address < b->bytes ? 0 : 1;
}

struct sim_allocation *sim_find(uintptr_t address, size_t bytes) {
    struct sim_allocation key = {.address = address, .bytes = bytes};
    struct sim_allocation **found = tfind(&key, &tree, compare_spans);
    return found ? *found : NULL;
}

/* A wide gap follows each allocation, so that an index which leaves it seldom lands in the next. The gaps
 * narrow as allocations grow in number, and go when there is no room. */
static size_t footprint(const struct arena *arena, size_t bytes, bool is_tight) {
    size_t gap = is_tight ? 0 : bytes + arena->bytes / 256 / (sim_allocation_count + 1024);
    return (bytes + gap + arena->granule - 1) / arena->granule * arena->granule + arena->granule;
}

/* Next fit, so a freed address returns only after the whole arena has been used. Zero if full. */
static uintptr_t take_address(struct arena *arena, size_t bytes) {
    if (!arena->start) {
        arena->granule = arena == &device_arena ? DEVICE_ALIGNMENT : sysconf(_SC_PAGESIZE);
        arena->start = sim_reserve(&arena->bytes);
        arena->next = arena->start + arena->granule;
        if (!arena->start) return 0;
    }
    if (bytes >= arena->bytes) return 0;
    for (int rounds = 0;;) {
        size_t needed = footprint(arena, bytes, rounds > 1);
        uintptr_t address = arena->next;
        if (address + needed > arena->start + arena->bytes) {
            if (++rounds > 2) return 0;
            arena->next = arena->start + arena->granule;
            continue;
        }
        struct sim_allocation *taken = sim_find(address - arena->granule, arena->granule + needed);
        arena->next = taken ? taken->address + footprint(arena, taken->bytes, rounds > 1) : address + needed;
        if (!taken) return address;
    }
}

static void drop_contents(const struct sim_allocation *allocation) {
    if (allocation->kind == SIM_REGISTERED) return;
    if (allocation->kind != SIM_DEVICE) sim_map(allocation->address, allocation->bytes, PROT_NONE);
    else if (allocation->mapped) sim_map((uintptr_t)allocation->data, allocation->bytes, PROT_NONE);
    else if (allocation->bytes >= LAZY_BYTES) munmap(allocation->data, allocation->bytes);
    else free(allocation->data);
}

struct sim_allocation *sim_insert(struct sim_allocation fields) {
    struct sim_allocation *allocation = malloc(sizeof *allocation);
    if (allocation) *allocation = fields;
    if (!allocation || !tsearch(allocation, &tree, compare_spans)) {
        drop_contents(&fields);
        free(allocation);
        return NULL;
    }
    LIST_INSERT_HEAD(&allocations, allocation, link);
    sim_allocation_count++;
    if (fields.kind == SIM_DEVICE) sim_bytes_used[fields.context->device] += fields.bytes;
    return allocation;
}

struct sim_allocation *sim_allocate(CUcontext context, enum sim_memory kind, size_t bytes) {
    bool on_device = kind == SIM_DEVICE;
    if (on_device && bytes > SIM_DEVICE_BYTES - sim_bytes_used[context->device]) return NULL;
    uintptr_t address = take_address(on_device ? &device_arena : &host_arena, bytes);
    char *data = !address ? NULL
                 : on_device && bytes < LAZY_BYTES
                     ? calloc(1, bytes)
                     : sim_map(on_device ? 0 : address, bytes, PROT_READ | PROT_WRITE);
    if (!data) return sim_blame_limit(bytes), NULL;
    return sim_insert((struct sim_allocation){
        .address = address, .bytes = bytes, .data = data, .kind = kind, .context = context});
}

void sim_release(struct sim_allocation *allocation) {
    tdelete(allocation, &tree, compare_spans);
    LIST_REMOVE(allocation, link);
    sim_allocation_count--;
    if (allocation->kind == SIM_DEVICE) sim_bytes_used[allocation->context->device] -= allocation->bytes;
    drop_contents(allocation);
    free(allocation);
}

void sim_release_all(CUcontext context) {
    for (struct sim_allocation *each = LIST_FIRST(&allocations), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (each->context == context && sim_belongs_to_context(each)) sim_release(each);
    }
}

bool sim_is_host(const struct sim_allocation *allocation) {
    return allocation->kind == SIM_PINNED || allocation->kind == SIM_REGISTERED;
}

bool sim_belongs_to_context(const struct sim_allocation *allocation) {
    return !allocation->pool && !allocation->mapped;
}

int sim_access(CUcontext context, const struct sim_allocation *allocation) {
    if (allocation->mapped) return allocation->access[context->device];
    bool reaches = allocation->kind != SIM_DEVICE || allocation->context == context ||
                   context->reaches[allocation->context->device];
    return reaches ? SIM_WRITE : 0;
}

/* The kernel reads the signal set before it rejects the invalid `how`, so nothing changes. */
bool sim_is_readable(uintptr_t address) {
    uintptr_t word = address & ~(uintptr_t)7;
    int saved = errno;
    bool result = word && syscall(SYS_rt_sigprocmask, -1, word, NULL, 8) && errno != EFAULT;
    errno = saved;
    return result;
}

static char *pageable_span(uintptr_t address, size_t bytes) {
    bool valid =
        bytes <= UINTPTR_MAX - address && sim_is_readable(address) && sim_is_readable(address + bytes - 1);
    return valid ? (char *)address : NULL;
}

/* A span ends with its allocation, but may run on from one mapping into the next. */
static char *span_from(CUcontext context, const struct sim_allocation *first, uintptr_t address, size_t bytes,
                       enum sim_use use) {
    const struct sim_allocation *each = first;
    while (each && (sim_access(context, each) & use) == use) {
        uintptr_t end = each->address + each->bytes;
        if (bytes <= end - address) return first->data + (address - first->address);
        each = each->mapped ? sim_find(end, 1) : NULL;
    }
    return NULL;
}

char *sim_copy_span(uintptr_t address, size_t bytes, CUmemorytype side, enum sim_use use) {
    struct sim_allocation *allocation = sim_find(address, 1);
    if (!allocation) return side == CU_MEMORYTYPE_DEVICE ? NULL : pageable_span(address, bytes);
    if (side == CU_MEMORYTYPE_HOST && allocation->kind == SIM_DEVICE) return NULL;
    return span_from(allocation->context, allocation, address, bytes, use);
}

char *sim_kernel_span(CUcontext context, uintptr_t address, size_t bytes, enum sim_use use) {
    struct sim_allocation *allocation = sim_find(address, 1);
    if (!allocation) return sim_pageable_access ? pageable_span(address, bytes) : NULL;
    return span_from(context, allocation, address, bytes, use);
}
