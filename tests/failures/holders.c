/* Libraries that lose device memory, and others that keep a bounded amount. */
#include <stdlib.h>

int cudaMalloc(void **, size_t), cudaFree(void *);

enum { BYTES = 1 << 20, CACHED = 4 };

int forget(void) {
    void *block;
    return cudaMalloc(&block, BYTES) != 0;
}

int tidy(void) {
    void *block;
    return cudaMalloc(&block, BYTES) || cudaFree(block);
}

int cache_once(void) {
    static void *block;
    return !block && cudaMalloc(&block, BYTES);
}

int grow_workspace(size_t bytes) {
    static void *block;
    return cudaFree(block) || cudaMalloc(&block, bytes);
}

int cache_the_latest(void) {
    static void *blocks[CACHED];
    static unsigned turn;
    void **oldest = &blocks[turn++ % CACHED];
    return cudaFree(*oldest) || cudaMalloc(oldest, BYTES);
}
