/* The PTX of the latest cubins that NVRTC has made, for when they are loaded. */
#include <stdlib.h>
#include <string.h>

#include "core/locks.h"
#include "modules.h"

static struct source {
    size_t size;
    uint64_t hash;
    char *ptx;
} sources[256];
static atomic_uint count;

void cs_keep_ptx(const void *cubin, char *ptx) {
    bool lasts;
    cs_bytes binary = cs_binary_at(cubin, &lasts);
    struct source made = {binary.size, cs_hash_bytes(0, binary.at, binary.size), ptx};
    cs_lock(CS_KERNEL_LOCK);
    struct source *oldest = &sources[count++ % CS_LENGTH(sources)];
    free(oldest->ptx);
    *oldest = made;
    cs_unlock(CS_KERNEL_LOCK);
}

cs_bytes cs_ptx_behind(cs_bytes binary) {
    char *ptx = NULL;
    if (!count) return (cs_bytes){0};
    uint64_t hash = cs_hash_bytes(0, binary.at, binary.size);
    cs_lock(CS_KERNEL_LOCK);
    for (const struct source *x = sources; !ptx && x < sources + CS_LENGTH(sources); x++)
        if (x->ptx && x->size == binary.size && x->hash == hash) ptx = strdup(x->ptx);
    cs_unlock(CS_KERNEL_LOCK);
    return (cs_bytes){ptx, ptx ? strlen(ptx) : 0};
}
