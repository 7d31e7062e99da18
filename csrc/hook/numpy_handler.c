/* An array's data comes from the four functions of a handler, and goes back through them. We wrap
 * those of the default handler, in place, so that every thread and every array keeps its handler.
 *
 * NumPy's calls to tracemalloc would not do: they also announce the blocks of PyDataMem_NEW,
 * which may end in a plain free(). Such a block would seem to live on, and give wrong bounds to
 * the memory's next owner. */
#include "state/arrays.h"
#include "state/freed_blocks.h"
#include "allocators.h"

/* Version 1 of PyDataMem_Handler, from NumPy's public C API. */
typedef struct {
    char name[127];
    uint8_t version;
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t each);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block, size_t size);
} numpy_handler;

static numpy_handler original;

static void *born(void *block, size_t size) {
    cs_array_born(CS_BY_NUMPY, (uintptr_t)block, size, 0);
    return block;
}

static void *watched_malloc(void *context, size_t size) { return born(original.malloc(context, size), size); }

static void *watched_calloc(void *context, size_t count, size_t each) {
    return born(original.calloc(context, count, each), count * each);
}

/* If it fails, the block lives on unknown, since nothing will prove it free. */
static void *watched_realloc(void *context, void *block, size_t size) {
    cs_array_died(CS_BY_NUMPY, (uintptr_t)block, 0);
    return born(original.realloc(context, block, size), size);
}

static void watched_free(void *context, void *block, size_t size) {
    cs_array_died(CS_BY_NUMPY, (uintptr_t)block, 0);
    original.free(context, block, size);
}

/* Frees a block, and returns its address if that changed `bucket` as it would change the cache. */
static uintptr_t free_one(size_t size, const cs_numpy_bucket *bucket) {
    void *block = original.malloc(original.context, size);
    bool held_in_use = bucket && cs_bucket_holds(bucket, (uintptr_t)block);
    original.free(original.context, block, size);
    bool as_cache = !bucket || (!held_in_use && cs_bucket_holds(bucket, (uintptr_t)block));
    return as_cache ? (uintptr_t)block : 0;
}

/* The cache of small blocks is a static array, which we know by how it behaves. */
static const cs_numpy_bucket *find_cache(const cs_image *image) {
    enum { LARGE = CS_CACHED_SIZES - 1, SMALL = 1 };
    uintptr_t block = free_one(LARGE, NULL);
    for (int i = 0; block && i < image->segment_count; i++) {
        const ElfW(Phdr) *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W)) continue;
        uintptr_t start = image->base + segment->p_vaddr, end = start + segment->p_memsz;
        size_t length = CS_CACHED_SIZES * sizeof(cs_numpy_bucket);
        for (uintptr_t at = (start + 7) & ~(uintptr_t)7; at + length <= end; at += 8) {
            const cs_numpy_bucket *buckets = (const cs_numpy_bucket *)at;
            if (cs_bucket_holds(&buckets[LARGE], block) && free_one(LARGE, &buckets[LARGE]) &&
                free_one(SMALL, &buckets[SMALL]))
                return buckets;
        }
    }
    return NULL;
}

bool cs_hook_numpy(void *address) {
    numpy_handler *handler = address;
    if (handler->malloc == watched_malloc) return true;
    if (handler->version != 1 || original.version) return false;
    original = *handler;
    cs_image image;
    if (cs_image_at((uintptr_t)handler, &image)) cs_use_numpy_cache(find_cache(&image));
    /* Deaths first, so that no block is seen to be born and not to die. */
    __atomic_store_n(&handler->free, watched_free, __ATOMIC_RELEASE);
    __atomic_store_n(&handler->realloc, watched_realloc, __ATOMIC_RELEASE);
    __atomic_store_n(&handler->calloc, watched_calloc, __ATOMIC_RELEASE);
    __atomic_store_n(&handler->malloc, watched_malloc, __ATOMIC_RELEASE);
    return true;
}
