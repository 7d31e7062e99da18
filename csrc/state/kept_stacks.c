#include "kept_stacks.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { STACK_ROOM = 2048, SLOTS = 8192, MOST_PROBES = 16 };

/* A stack costs about 50 microseconds, so a ration of one a millisecond costs 5%. */
typedef struct {
    _Atomic int64_t spent_until;
    int64_t every_ns, most_saved;
} ration;

static ration ample = {INT64_MIN, 1000 * 1000, 2000}, meagre = {INT64_MIN, 10 * 1000 * 1000, 200};
static cs_stack_taker *_Atomic taker;
static char *_Atomic texts[SLOTS];

void cs_take_stacks_with(cs_stack_taker *take) { taker = take; }

/* Two threads may spend the same ration, which does no harm. */
static bool spend(ration *r) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = (int64_t)time.tv_sec * 1000000000 + time.tv_nsec, spent = r->spent_until;
    if (spent > now) return false;
    int64_t oldest = now - r->most_saved * r->every_ns;
    r->spent_until = (spent > oldest ? spent : oldest) + r->every_ns;
    return true;
}

/* NULL once the table is too full, which bounds its memory. */
static const char *stored(const char *text) {
    size_t hash = 0;
    for (const char *letter = text; *letter; letter++) hash = hash * 1000003 + (size_t)*letter;
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        char *_Atomic *slot = &texts[(hash + probe * probe) % SLOTS];
        char *held = *slot;
        if (!held) {
            char *copy = strdup(text);
            if (!copy || atomic_compare_exchange_strong(slot, &held, copy)) return copy;
            free(copy);
        }
        if (!strcmp(held, text)) return held;
    }
    return NULL;
}

static const char *taken_with(cs_stack_taker *take) {
    char text[STACK_ROOM];
    text[0] = 0;
    take(text, sizeof text);
    return text[0] ? stored(text) : NULL;
}

const char *cs_kept_stack(bool rationed) {
    cs_stack_taker *take = taker;
    return take && (!rationed || spend(&ample)) ? taken_with(take) : NULL;
}

const char *cs_stack_now_and_again(cs_stack_taker *take) { return spend(&meagre) ? taken_with(take) : NULL; }

/* The key is mixed with the text's address, so a pair from two writers matches no place. */
const char *cs_stack_of_place(uint64_t place, cs_stack_taker *take) {
    static struct {
        _Atomic uint64_t key;
        const char *_Atomic text;
    } known[1 << 12];
    size_t at = place * 0x9e3779b97f4a7c15 >> 52;
    const char *text = known[at].text;
    if (known[at].key == (place ^ (uintptr_t)text)) return text;
    if (!spend(&ample)) return NULL;
    known[at].text = text = taken_with(take);
    known[at].key = place ^ (uintptr_t)text;
    return text;
}
