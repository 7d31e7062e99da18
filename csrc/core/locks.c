#include "locks.h"

#include <pthread.h>
#include <time.h>

/* Each has its own cache line, so threads that use different locks do not slow one another. A lock is held
 * for less time than it takes to sleep and wake, so a thread that finds one taken spins first. */
static struct {
    _Alignas(64) pthread_mutex_t mutex;
} locks[CS_LOCK_COUNT] = {[0 ... CS_LOCK_COUNT - 1] = {PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP}};

void cs_lock(enum cs_lock lock) { pthread_mutex_lock(&locks[lock].mutex); }
void cs_unlock(enum cs_lock lock) { pthread_mutex_unlock(&locks[lock].mutex); }

bool cs_locks_can_be_taken(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    for (int lock = 0; lock < CS_LOCK_COUNT; lock++) {
        if (pthread_mutex_timedlock(&locks[lock].mutex, &deadline)) return false;
        cs_unlock(lock);
    }
    return true;
}

static void lock_all(void) {
    for (int lock = 0; lock < CS_LOCK_COUNT; lock++) cs_lock(lock);
}

static void unlock_all(void) {
    for (int lock = 0; lock < CS_LOCK_COUNT; lock++) cs_unlock(lock);
}

/* Fork handlers prepare in the reverse order of their registration, so the innermost locks register
 * before this. In the child they run in order, so the others may take these locks again. */
__attribute__((constructor(200))) static void watch_forks(void) {
    pthread_atfork(lock_all, unlock_all, unlock_all);
}
