/* Holds an access to what the driver says of its address: its side, its GPU and its allocation. */
#include "passes.h"
#include "state/arrays.h"

/* Another GPU's memory is fine where peer access was enabled; the driver answers that for the
 * current context, so the handle's is made current for a moment. */
static bool out_of_reach(cs_call *call, const cs_pointer *pointer, int *device) {
    const cs_handle *handle = &call->handle;
    if (pointer->kind != CS_DEVICE || call->routine->is_copy || call->own) return false;
    *device = cs_device_of(call);
    if (*device < 0 || pointer->device == *device) return false;
    /* A library's kernel runs on the GPU of its stream. */
    if (call->request && call->stream > (uintptr_t)CU_STREAM_PER_THREAD &&
        cs_stream_device(call->stream) != *device)
        return false;
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_ACCESS_FLAGS;
    unsigned long long access = 0;
    void *value = &access;
    bool pushed = handle->context;
    /* A communicator names only its GPU, and works in that GPU's primary context. */
    if (pushed ? cs_cu.cuCtxPushCurrent_v2(handle->context) : cs_enter_device(*device, &pushed)) return false;
    int status = cs_cu.cuPointerGetAttributes(1, &attribute, &value, pointer->address);
    cs_leave_device(pushed);
    return !status && !access;
}

/* Small arrays often share one slab of a pool, and the driver would only repeat itself. */
static bool shares_allocation(const cs_call *call, cs_access *access) {
    for (const cs_access *earlier = call->accesses; earlier < access; earlier++) {
        if (access - earlier > 4) earlier = access - 4;
        if (access->region.address - earlier->pointer.base >= earlier->pointer.size) continue;
        access->pointer = earlier->pointer;
        access->pointer.address = access->region.address;
        return !cs_region_empty(&access->region);
    }
    return false;
}

/* The CPU minds alignment only where it moves several numbers at once, 16 bytes at a time. */
static int alignment_on(int side, const cs_access *access) {
    bool in_pairs = access->alignment > access->itemsize && access->alignment >= 16;
    return side != CS_ON_HOST || in_pairs ? access->alignment : 1;
}

/* A live block lies in a slab that its pool still holds. Until CUDA allocates or frees, the driver
 * can only repeat what it said of that slab. */
typedef struct {
    uint64_t changes;
    cs_pointer pointer;
} answer;

static answer *answer_for(const cs_array *array, uint64_t address) {
    enum { SLAB_BITS = 21 };
    static _Thread_local answer answers[64];
    uint64_t place = array->allocator == CS_BY_CUDA ? CS_HASH(array->address) >> 32 : address >> SLAB_BITS;
    return &(*CS_OF_THREAD(answers))[place % CS_LENGTH(answers)];
}

static bool recall(const answer *known, cs_access *access) {
    uint64_t address = access->region.address;
    if (known->changes != cs_allocation_changes() || address - known->pointer.base >= known->pointer.size)
        return false;
    access->pointer = known->pointer, access->pointer.address = address;
    return true;
}

static bool is_device_pools(const cs_array *array) {
    return array->allocator == CS_BY_TORCH || array->allocator == CS_BY_CUPY;
}

/* A launch goes by the earlier answer for CUDA's own allocations too. A refusal needs a fresh one. */
static int ask_once_a_slab(const cs_call *call, cs_access *access, int side, int alignment) {
    uint64_t changes = cs_allocation_changes();
    cs_pointer *found = &access->pointer;
    cs_array array;
    if (!cs_find_live_array(access->region.address, &array) ||
        !(array.allocator == CS_BY_CUDA ? access->reach : is_device_pools(&array)))
        return cs_check_span(&access->region, side, alignment, call->stream, found);
    answer *known = answer_for(&array, access->region.address);
    if (recall(known, access) && cs_judge_span(&access->region, side, alignment, found) == CS_FINE)
        return CS_FINE;
    int verdict = cs_check_span(&access->region, side, alignment, call->stream, found);
    if (found->kind == CS_DEVICE && !found->in_pieces) *known = (answer){changes, *found};
    return verdict;
}

bool cs_fits_its_block(cs_call *call, cs_access *access) {
    const cs_region *region = &access->region;
    cs_array block;
    bool fits = access->side == CS_ON_DEVICE && access->sized &&
                !(region->address & (uint64_t)(access->alignment - 1)) &&
                cs_find_live_array(region->address, &block) && is_device_pools(&block) &&
                cs_lies_within(region, block.address, block.address + block.size) &&
                recall(answer_for(&block, region->address), access) &&
                access->pointer.device == cs_device_of(call);
    if (!fits) return false;
    access->block = block.address;
    return call->decided = access->exact = true;
}

static int ask(const cs_call *call, cs_access *access, int side) {
    int alignment = alignment_on(side, access);
    /* That the CPU could read a scalar settles its side, at a fraction of the driver's price. */
    if (access->read_already) {
        access->pointer = (cs_pointer){access->region.address, .kind = CS_HOST, .device = -1};
        return CS_FINE;
    }
    if (shares_allocation(call, access))
        return cs_judge_span(&access->region, side, alignment, &access->pointer);
    if (!call->own && (access->reach || cs_has_seen_pools()) && !cs_region_empty(&access->region))
        return ask_once_a_slab(call, access, side, alignment);
    return cs_check_span(&access->region, side, alignment, call->stream, &access->pointer);
}

/* The driver knows nothing of the memory that a kernel's malloc gives, just as of memory that was freed. */
static CS_RARE int judge_invalid_parameter(const cs_access *access) {
    cs_array array;
    if (cs_find_array(access->region.address, &array) && !array.alive) return CS_USE_AFTER_FREE;
    return access->pointer.kind == CS_INVALID && cs_mapped(access->region.address) ? CS_UNDECIDED
                                                                                   : CS_INVALID_POINTER;
}

static int rule_for(const cs_access *access) {
    if (access->verdict != CS_HOST_POINTER && access->verdict != CS_DEVICE_POINTER) return access->verdict;
    return access->by_mode ? CS_POINTER_MODE : access->labelled ? CS_COPY_DIRECTION : access->verdict;
}

static void check_host_scalar(cs_call *call, cs_access *access) {
    if (access->itemsize < 16 || access->region.address % 16 == 0) return;
    if (call->routine->unaligned_scalars) cs_doubt(call, access, CS_MISALIGNED, CS_ADVICE);
    else cs_refuse(call, access, CS_MISALIGNED);
}

void cs_validate_residency(cs_call *call, cs_access *access) {
    bool relaxed = call->scope.flags & CS_ALLOW_PAGEABLE && !call->routine->is_copy;
    int device, side = access->side == CS_ON_DEVICE && relaxed ? CS_ANYWHERE : access->side;
    int verdict = ask(call, access, side);
    if (verdict == CS_INVALID_POINTER && access->reach) verdict = judge_invalid_parameter(access);
    access->verdict = verdict;
    call->undecided |= verdict == CS_UNDECIDED || !access->sized;
    call->decided |= verdict != CS_UNDECIDED;
    if (verdict == CS_UNDECIDED) {
        access->refused = true; /* no later pass can say more */
    } else if (verdict != CS_FINE && verdict != CS_PINNED_POINTER && verdict != CS_OUT_OF_BOUNDS) {
        cs_refuse(call, access, rule_for(access));
    } else if (out_of_reach(call, &access->pointer, &device)) {
        cs_refuse(call, access, CS_WRONG_DEVICE)->device = device;
    } else if (side == CS_ON_HOST && access->by_mode) {
        check_host_scalar(call, access);
    }
}

void cs_validate_allocation(cs_call *call, cs_access *access) {
    /* The probe costs system calls, and memory that an allocator gave for an array is writable. */
    bool may_be_protected = access->writes && (!access->exact || access->owned || call->own);
    if (access->verdict == CS_OUT_OF_BOUNDS) cs_refuse(call, access, CS_OUT_OF_BOUNDS);
    else if (may_be_protected && cs_write_protected(&access->region, &access->pointer))
        cs_refuse(call, access, CS_READ_ONLY);
    else if (access->verdict == CS_PINNED_POINTER && !call->routine->is_copy && !access->reach)
        cs_doubt(call, access, CS_PINNED_POINTER, CS_ADVICE);
}
