/* CUDA reports a kernel's fault at some later call, so the last few launches are kept. */
#include <pthread.h>
#include <string.h>

#include "core/locks.h"
#include "state.h"

typedef struct {
    cs_launch_shape shape;
    pthread_t thread;
    const cs_kernel *kernel; /* null for a graph, or for a library's routine */
    uint64_t words[CS_MAX_WORDS];
} suspect;

static suspect suspects[CS_MAX_LAUNCHES];
static unsigned next;
static atomic_uint held;
static atomic_int newest_inside = -1; /* the routine that made the newest launch */

/* The latest mistake after which the call went on. */
static int suspected_rule;
static cs_site suspected_site;

static void lock(void) { cs_lock(CS_LAUNCH_LOCK); }
static void unlock(void) { cs_unlock(CS_LAUNCH_LOCK); }

static suspect *nth_newest(unsigned age) { return &suspects[(next - 1 - age) % CS_MAX_LAUNCHES]; }

static suspect *push(const cs_launch_shape *shape, const cs_kernel *kernel) {
    if (held < CS_MAX_LAUNCHES) held++;
    suspect *s = &suspects[next++ % CS_MAX_LAUNCHES];
    s->shape = *shape;
    atomic_store_explicit(&newest_inside, shape->inside, memory_order_relaxed);
    s->thread = pthread_self();
    s->kernel = kernel;
    return s;
}

void cs_suspect_launch(const cs_launch_shape *shape, const cs_kernel *kernel, const uint64_t *words) {
    lock();
    suspect *s = push(shape, kernel);
    if (kernel) memcpy(s->words, words, kernel->word_count * sizeof *words);
    unlock();
}

/* Of a library's own kernels only the routine is noted, which keeps its calls cheap. */
void cs_suspect_routine(const cs_routine *routine) {
    if (held && newest_inside == routine->number) return;
    lock();
    push(&(cs_launch_shape){.inside = routine->number}, NULL);
    unlock();
}

void cs_suspect_finding(int rule, const cs_site *site) {
    lock();
    suspected_rule = rule, suspected_site = *site;
    unlock();
}

int cs_last_suspected(cs_site *site) {
    lock();
    int rule = suspected_rule;
    if (rule) *site = suspected_site;
    unlock();
    return rule;
}

/* Under `deep`, this thread has just seen its launch finish. */
void cs_drop_own_suspect(void) {
    lock();
    if (held && pthread_equal(nth_newest(0)->thread, pthread_self())) next--, held--;
    newest_inside = -1;
    unlock();
}

void cs_clear_suspects(void) {
    lock();
    held = suspected_rule = 0;
    unlock();
}

bool cs_has_suspects(void) { return held; }

static void describe(const suspect *s, cs_launch *launch) {
    launch->shape = s->shape;
    if (!s->kernel) return;
    memcpy(launch->name, s->kernel->name, sizeof launch->name);
    for (int i = 0; i < s->kernel->word_count && launch->host_count < CS_MAX_HOST_POINTERS; i++) {
        cs_pointer found;
        if (!cs_is_likely_address(s->words[i])) continue;
        cs_query(s->words[i], 0, &found);
        if (found.kind != CS_HOST) continue;
        launch->host_parameters[launch->host_count] = s->kernel->words[i].parameter;
        launch->host_addresses[launch->host_count++] = s->words[i];
    }
}

void cs_list_suspects(cs_launches *into, bool own_only) {
    suspect copies[CS_MAX_LAUNCHES];
    *into = (cs_launches){.certain = own_only};
    lock();
    for (unsigned age = 0; age < held && !(own_only && into->count); age++)
        if (!own_only || pthread_equal(nth_newest(age)->thread, pthread_self()))
            copies[into->count++] = *nth_newest(age);
    unlock();
    for (int i = 0; i < into->count; i++) describe(&copies[i], &into->each[i]);
}
