/* Keeps the latest footprints, by the bits of the arguments that the kernel's walks have relied on. */
#include <stdlib.h>
#include <string.h>

#include "core/locks.h"
#include "modules.h"

enum { SET_BITS = 9, WAYS = 4 };

typedef struct {
    uint64_t code;
    cs_sizes sizes;
    int count;
    uint64_t words[CS_WORDS];
} key;

typedef struct {
    uint64_t hash;
    key *of; /* only as long as its words */
    cs_footprint *footprint;
} entry;

/* In each set the newest comes first. */
static entry sets[1 << SET_BITS][WAYS];

static size_t size_of(const key *k) { return offsetof(key, words) + (size_t)k->count * sizeof *k->words; }

/* Any address is like any other, but for the bits that count. */
static uint64_t fill_key(key *k, const cs_analysis *a, const uint64_t *arguments) {
    const uint64_t some_address = 0xBF5A000000000000;
    uint64_t hash = k->code + k->sizes.shared;
    for (int i = 0; i < 3; i++) hash = CS_HASH(hash + ((uint64_t)k->sizes.block[i] << 32 | k->sizes.grid[i]));
    for (int i = 0; i < k->count; i++) {
        uint64_t word = arguments[i], bits = a->relied_on[i];
        k->words[i] = !a->is_whole_word[i]      ? word & bits
                      : cs_may_be_address(word) ? (word & bits) | (some_address & ~bits)
                                                : word;
        hash = cs_mix(hash, k->words[i]);
    }
    return hash;
}

void cs_release_footprint(cs_footprint *footprint) {
    if (footprint && !--footprint->users) free(footprint);
}

static void keep(uint64_t hash, const key *k, cs_footprint *footprint) {
    static uint64_t last_serial;
    footprint->serial = ++last_serial;
    entry *set = sets[hash >> (64 - SET_BITS)], made = {hash, malloc(size_of(k)), footprint};
    if (!made.of) return;
    memcpy(made.of, k, size_of(k));
    footprint->users++;
    free(set[WAYS - 1].of), cs_release_footprint(set[WAYS - 1].footprint);
    memmove(set + 1, set, (WAYS - 1) * sizeof *set);
    *set = made;
}

static cs_footprint *find_or_walk(const cs_code *code, const cs_launch_shape *shape,
                                  const void *const *values, uint64_t *arguments) {
    const cs_program *program = &code->analysis->program;
    key k;
    k.code = code->serial, k.count = (int)(program->variables->size + 7) / 8, k.sizes.shared = shape->shared;
    memcpy(k.sizes.block, shape->block, sizeof shape->block),
        memcpy(k.sizes.grid, shape->grid, sizeof shape->grid);
    memset(arguments, 0, (size_t)k.count * sizeof *arguments);
    for (int i = 0; i < program->parameter_count; i++)
        memcpy((char *)arguments + program->parameters[i].offset, values[i],
               (size_t)program->parameters[i].size);
    uint64_t hash = fill_key(&k, code->analysis, arguments);
    for (const entry *set = sets[hash >> (64 - SET_BITS)], *x = set; x < set + WAYS && x->of; x++)
        if (x->hash == hash && !memcmp(x->of, &k, offsetof(key, words)) && !memcmp(x->of, &k, size_of(&k)))
            return x->footprint;
    cs_footprint *made = cs_walk(code->analysis, &k.sizes, arguments);
    if (made) keep(fill_key(&k, code->analysis, arguments), &k, made);
    return made;
}

int cs_find_footprint(const cs_signature *signature, int device, const cs_launch_shape *shape,
                      const void *const *values, uint64_t arguments[CS_WORDS], cs_footprint **found) {
    const cs_code *code = cs_lock_code(signature, device);
    int reading = code->analysis ? CS_HUGE_PTX : code->reading;
    *found = code->analysis ? find_or_walk(code, shape, values, arguments) : NULL;
    if (*found) (*found)->users++;
    if (*found) reading = (*found)->unknown.count ? CS_READ_IN_PART : CS_READ_WHOLLY;
    cs_unlock(CS_KERNEL_LOCK);
    return reading;
}
