/* Runs every thread of a random kernel on the host, and holds its footprint against what they touched. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dialect.h"
#include "ptx/footprint.h"

enum { SHARED = 3, ARRAYS, MOST_TICKS = 100000, ARRAY_BITS = 53 };
struct triple threadIdx, blockIdx, blockDim, gridDim;
int *dynamic;

typedef struct {
    int array, manner, bytes;
    int64_t offset;
    struct triple thread, block;
} access;

static access accesses[MOST_TICKS], runs[MOST_TICKS];
static int count, run_count, ticks;
static uint64_t starts[ARRAYS], data_seed;
static jmp_buf dropped;

void tick(void) {
    if (++ticks == MOST_TICKS) longjmp(dropped, 1);
}

long fitting(__int128 value, int bits) {
    if (value >> (bits - 1) != 0 && value >> (bits - 1) != -1) longjmp(dropped, 1);
    return (long)value;
}

/* Array i lies in the middle of the i-th range of addresses. Gives the data there. */
int record(const void *at, int bytes, int manner) {
    uint64_t array = (uintptr_t)at >> ARRAY_BITS;
    if (array >= ARRAYS) longjmp(dropped, 1);
    tick();
    int64_t offset = (int64_t)((uintptr_t)at - starts[array]);
    accesses[count++] = (access){(int)array, manner, bytes, offset, threadIdx, blockIdx};
    return (int)(((uint64_t)offset + data_seed) * 0x9E3779B97F4A7C15 >> 40) % (int)(1 + data_seed % 50);
}

static bool run_threads(kernel *run, const uint64_t *words) {
    count = ticks = 0;
    if (setjmp(dropped)) return false;
#define EACH(place, size) \
    for (place.z = 0; place.z < size.z; place.z++) \
        for (place.y = 0; place.y < size.y; place.y++) \
            for (place.x = 0; place.x < size.x; place.x++)
    EACH(blockIdx, gridDim)
    EACH(threadIdx, blockDim)
    run((int *)words[0], (int *)words[1], (char *)words[2], (int)words[3], (int)(words[3] >> 32),
        (int)words[4], (long)words[5]);
    return true;
}

static int compare(const void *first, const void *second) {
    const access *a = first, *b = second;
    if (a->array != b->array) return a->array - b->array;
    if (a->manner != b->manner) return a->manner - b->manner;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* The longest runs of bytes that are touched in one manner, in order. */
static void find_runs(void) {
    qsort(accesses, count, sizeof *accesses, compare);
    run_count = 0;
    for (const access *x = accesses; x < accesses + count; x++) {
        access *last = &runs[run_count - !!run_count];
        if (!run_count || last->array != x->array || last->manner != x->manner ||
            x->offset > last->offset + last->bytes)
            runs[run_count++] = *x;
        else if (x->offset + x->bytes > last->offset + last->bytes)
            last->bytes = (int)(x->offset + x->bytes - last->offset);
    }
}

static int compare_with_run(const void *part, const void *run) {
    const access *a = part, *b = run;
    bool is_inside = a->array == b->array && a->manner == b->manner && a->offset >= b->offset &&
                     a->offset + a->bytes <= b->offset + b->bytes;
    return is_inside ? 0 : compare(a, b) ?: 1;
}

static bool is_touched(int array, const cs_stretch *x) {
    for (int64_t i = 0; i < x->count[0]; i++)
        for (int64_t j = 0; j < x->count[1]; j++) {
            access part = {array, x->manner, (int)x->run, x->offset + i * x->step[0] + j * x->step[1]};
            if (x->run > INT32_MAX || !bsearch(&part, runs, run_count, sizeof part, compare_with_run))
                return false;
        }
    return true;
}

/* The compiler may have merged or split accesses, so each byte is looked for alone. */
static bool is_true(int array, const cs_witness *w) {
    uint64_t seen = 0;
    for (const access *x = accesses; w->bytes && x < accesses + count; x++)
        if (x->array == array && (x->manner != READS) == w->writes && !memcmp(&x->thread, w->thread, 12) &&
            !memcmp(&x->block, w->block, 12))
            for (int64_t at = x->offset; at < x->offset + x->bytes; at++)
                if (at >= w->offset && at < cs_end_of(w)) seen |= (uint64_t)1 << (at - w->offset);
    return __builtin_popcountll(seen) == w->bytes;
}

static const char *fault_in_claims(const cs_footprint *f, const cs_sizes *sizes) {
    for (const cs_reach *x = f->each; x < f->each + f->count; x++) {
        for (int i = 0; i < 2; i++)
            if (!is_true(x->word, &x->first[i]) || !is_true(x->word, &x->last[i])) return "a false end";
        const cs_witness *odd = &x->misaligned;
        if (!is_true(x->word, odd) || (odd->bytes && (starts[x->word] + odd->offset) % odd->bytes == 0))
            return "a false misaligned access";
        if (!is_true(x->word, &x->wrapped)) return "a false wrapped access";
        for (int i = 0; i < x->stretch_count; i++)
            if (!is_touched(x->word, &x->stretches[i])) return "a false stretch";
    }
    if (!is_true(SHARED, &f->in_variable) || (f->in_variable.bytes && cs_end_of(&f->in_variable) <= sizes->shared))
        return "a false access outside shared memory";
    return NULL;
}

/* An access beyond the ends must be through a word that the footprint calls unknown. */
static const char *fault_in_ends(const cs_footprint *f, const cs_sizes *sizes) {
    for (const access *x = runs; x < runs + run_count; x++) {
        if (x->array == SHARED) {
            if (!f->unknown.count && !f->in_variable.bytes && x->offset + x->bytes > sizes->shared)
                return "a missed access outside shared memory";
            continue;
        }
        uint64_t unknown = x->manner == READS ? f->unknown.read : f->unknown.written;
        if (f->unknown.count && unknown & cs_bit_of_word(x->array)) continue;
        const cs_reach *its = f->each;
        while (its < f->each + f->count && its->word != x->array) its++;
        if (its == f->each + f->count || x->offset < cs_lowest(its)->offset ||
            x->offset + x->bytes > cs_end_of(cs_highest(its)))
            return "a missed access";
    }
    return NULL;
}

static bool are_same(const cs_witness *a, const cs_witness *b) {
    return !memcmp(a, b, offsetof(cs_witness, writes)) && a->writes == b->writes;
}

/* The cache of footprints takes any two addresses for the same if they agree on the bits relied on. */
static const char *fault_in_reliance(cs_analysis *a, const cs_footprint *f, const cs_sizes *sizes,
                                     const uint64_t *words) {
    uint64_t others[CS_WORDS] = {0};
    for (int i = 0; i < 6; i++) {
        uint64_t other = (data_seed + i) * 0x9E3779B97F4A7C15 >> 17 | (uint64_t)1 << 40;
        bool counts = a->is_whole_word[i] && !cs_may_be_address(words[i]);
        others[i] = counts ? words[i] : (words[i] & a->relied_on[i]) | (other & ~a->relied_on[i]);
    }
    cs_footprint *g = cs_walk(a, sizes, others);
    bool same = f->count == g->count && !memcmp(&f->unknown, &g->unknown, sizeof f->unknown) &&
                are_same(&f->in_variable, &g->in_variable);
    for (const cs_reach *x = f->each, *y = g->each; same && x < f->each + f->count; x++, y++) {
        same = x->word == y->word && x->stretch_count == y->stretch_count &&
               are_same(&x->misaligned, &y->misaligned) && are_same(&x->wrapped, &y->wrapped);
        for (int i = 0; i < 2; i++)
            same &= are_same(&x->first[i], &y->first[i]) && are_same(&x->last[i], &y->last[i]);
        for (int i = 0; i < x->stretch_count; i++)
            same &= !memcmp(&x->stretches[i], &y->stretches[i], offsetof(cs_stretch, manner));
    }
    free(g);
    return same ? NULL : "another footprint for other addresses";
}

/* `numbers` are n, m, k, wide, a seed for the data, and how far the arrays are from being aligned. */
const char *check(cs_analysis *a, int index, const cs_sizes *sizes, const int *numbers) {
    for (int i = 0; i < ARRAYS; i++) starts[i] = ((uint64_t)(2 * i + 1) << (ARRAY_BITS - 1)) + numbers[5];
    uint64_t words[CS_WORDS] = {starts[0], starts[1], starts[2]};
    memcpy(&words[3], numbers, 3 * sizeof *numbers);
    words[5] = numbers[3], data_seed = numbers[4], dynamic = (int *)starts[SHARED];
    memcpy(&blockDim, sizes->block, sizeof blockDim), memcpy(&gridDim, sizes->grid, sizeof gridDim);
    if (!run_threads(kernels[index], words)) return "dropped";
    find_runs();
    memset(a->relied_on, 0, sizeof a->relied_on), memset(a->is_whole_word, 0, sizeof a->is_whole_word);
    cs_footprint *f = cs_walk(a, sizes, words);
    const char *verdict = fault_in_claims(f, sizes) ?: fault_in_ends(f, sizes);
    verdict = verdict ?: fault_in_reliance(a, f, sizes, words) ?: f->unknown.count ? "in part" : "wholly";
    free(f);
    return verdict;
}
