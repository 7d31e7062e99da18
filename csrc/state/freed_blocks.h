/* A block that has gone back to the C heap may be anybody's by now. This looks for proof that it is not. */
#ifndef CS_FREED_BLOCKS_H
#define CS_FREED_BLOCKS_H

#include <stdbool.h>
#include <stdint.h>

enum { CS_CACHED_SIZES = 1024, CS_CACHED_BLOCKS = 7 };

/* NumPy's cache of small blocks has one of these for each size in bytes. */
typedef struct {
    uintptr_t count, blocks[CS_CACHED_BLOCKS];
} cs_numpy_bucket;

void cs_use_numpy_cache(const cs_numpy_bucket *buckets);
bool cs_bucket_holds(const cs_numpy_bucket *bucket, uintptr_t block);

/* True only if nobody owns `address`, which lay in the freed block. It may call malloc. */
bool cs_still_free(uintptr_t block, uint64_t size, uintptr_t address);

/* Takes such a block from malloc if it can, and says whether it has. Then the address stays
 * provably free, on this thread, until the newest `count` blocks are released. */
bool cs_hold_block(uintptr_t block, uint64_t size, uintptr_t address);
void cs_release_blocks(int count);

#endif
