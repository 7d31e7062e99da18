#include "locks.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

cs_lock_word cs_locks[CS_LOCK_COUNT];

/* nanosleep() would let a thread be cancelled while it holds another lock. */
static void sleep_for(long nanoseconds) {
    int saved = errno;
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = nanoseconds}, NULL);
    errno = saved;
}

/* A lock is mostly held for less time than it takes to sleep and wake. */
void cs_back_off(unsigned tries) {
    enum { SPINS_BEFORE_SLEEP = 20000 };
    if (tries > SPINS_BEFORE_SLEEP) sleep_for(1000);
}

void cs_wait_for_lock(enum cs_lock lock) {
    for (unsigned tries = 0; cs_locks[lock].held || atomic_exchange(&cs_locks[lock].held, true); tries++)
        cs_back_off(tries);
}

bool cs_locks_can_be_taken(void) {
    enum { MOST_MILLISECONDS = 1000 };
    int waited = 0;
    for (int lock = 0; lock < CS_LOCK_COUNT; lock++)
        while (cs_locks[lock].held && ++waited < MOST_MILLISECONDS) sleep_for(1000 * 1000);
    return waited < MOST_MILLISECONDS;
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
