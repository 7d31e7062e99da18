/* The blocks of device memory that the user's code has allocated during one test. */
#include <stdio.h>
#include <stdlib.h>

#include "arrays.h"
#include "core/locks.h"
#include "state.h"

typedef struct {
    uint64_t address, generation, caller;
    const char *stack;
    int routine;
} block;

atomic_bool cs_lists_new_blocks;
static block *blocks;
static size_t count, room;

static void lock(void) { cs_lock(CS_HANDLE_LOCK); }
static void unlock(void) { cs_unlock(CS_HANDLE_LOCK); }

static uint64_t size_if_alive(const block *b) {
    cs_array array;
    bool alive = cs_find_allocation(b->address, &array) && array.alive && array.generation == b->generation;
    return alive ? array.size : 0;
}

void cs_list_new_blocks(int wanted) {
    lock();
    if ((cs_lists_new_blocks = wanted)) count = 0;
    unlock();
}

static void make_room(void) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (size_if_alive(&blocks[i])) blocks[kept++] = blocks[i];
    count = kept;
    block *more = 2 * count >= room ? realloc(blocks, (2 * room + 16) * sizeof *more) : NULL;
    if (more) blocks = more, room = 2 * room + 16;
}

void cs_note_block(uint64_t address, uint64_t generation, int routine, uint64_t caller, const char *stack) {
    lock();
    if (count == room) make_room();
    if (count < room) blocks[count++] = (block){address, generation, caller, stack, routine};
    unlock();
}

int cs_take_new_block(cs_block *found) {
    block b = {0};
    uint64_t size = 0;
    lock();
    while (count && !size) b = blocks[--count], size = size_if_alive(&b);
    unlock();
    if (!size) return false;
    found->address = b.address, found->size = size, found->generation = b.generation,
    found->routine = b.routine;
    cs_name_site(b.caller, &found->site);
    snprintf(found->site.stack, sizeof found->site.stack, "%s", b.stack ?: "");
    return true;
}
