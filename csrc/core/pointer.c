/* The one pointer query and the one span check. Neither needs a context, or changes any state. */
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core.h"

int cs_readable(uint64_t address) {
    /* The kernel copies the signal set in before it rejects the invalid `how`: one cheap system
     * call that answers EFAULT for no-access pages too, which is where device memory lies. */
    uint64_t word = address & ~(uint64_t)7;
    if (!word) return 0;
    int saved = errno;
    int readable = syscall(SYS_rt_sigprocmask, ~0, word, NULL, 8) == 0 || errno != EFAULT;
    errno = saved;
    return readable;
}

cs_addresses cs_own_stack(void) {
    static _Thread_local struct {
        uintptr_t low, high;
    } bounds;
    __auto_type stack = CS_OF_THREAD(bounds);
    uintptr_t low = stack->low, high = stack->high;
    if (!high) {
        pthread_attr_t attributes;
        void *start = NULL;
        size_t size = 0;
        if (!pthread_getattr_np(pthread_self(), &attributes)) {
            pthread_attr_getstack(&attributes, &start, &size);
            pthread_attr_destroy(&attributes);
        }
        stack->low = low = (uintptr_t)start;
        stack->high = high = low + size + 1;
    }
    /* Only what lies above this frame is sure to be mapped. */
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return (cs_addresses){here, here >= low ? high - 1 : 0};
}

/* Of host memory that is about to be written anyway. Kernels before 5.14 reject both requests. */
static bool page_protected(uint64_t address) {
    enum { POPULATE_READ = 22, POPULATE_WRITE = 23 };
    uint64_t page = address & ~((uint64_t)getpagesize() - 1);
    int saved = errno;
    int protected = syscall(SYS_madvise, page, 1, POPULATE_WRITE) && errno == EINVAL &&
                    !syscall(SYS_madvise, page, 1, POPULATE_READ);
    errno = saved;
    return protected;
}

/* Only the ends: a probe makes its page resident, and the range may be a huge mapped file. */
int cs_write_protected(const cs_region *written, const cs_pointer *found) {
    __int128 low, high;
    if (found->kind != CS_HOST || cs_region_empty(written) || cs_on_own_stack(written->address)) return false;
    cs_region_bounds(written, &low, &high);
    uint64_t first = written->address + (uint64_t)low, last = written->address + (uint64_t)high - 1;
    return page_protected(first) || (last >> 12 != first >> 12 && page_protected(last));
}

int cs_mapped(uint64_t address) {
    unsigned char resident;
    uint64_t page = address & ~((uint64_t)getpagesize() - 1);
    int saved = errno;
    int mapped = syscall(SYS_mincore, page, 1, &resident) == 0;
    errno = saved;
    return mapped;
}

/* Virtual memory is reserved and mapped in multiples of this. */
enum { GRANULE = 64 << 10 };

static int ask_driver(uint64_t address, cs_pointer *found) {
    static CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE,     CU_POINTER_ATTRIBUTE_CONTEXT,
        CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR,
        CU_POINTER_ATTRIBUTE_MAPPING_SIZE};
    enum { USUAL = 6 };
    unsigned type = 0, managed = 0;
    int device = -1;
    uint64_t base = 0, size = 0, context = 0, pool = 0, piece = 0, piece_size = 0;
    void *values[] = {&type, &managed, &device, &base, &size, &context, &pool, &piece, &piece_size};
    /* The plural form succeeds on any address; the singular one upsets compute-sanitizer. */
    int status = cs_cu.cuPointerGetAttributes(USUAL, attributes, values, address);
    if (status || !type) return status;
    int kind = managed ? CS_MANAGED : type == CU_MEMORYTYPE_HOST ? CS_PINNED : CS_DEVICE;
    *found = (cs_pointer){address, base, size, kind, kind == CS_PINNED ? -1 : device, false};
    /* Memory of neither a context nor a pool was mapped by hand. Its range is only a reservation,
     * which may have holes, and may go on in the next one. A pool on the host gives no start. */
    bool has_range = address - base < size;
    if (has_range && (context || managed || (base | size) % GRANULE)) return 0;
    cs_cu.cuPointerGetAttributes(CS_LENGTH(values) - USUAL, attributes + USUAL, values + USUAL, address);
    if (!has_range || (!pool && piece_size))
        found->base = piece, found->size = piece_size, found->in_pieces = piece_size;
    return 0;
}

bool cs_is_still_allocated(const cs_pointer *known) {
    static CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                               CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    uint64_t base = 0, size = 0;
    void *values[] = {&base, &size};
    return !cs_cu.cuPointerGetAttributes(CS_LENGTH(values), attributes, values, known->address) &&
           base == known->base && size == known->size;
}

bool cs_is_stream_ordered(uint64_t address) {
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE;
    uint64_t pool = 0;
    void *value = &pool;
    return address && cs_have_driver() && !cs_cu.cuPointerGetAttributes(1, &attribute, &value, address) &&
           pool;
}

/* The driver does not know memory allocated during a capture until its graph has run. */
static bool capture_could_own(uint64_t address, uint64_t stream) {
    CUstreamCaptureStatus capturing = CU_STREAM_CAPTURE_STATUS_NONE;
    int status = cs_cu.cuStreamIsCapturing(CS_STREAM(stream), &capturing);
    return (capturing || status == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) && cs_mapped(address);
}

void cs_query(uint64_t address, uint64_t stream, cs_pointer *found) {
    *found = (cs_pointer){address, 0, 0, address ? CS_INVALID : CS_NULL, -1, false};
    if (!address) return;
    /* With no driver loaded, or before cuInit, device memory cannot exist. */
    int status = cs_have_driver() ? ask_driver(address, found) : CUDA_ERROR_NOT_INITIALIZED;
    if (found->kind != CS_INVALID) return;
    if (cs_readable(address)) found->kind = CS_HOST;
    else if (status == CUDA_ERROR_NOT_INITIALIZED ? cs_mapped(address) && cs_forked()
                                                  : status || capture_could_own(address, stream))
        found->kind = CS_UNKNOWN;
}

/* Whether mapped pieces lie under every byte that the region touches. `found` grows over those
 * that follow it without a hole. A strided region may rightly step over one. */
static bool pieces_cover(const cs_region *region, uint64_t low, uint64_t high, cs_pointer *found) {
    enum { MOST_HOLES = 4096 };
    int holes = 0;
    for (uint64_t at = low; at < high && holes < MOST_HOLES;) {
        cs_pointer piece = *found;
        if (at - found->base >= found->size) piece.in_pieces = false, ask_driver(at, &piece);
        if (piece.in_pieces) {
            if (piece.base == found->base + found->size) found->size += piece.size;
            at = piece.base + piece.size;
            continue;
        }
        cs_region hole = {at & -(uint64_t)GRANULE, GRANULE, {1, 1}, {0, 0}};
        holes++;
        if (cs_check_overlap(region, &hole) == CS_OVERLAP) return false;
        at = hole.address + GRANULE;
    }
    cs_pointer end = {0};
    return holes < MOST_HOLES || (!ask_driver(high - 1, &end) && end.in_pieces);
}

static bool within_bounds(const cs_region *region, cs_pointer *found) {
    __int128 low, high;
    cs_region_bounds(region, &low, &high);
    if (low < -(__int128)UINT64_MAX || high > UINT64_MAX) return false;
    low += region->address;
    high += region->address;
    if (low < 0 || high > UINT64_MAX) return false;
    if (found->in_pieces) return pieces_cover(region, (uint64_t)low, (uint64_t)high, found);
    if (found->size) return low >= found->base && high <= (__int128)found->base + found->size;
    /* Pageable memory has no known extent, but both of its ends must exist. */
    uint64_t ends[] = {(uint64_t)low, (uint64_t)high - 1};
    for (int i = 0; i < 2; i++)
        if (ends[i] >> 12 != region->address >> 12 && !cs_readable(ends[i])) return false;
    return true;
}

int cs_check_span(const cs_region *region, int side, int alignment, uint64_t stream, cs_pointer *found) {
    if (cs_region_empty(region)) {
        *found = (cs_pointer){region->address, 0, 0, CS_UNKNOWN, -1, false};
        return CS_FINE;
    }
    cs_query(region->address, stream, found);
    return cs_judge_span(region, side, alignment, found);
}

int cs_judge_span(const cs_region *region, int side, int alignment, cs_pointer *found) {
    if (found->kind == CS_UNKNOWN) return CS_UNDECIDED;
    if (found->kind == CS_NULL || found->kind == CS_INVALID) return CS_INVALID_POINTER;
    if (side == CS_ON_DEVICE && found->kind == CS_HOST) return CS_HOST_POINTER;
    if (side == CS_ON_HOST && found->kind == CS_DEVICE) return CS_DEVICE_POINTER;
    if (region->address & (uint64_t)(alignment - 1)) return CS_MISALIGNED;
    if (!within_bounds(region, found)) return CS_OUT_OF_BOUNDS;
    return side == CS_ON_DEVICE && found->kind == CS_PINNED ? CS_PINNED_POINTER : CS_FINE;
}
