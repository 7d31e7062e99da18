/* The locks of the interceptor, in the order in which they may be taken: a thread that holds one
 * may take only later ones. A fork waits for them all, so no child inherits one that is held.
 *
 * The locks of image.c and of the array map come after these, and nothing is taken inside them.
 * The locks of a checked product's workspace are never held together with any of these. Python is
 * never called under a lock, and NVIDIA's libraries only under the watchdog's. */
#ifndef CS_LOCKS_H
#define CS_LOCKS_H
#include <stdatomic.h>
#include <stdbool.h>

enum cs_lock {
    CS_PATCH_LOCK,
    CS_WATCHDOG_LOCK,
    CS_SCOPE_LOCK,
    CS_HANDLE_LOCK,
    CS_LEDGER_LOCK,
    CS_STACK_LOCK,
    CS_LAUNCH_LOCK,
    CS_HINT_LOCK,
    CS_ORDER_LOCK,
    CS_SHAPE_LOCK,
    CS_NOTE_LOCK,
    CS_KERNEL_LOCK,
    CS_LOADER_LOCK,
    CS_LOCK_COUNT
};

/* Each has its own cache line, so threads that use different locks do not slow one another. A mutex would
 * cost a second atomic operation, to see whether anyone has to be woken. */
typedef struct {
    _Alignas(64) atomic_bool held;
} cs_lock_word;

extern cs_lock_word cs_locks[CS_LOCK_COUNT];
void cs_back_off(unsigned tries);
__attribute__((cold)) void cs_wait_for_lock(enum cs_lock lock);

static inline void cs_lock(enum cs_lock lock) {
    if (atomic_exchange_explicit(&cs_locks[lock].held, true, memory_order_acquire)) cs_wait_for_lock(lock);
}

static inline void cs_unlock(enum cs_lock lock) {
    atomic_store_explicit(&cs_locks[lock].held, false, memory_order_release);
}

/* For a signal handler: false if a lock stays held, as it does if this very thread has it. */
bool cs_locks_can_be_taken(void);

#endif
