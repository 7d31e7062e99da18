#include "arrays.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/locks.h"
#include "freed_blocks.h"
#include "kept_stacks.h"
#include "ranges.h"

enum { MOST_DEAD = 4096, ENTRIES_AT_ONCE = 256, UNLOCKED_TRIES = 4 };

typedef struct entry {
    cs_range range; /* with the padding */
    cs_array array;
    void *notes;
    bool used_by_graph;          /* of an allocation: a block was born in it during a capture */
    struct entry *older, *newer; /* among the dead; `newer` also links the spare entries */
} entry;

/* The dead, from the oldest on. Those of the C heap have a queue to themselves, as they are so many. */
typedef struct {
    entry *oldest, *newest;
    int count;
} queue;

static cs_ranges allocations, blocks;
static queue dead[2];
static entry *spare;
static bool seen_pools;
static pthread_t capturer;
static uint64_t entry_count, last_generation, allocation_changes, open_captures;

/* The writers' lock, held while it is odd. Readers take no lock: they read again if it has
 * changed. A mutex would double the cost of a birth. Only ranges.c is called under it. */
static _Atomic uint64_t version;

static void lock(void) {
    for (unsigned tries = 0;; cs_back_off(tries++)) {
        uint64_t even = atomic_load_explicit(&version, memory_order_relaxed);
        if (even % 2 == 0 && atomic_compare_exchange_weak(&version, &even, even + 1)) return;
    }
}

static void unlock(void) {
    uint64_t odd = atomic_load_explicit(&version, memory_order_relaxed);
    atomic_store_explicit(&version, odd + 1, memory_order_release);
}

/* Registered first, so that a fork takes this lock after all others. */
__attribute__((constructor(101))) static void watch_forks(void) { pthread_atfork(lock, unlock, unlock); }

/* Entries are reused and never freed, since a reader may still be looking at one. */
static void lock_with_spare_entry(void) {
    lock();
    if (spare) return;
    unlock();
    entry *more = calloc(ENTRIES_AT_ONCE, sizeof *more);
    lock();
    for (int i = 0; more && i < ENTRIES_AT_ONCE; i++) {
        more[i].newer = spare;
        spare = &more[i];
    }
}

static cs_ranges *level_of(int allocator) { return allocator == CS_BY_CUDA ? &allocations : &blocks; }

static entry *entry_at(cs_ranges *level, uint64_t address) { return (entry *)cs_range_at(level, address); }

static queue *queue_of(const entry *it) { return &dead[cs_uses_heap(it->array.allocator)]; }

static void leave_queue(entry *it) {
    if (it->array.alive) return;
    queue *its = queue_of(it);
    *(it->older ? &it->older->newer : &its->oldest) = it->newer;
    *(it->newer ? &it->newer->older : &its->newest) = it->older;
    its->count--;
}

static void forget(entry *it) {
    leave_queue(it);
    cs_remove_range(&it->range);
    it->newer = spare;
    spare = it;
    entry_count--;
}

static void join_queue(entry *it) {
    queue *its = queue_of(it);
    it->older = its->newest;
    it->newer = NULL;
    *(it->older ? &it->older->newer : &its->oldest) = it;
    its->newest = it;
    if (++its->count > MOST_DEAD) forget(its->oldest);
}

/* The last entry that overlaps [start, end). */
static entry *last_within(cs_ranges *level, uint64_t start, uint64_t end) {
    cs_range *range = start < end ? cs_range_from(level, end - 1) : NULL;
    return range && range->start + range->length > start ? (entry *)range : NULL;
}

static void forget_within(cs_ranges *level, uint64_t start, uint64_t end, bool dead_only) {
    for (entry *it; (it = last_within(level, start, end));) {
        end = it->range.start;
        if (!dead_only || !it->array.alive) forget(it);
    }
}

uint64_t cs_last_generation(void) { return CS_LOAD(last_generation); }
uint64_t cs_allocation_changes(void) { return CS_LOAD(allocation_changes); }
int cs_has_seen_pools(void) { return CS_LOAD(seen_pools); }

static uint64_t fill(entry *it, const cs_array *array) {
    if (array->allocator != CS_BY_CUDA && !cs_uses_heap(array->allocator)) CS_STORE(seen_pools, true);
    CS_STORE(it->range.start, array->address);
    CS_STORE(it->range.length, array->size);
    CS_STORE(it->array.address, array->address);
    CS_STORE(it->array.size, array->size);
    CS_STORE(last_generation, last_generation + 1);
    if (array->allocator == CS_BY_CUDA) CS_STORE(allocation_changes, allocation_changes + 1);
    CS_STORE(it->array.generation, last_generation);
    CS_STORE(it->array.born_in_capture, open_captures ? 1 + !!pthread_equal(capturer, pthread_self()) : 0);
    CS_STORE(it->array.born_from, array->born_from);
    CS_STORE(it->array.died_from, 0);
    CS_STORE(it->array.born_stack, array->born_stack);
    CS_STORE(it->array.died_stack, NULL);
    CS_STORE(it->array.allocator, array->allocator);
    CS_STORE(it->array.alive, true);
    CS_STORE(it->used_by_graph, false);
    return last_generation;
}

static uint64_t add(const cs_array *array) {
    entry *it = spare;
    if (!it) return 0;
    spare = it->newer;
    uint64_t generation = fill(it, array);
    cs_add_range(level_of(array->allocator), &it->range);
    entry_count++;
    return generation;
}

static bool is_range(uint64_t address, uint64_t size) { return address && address + size > address; }

static const char *stack_for(int allocator) { return cs_kept_stack(cs_uses_heap(allocator)); }

uint64_t cs_array_born(int allocator, uint64_t address, uint64_t size, uint64_t caller) {
    if (!is_range(address, size)) return 0;
    cs_array array = {.address = address,
                      .size = size,
                      .born_from = caller,
                      .born_stack = stack_for(allocator),
                      .allocator = allocator};
    uint64_t end = address + size;
    lock_with_spare_entry();
    entry *it = allocator == CS_BY_CUDA ? NULL : entry_at(&blocks, address);
    /* Most blocks are handed out again at the same address, and keep their place in the tree. */
    bool again = it && it->range.start == address;
    /* An allocation that takes the place of a dead one gets its entry too, as the newest spare. The
     * notes rely on that to know the earlier array. */
    uint64_t new_from = again ? address + it->range.length : address;
    if (new_from < end) {
        forget_within(&blocks, new_from, end, false);
        forget_within(&allocations, new_from, end, allocator != CS_BY_CUDA);
    }
    if (again) leave_queue(it);
    uint64_t generation = again ? fill(it, &array) : add(&array);
    if (open_captures && allocator != CS_BY_CUDA && (it = entry_at(&allocations, address)))
        CS_STORE(it->used_by_graph, true);
    unlock();
    return generation;
}

uint64_t cs_seed_array(int allocator, uint64_t address, uint64_t size) {
    if (!is_range(address, size)) return 0;
    uint64_t generation = 0;
    lock_with_spare_entry();
    if (!last_within(level_of(allocator), address, address + size)) {
        forget_within(&blocks, address, address + size, true);
        forget_within(&allocations, address, address + size, true);
        generation = add(&(cs_array){.address = address, .size = size, .allocator = allocator});
    }
    unlock();
    return generation;
}

static void mark_dead(entry *it, uint64_t caller, const char *stack) {
    CS_STORE(it->array.alive, false);
    CS_STORE(it->array.died_from, caller);
    CS_STORE(it->array.died_stack, stack);
    join_queue(it);
}

void cs_array_died(int allocator, uint64_t address, uint64_t caller) {
    const char *stack = stack_for(allocator);
    lock();
    entry *it = entry_at(level_of(allocator), address);
    bool known = it && it->range.start == address && it->array.allocator == allocator;
    if (allocator == CS_BY_CUDA) {
        CS_STORE(allocation_changes, allocation_changes + 1);
        /* A free inside an allocation, or of a dead one, fails and changes nothing. */
        if (known && it->array.alive) {
            forget_within(&blocks, address, address + it->range.length, false);
            mark_dead(it, caller, stack);
        }
    } else if (it && (!known || (open_captures && !cs_uses_heap(allocator)))) {
        forget(it);
    } else if (it && it->array.alive) {
        mark_dead(it, caller, stack);
    }
    unlock();
}

void cs_forget_arrays(uint64_t address, uint64_t size) {
    uint64_t end = address + size < address ? UINT64_MAX : address + size;
    lock();
    forget_within(&blocks, address, end, false);
    forget_within(&allocations, address, end, false);
    unlock();
}

/* A generation of 0 stands for any. */
static void forget_block(uint64_t address, uint64_t generation) {
    lock();
    entry *it = entry_at(&blocks, address);
    if (it && (!generation || it->array.generation == generation)) forget(it);
    unlock();
}

void cs_forget_block(uint64_t address) { forget_block(address, 0); }

static entry *live_block_from(uint64_t address) {
    entry *it = entry_at(&blocks, address);
    return it && it->range.start == address && it->array.alive ? it : NULL;
}

void cs_trim_array(uint64_t address, uint64_t size) {
    lock();
    entry *it = live_block_from(address);
    if (it && size && size <= it->range.length) CS_STORE(it->array.size, size);
    unlock();
}

void cs_untrim_array(uint64_t address) {
    lock();
    entry *it = live_block_from(address);
    if (it) CS_STORE(it->array.size, it->range.length);
    unlock();
}

void cs_capture_began(void) {
    lock();
    open_captures++;
    capturer = pthread_self();
    unlock();
}

void cs_capture_ended(void) {
    lock();
    if (open_captures) open_captures--;
    unlock();
}

/* These three may run beside a writer. */
static bool copy_out(const entry *it, cs_array *found) {
    if (!it) return false;
    const cs_array *array = &it->array;
    *found =
        (cs_array){CS_LOAD(array->address),         CS_LOAD(array->size),      CS_LOAD(array->generation),
                   CS_LOAD(array->born_from),       CS_LOAD(array->died_from), CS_LOAD(array->born_stack),
                   CS_LOAD(array->died_stack),      CS_LOAD(array->allocator), CS_LOAD(array->alive),
                   CS_LOAD(array->born_in_capture), (void **)&it->notes};
    return true;
}

static bool read_allocation(uint64_t address, cs_array *found) {
    return copy_out(entry_at(&allocations, address), found);
}

static bool read_innermost(uint64_t address, cs_array *found) {
    bool in_block = copy_out(entry_at(&blocks, address), found) && address - found->address < found->size;
    if (in_block && (found->alive || cs_uses_heap(found->allocator))) return true;
    /* Only the allocation's free would tell us that the pool has given up its dead blocks. */
    const entry *outer = entry_at(&allocations, address);
    if (in_block && outer && CS_LOAD(outer->array.alive) && !CS_LOAD(outer->used_by_graph)) return true;
    return copy_out(outer, found);
}

static bool consistently(bool (*read)(uint64_t, cs_array *), uint64_t address, cs_array *found) {
    for (int tries = 0; tries < UNLOCKED_TRIES; tries++) {
        uint64_t before = version;
        bool known = read(address, found);
        if (before % 2 == 0 && version == before) return known;
    }
    lock();
    bool known = read(address, found);
    unlock();
    return known;
}

int cs_find_allocation(uint64_t address, cs_array *found) {
    return consistently(read_allocation, address, found);
}

int cs_find_block(uint64_t address, cs_array *found) { return consistently(read_innermost, address, found); }

int cs_find_live_array(uint64_t address, cs_array *found) {
    return cs_find_block(address, found) && found->alive;
}

int cs_find_array(uint64_t address, cs_array *found) {
    if (!cs_find_block(address, found)) return false;
    if (found->alive || !cs_uses_heap(found->allocator)) return true;
    if (cs_still_free(found->address, found->size, address)) return true;
    /* So the block's new owner pays for that question only once. */
    forget_block(address, found->generation);
    return cs_find_allocation(address, found);
}

int cs_hold_dead_array(uint64_t address) {
    cs_array found;
    return cs_find_block(address, &found) && !found.alive && cs_uses_heap(found.allocator) &&
           cs_hold_block(found.address, found.size, address);
}

uint64_t cs_map_changes(void) { return version + cs_allocation_changes(); }

uint64_t cs_array_count(void) {
    lock();
    uint64_t count = entry_count;
    unlock();
    return count;
}

void cs_keep_array_stacks(void (*take)(char *text, size_t room)) { cs_take_stacks_with(take); }

void cs_array_stacks(const cs_array *array, char *born, char *died, size_t room) {
    snprintf(born, room, "%s", array->born_stack ? array->born_stack : "");
    snprintf(died, room, "%s", array->died_stack ? array->died_stack : "");
}
