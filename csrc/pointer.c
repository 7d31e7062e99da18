/* The one pointer query and the one span check. Neither needs a context, or changes any state. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "internal.h"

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
int cs_write_protected(uint64_t first, uint64_t last) {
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

static int ask_driver(uint64_t address, cs_pointer *found) {
    static CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    unsigned type = 0, managed = 0;
    int device = -1;
    uint64_t base = 0, size = 0;
    void *values[] = {&type, &managed, &device, &base, &size};
    /* The plural form succeeds on any address; the singular one upsets compute-sanitizer. */
    int status = cs_cu.cuPointerGetAttributes(CS_LENGTH(values), attributes, values, address);
    if (!status && type) {
        int kind = managed ? CS_MANAGED : type == CU_MEMORYTYPE_HOST ? CS_PINNED : CS_DEVICE;
        *found = (cs_pointer){address, base, size, kind, kind == CS_PINNED ? -1 : device};
    }
    return status;
}

/* The driver does not know memory allocated during a capture until its graph has run. */
static bool capture_could_own(uint64_t address, uint64_t stream) {
    CUstreamCaptureStatus capturing = CU_STREAM_CAPTURE_STATUS_NONE;
    int status = cs_cu.cuStreamIsCapturing(CS_STREAM(stream), &capturing);
    return (capturing || status == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) && cs_mapped(address);
}

void cs_query(uint64_t address, uint64_t stream, cs_pointer *found) {
    *found = (cs_pointer){address, 0, 0, address ? CS_INVALID : CS_NULL, -1};
    if (!address) return;
    /* With no driver loaded, or before cuInit, device memory cannot exist. */
    int status = cs_have_driver() ? ask_driver(address, found) : CUDA_ERROR_NOT_INITIALIZED;
    if (found->kind != CS_INVALID) return;
    if (cs_readable(address))
        found->kind = CS_HOST;
    else if (status == CUDA_ERROR_NOT_INITIALIZED ? cs_mapped(address) && cs_forked()
                                                  : status || capture_could_own(address, stream))
        found->kind = CS_UNKNOWN;
}

static bool within_bounds(const cs_region *region, const cs_pointer *found) {
    __int128 low, high;
    cs_region_bounds(region, &low, &high);
    if (low < -(__int128)UINT64_MAX || high > UINT64_MAX) return false;
    low += region->address;
    high += region->address;
    if (low < 0 || high > UINT64_MAX) return false;
    if (found->size) return low >= found->base && high <= (__int128)found->base + found->size;
    /* Pageable memory has no known extent, but both of its ends must exist. */
    uint64_t ends[] = {(uint64_t)low, (uint64_t)high - 1};
    for (int i = 0; i < 2; i++)
        if (ends[i] >> 12 != region->address >> 12 && !cs_readable(ends[i])) return false;
    return true;
}

int cs_check_span(const cs_region *region, int side, int alignment, uint64_t stream,
                  cs_pointer *found) {
    if (cs_region_empty(region)) {
        *found = (cs_pointer){region->address, 0, 0, CS_UNKNOWN, -1};
        return CS_FINE;
    }
    cs_query(region->address, stream, found);
    return cs_judge_span(region, side, alignment, found);
}

int cs_judge_span(const cs_region *region, int side, int alignment, const cs_pointer *found) {
    if (found->kind == CS_UNKNOWN) return CS_UNDECIDED;
    if (found->kind == CS_NULL || found->kind == CS_INVALID) return CS_INVALID_POINTER;
    if (side == CS_ON_DEVICE && found->kind == CS_HOST) return CS_HOST_POINTER;
    if (side == CS_ON_HOST && found->kind == CS_DEVICE) return CS_DEVICE_POINTER;
    if (region->address & (uint64_t)(alignment - 1)) return CS_MISALIGNED;
    if (!within_bounds(region, found)) return CS_OUT_OF_BOUNDS;
    return side == CS_ON_DEVICE && found->kind == CS_PINNED ? CS_PINNED_POINTER : CS_FINE;
}
