/* The larger blocks of device memory that foreign calls have allocated, for finding leaks. */
#include <sys/syscall.h>
#include <unistd.h>

#include "arrays.h"
#include "core/locks.h"
#include "state.h"

/* A smaller one is not worth a warning, nor the time that its Python stack takes. */
enum { SMALLEST_BLOCK = 64 << 10, MOST_BLOCKS = 256 };

static atomic_bool wanted;
static cs_block blocks[MOST_BLOCKS];
static int count;
static uint64_t last_generation, since_asked, last_stack_ns;

static void lock(void) { cs_lock(CS_HANDLE_LOCK); }
static void unlock(void) { cs_unlock(CS_HANDLE_LOCK); }

static bool is_alive(const cs_block *block) {
    cs_array array;
    return cs_find_allocation(~block->complement, &array) && array.alive &&
           array.generation == block->generation;
}

uint64_t cs_follow_blocks(void) {
    lock();
    wanted = true;
    since_asked = 0;
    uint64_t generation = last_generation;
    unlock();
    return generation;
}

bool cs_wants_block(uint64_t size) { return wanted && size >= SMALLEST_BLOCK; }

void cs_note_block(uint64_t address, uint64_t size, uint64_t generation, int routine, const cs_caller *caller,
                   bool by_python) {
    lock();
    if (count && !is_alive(&blocks[count - 1])) count--;
    if (count == MOST_BLOCKS) {
        count = 0;
        for (int i = 0; i < MOST_BLOCKS; i++)
            if (is_alive(&blocks[i])) blocks[count++] = blocks[i];
    }
    if (count < MOST_BLOCKS && generation > last_generation) {
        cs_block *block = &blocks[count++];
        *block = (cs_block){
            ~address, size, last_generation = generation, routine, by_python, (int)syscall(SYS_gettid), {0}};
        cs_name_site(caller->address, &block->site);
        if (cs_stack_is_due(since_asked++, last_stack_ns)) {
            cs_python_stack(block->site.stack, sizeof block->site.stack);
            last_stack_ns = cs_now_ns();
        }
    }
    unlock();
}

int cs_next_block(uint64_t generation, cs_block *found) {
    lock();
    int at = 0;
    while (at < count && (blocks[at].generation <= generation || !is_alive(&blocks[at]))) at++;
    bool any = at < count;
    if (any) *found = blocks[at];
    unlock();
    return any;
}
