#include "freed_blocks.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* malloc gives each larger block a mapping of its own, and unmaps it when it is freed. */
enum { LARGEST_IN_HEAP = 32 << 20, MOST_TRIES = 32, MOST_BORROWED = 64 << 20, MOST_HELD = 4 };

static const cs_numpy_bucket *_Atomic numpy_cache;

void cs_use_numpy_cache(const cs_numpy_bucket *buckets) { numpy_cache = buckets; }

/* NumPy changes its cache under the GIL, which a checked call does not hold. */
__attribute__((no_sanitize("address", "thread"))) bool cs_bucket_holds(const cs_numpy_bucket *bucket,
                                                                       uintptr_t block) {
    const volatile cs_numpy_bucket *changing = bucket;
    for (uintptr_t i = 0; i < CS_CACHED_BLOCKS; i++)
        if (changing->blocks[i] == block && i < changing->count) return true;
    return false;
}

static bool cached(uintptr_t block, uint64_t size) {
    const cs_numpy_bucket *buckets = numpy_cache;
    return buckets && size < CS_CACHED_SIZES && cs_bucket_holds(&buckets[size], block);
}

/* Device memory lies in mappings without access, which count as mapped here. */
static bool unmapped(uintptr_t address) {
    unsigned char resident;
    return mincore((void *)(address & -(uintptr_t)getpagesize()), 1, &resident) && errno == ENOMEM;
}

/* What malloc gives to us was nobody else's, and it favours blocks that were freed lately. Returns
 * a block that holds the address, or null. */
static void *take_back(uintptr_t address, uint64_t size) {
    void *borrowed[MOST_TRIES], *found = NULL;
    size_t count = 0;
    while (!found && size <= LARGEST_IN_HEAP && count < MOST_TRIES && count * size < MOST_BORROWED) {
        void *block = malloc(size);
        if (block && address - (uintptr_t)block < size) found = block;
        else borrowed[count++] = block;
    }
    while (count) free(borrowed[--count]);
    return found;
}

static _Thread_local struct {
    int count;
    struct {
        void *block;
        uint64_t size;
    } each[MOST_HELD];
} held;

static bool is_held(uintptr_t address) {
    for (int i = 0; i < held.count; i++)
        if (address - (uintptr_t)held.each[i].block < held.each[i].size) return true;
    return false;
}

static bool is_out_of_mallocs_reach(uintptr_t block, uint64_t size, uintptr_t address) {
    return cached(block, size) || is_held(address) || unmapped(address);
}

bool cs_still_free(uintptr_t block, uint64_t size, uintptr_t address) {
    int error = errno;
    void *taken = NULL;
    bool proved = is_out_of_mallocs_reach(block, size, address) || (taken = take_back(address, size));
    free(taken);
    errno = error;
    return proved;
}

bool cs_hold_block(uintptr_t block, uint64_t size, uintptr_t address) {
    int error = errno;
    bool is_wanted = held.count < MOST_HELD && !is_out_of_mallocs_reach(block, size, address);
    void *taken = is_wanted ? take_back(address, size) : NULL;
    if (taken) held.each[held.count].block = taken, held.each[held.count++].size = size;
    errno = error;
    return taken;
}

void cs_release_blocks(int count) {
    int error = errno;
    while (count--) free(held.each[--held.count].block);
    errno = error;
}
