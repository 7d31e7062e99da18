/* Virtual memory: reservations of addresses, and the physical memory that is mapped into them.
 * Each mapping is an allocation. Its contents lie at a fixed distance from its address, so that
 * neighbouring mappings have neighbouring contents, even across two reservations. */
#include <sys/mman.h>
#include <unistd.h>

#include "simulator.h"

struct physical_memory {
    int file; /* a file, because it may be mapped twice and outlives its handle */
    size_t bytes;
    CUcontext context;
};

static LIST_HEAD(, sim_reservation) reservations;
static uintptr_t space; /* space_bytes of addresses, then as many of contents */
static size_t space_bytes;

static bool is_granular(size_t number) { return number % SIM_GRANULARITY == 0; }

static uintptr_t round_up(uintptr_t address, size_t alignment) {
    return (address + alignment - 1) / alignment * alignment;
}

static bool lies_within(uintptr_t address, size_t bytes, uintptr_t start, size_t size) {
    return address - start <= size && bytes <= size - (address - start);
}

struct sim_reservation *sim_find_reservation(uintptr_t address, size_t bytes) {
    struct sim_reservation *each;
    LIST_FOREACH (each, &reservations, link)
        if (address - each->address < each->bytes || each->address - address < bytes) break;
    return each;
}

/* Gives the requested address if it is free, or else the first that fits, or else zero. */
static uintptr_t free_address(uintptr_t requested, size_t bytes, size_t alignment) {
    if (lies_within(requested, bytes, space, space_bytes) && requested % alignment == 0 &&
        !sim_find_reservation(requested, bytes))
        return requested;
    for (uintptr_t address = round_up(space, alignment); lies_within(address, bytes, space, space_bytes);) {
        struct sim_reservation *taken = sim_find_reservation(address, bytes);
        if (!taken) return address;
        address = round_up(taken->address + taken->bytes, alignment);
    }
    return 0;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr requested,
                             unsigned long long flags) {
    SIM_ENTER;
    SIM_ARGUMENT(address && bytes && is_granular(bytes) && !flags);
    SIM_ARGUMENT(!(alignment & (alignment - 1)));
    size_t both = 8 * SIM_DEVICE_BYTES;
    if (!space && (space = sim_reserve(&both))) space_bytes = both / 2;
    *address = free_address(requested, bytes, alignment > SIM_GRANULARITY ? alignment : SIM_GRANULARITY);
    if (!*address) sim_blame_limit(bytes);
    struct sim_reservation *made = *address ? malloc(sizeof *made) : NULL;
    SIM_REQUIRE(made, CUDA_ERROR_OUT_OF_MEMORY);
    *made = (struct sim_reservation){.address = *address, .bytes = bytes};
    LIST_INSERT_HEAD(&reservations, made, link);
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
    SIM_ENTER;
    struct sim_reservation *found = sim_find_reservation(address, 1);
    SIM_ARGUMENT(found && found->address == address && found->bytes == bytes);
    SIM_ARGUMENT(!sim_find(address, bytes));
    LIST_REMOVE(found, link);
    free(found);
    return CUDA_SUCCESS;
}

static CUcontext context_at(CUmemLocation location) {
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? sim_primary_context(location.id) : NULL;
}

static bool is_device_memory(const CUmemAllocationProp *properties) {
    return properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
           context_at(properties->location);
}

/* The least is also the recommended. */
CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties, int option) {
    SIM_ENTER;
    SIM_ARGUMENT(bytes && is_device_memory(properties));
    *bytes = SIM_GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags) {
    SIM_ENTER;
    SIM_ARGUMENT(handle && bytes && is_granular(bytes) && is_device_memory(properties) && !flags);
    CUcontext context = context_at(properties->location);
    SIM_REQUIRE(bytes <= SIM_DEVICE_BYTES - sim_bytes_used[context->device], CUDA_ERROR_OUT_OF_MEMORY);
    int file = memfd_create("simulated GPU memory", MFD_CLOEXEC);
    SIM_REQUIRE(file >= 0, CUDA_ERROR_OUT_OF_MEMORY);
    struct physical_memory *made = NULL;
    if (ftruncate(file, (off_t)bytes) || !(made = sim_handle_new(SIM_PHYSICAL, sizeof *made))) {
        close(file);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *made = (struct physical_memory){file, bytes, context};
    *handle = (uintptr_t)made;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    SIM_ENTER;
    struct physical_memory *memory = (void *)(uintptr_t)handle;
    SIM_ARGUMENT(sim_handle_live(SIM_PHYSICAL, memory));
    close(memory->file);
    sim_handle_delete(SIM_PHYSICAL, memory);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
    SIM_ENTER;
    struct physical_memory *memory = (void *)(uintptr_t)handle;
    SIM_ARGUMENT(sim_handle_live(SIM_PHYSICAL, memory) && is_granular(address) && !flags);
    SIM_REQUIRE(!offset && bytes == memory->bytes, CUDA_ERROR_NOT_SUPPORTED);
    struct sim_reservation *room = sim_find_reservation(address, 1);
    SIM_ARGUMENT(room && lies_within(address, bytes, room->address, room->bytes));
    SIM_ARGUMENT(!sim_find(address, bytes));
    char *data = mmap((void *)(address + space_bytes), bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                      memory->file, 0);
    SIM_REQUIRE(data != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    struct sim_allocation mapping = {.address = address,
                                     .bytes = bytes,
                                     .data = data,
                                     .kind = SIM_DEVICE,
                                     .context = memory->context,
                                     .mapped = true};
    return sim_insert(mapping) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* Whether the span lies in the space, and cuts no mapping in two. */
static bool holds_whole_mappings(uintptr_t address, size_t bytes) {
    if (!bytes || !lies_within(address, bytes, space, space_bytes)) return false;
    struct sim_allocation *first = sim_find(address, 1), *last = sim_find(address + bytes - 1, 1);
    return (!first || first->address == address) && (!last || last->address + last->bytes == address + bytes);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
    SIM_ENTER;
    SIM_ARGUMENT(holds_whole_mappings(address, bytes));
    for (struct sim_allocation *each; (each = sim_find(address, bytes));) sim_release(each);
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *grants, size_t count) {
    SIM_ENTER;
    SIM_ARGUMENT(grants && count && holds_whole_mappings(address, bytes));
    for (size_t i = 0; i < count; i++) {
        int flags = grants[i].flags;
        SIM_ARGUMENT(context_at(grants[i].location));
        SIM_ARGUMENT(!flags || flags == SIM_READ || flags == SIM_WRITE);
    }
    struct sim_allocation *each;
    for (uintptr_t at = address; at < address + bytes; at += each->bytes)
        SIM_ARGUMENT(each = sim_find(at, 1));
    for (uintptr_t at = address; at < address + bytes; at += each->bytes) {
        each = sim_find(at, 1);
        for (size_t i = 0; i < count; i++) each->access[grants[i].location.id] = grants[i].flags;
    }
    return CUDA_SUCCESS;
}
