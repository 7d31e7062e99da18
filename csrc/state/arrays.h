/* The map from addresses to arrays, which the allocators feed. It has two levels: CUDA's own
 * allocations, and the blocks of torch, CuPy and NumPy. An address in doubt is unknown.
 *
 * Any thread may call these, with any lock held, but no signal handler. cffi reads this file. */
#ifndef CS_ARRAYS_H
#define CS_ARRAYS_H

#include <stddef.h>
#include <stdint.h>

enum cs_allocator { CS_BY_CUDA, CS_BY_TORCH, CS_BY_CUPY, CS_BY_CUPY_PINNED, CS_BY_NUMPY, CS_BY_TORCH_CPU };

enum { CS_POOL_UNIT = 512 }; /* torch and CuPy round the blocks of their pools up to this */

typedef struct {
    uint64_t address, size, generation;  /* the generation rises with every birth */
    uint64_t born_from, died_from;       /* native return addresses, or 0 */
    const char *born_stack, *died_stack; /* Python stacks, which are never freed, or NULL */
    int allocator, alive;
    int born_in_capture; /* 2 if on the thread that began the latest one */
    void **notes;        /* the place where notes.c keeps those of this array */
} cs_array;

/* Report a birth after the allocation and a death before the free, since another thread may get
 * the same memory at once. Report CUDA's frees even while no guard is open. A birth returns its
 * generation, or 0 if it was not recorded. */
uint64_t cs_array_born(int allocator, uint64_t address, uint64_t size, uint64_t caller);
void cs_array_died(int allocator, uint64_t address, uint64_t caller);

/* For an array older than its feed. It gives way to whatever its level already holds. */
uint64_t cs_seed_array(int allocator, uint64_t address, uint64_t size);

/* Whatever overlaps the range becomes unknown, as it must after a device reset. */
void cs_forget_arrays(uint64_t address, uint64_t size);
/* The block that holds the address becomes unknown; its allocation stays. */
void cs_forget_block(uint64_t address);

/* A live block's exact size has become known, or its owner has learnt of its padding. */
void cs_trim_array(uint64_t address, uint64_t size);
void cs_untrim_array(uint64_t address);

/* Call these around every stream capture. A graph goes on using blocks that its pool calls free. */
void cs_capture_began(void);
void cs_capture_ended(void);

/* The innermost array that holds the address; 0 if none is known. A pool's dead block is found
 * only inside a live allocation of CUDA's in which no block was born during a capture. */
int cs_find_array(uint64_t address, cs_array *found);
/* The same, without the cost of finding out whether a dead one is still free; and for a live one. */
int cs_find_block(uint64_t address, cs_array *found);
int cs_find_live_array(uint64_t address, cs_array *found);
/* The same among CUDA's allocations alone. */
int cs_find_allocation(uint64_t address, cs_array *found);
/* If the array at this address has gone back to the C heap, does as cs_hold_block does. */
int cs_hold_dead_array(uint64_t address);

uint64_t cs_last_generation(void);
uint64_t cs_map_changes(void);        /* rises with any change */
uint64_t cs_allocation_changes(void); /* rises whenever CUDA itself allocates or frees */

/* False while the C heap's are the only blocks that there have been. */
int cs_has_seen_pools(void);

/* How many entries the map holds, dead ones included. */
uint64_t cs_array_count(void);

/* `take` writes the calling thread's Python stack; NULL stops the keeping of stacks. */
void cs_keep_array_stacks(void (*take)(char *text, size_t room));
/* Both texts are empty unless they were kept. */
void cs_array_stacks(const cs_array *array, char *born, char *died, size_t room);

/* Only C reads the rest. */

/* Its memory comes from malloc, where a pool's comes from CUDA. */
static inline int cs_uses_heap(int allocator) { return allocator >= CS_BY_NUMPY; }

#endif
