/* The uses of memory that are queued in each lane, and the search for one that conflicts with a new use. The
 * map of arrays is asked only where two overlap: its generation shows whether the array is newer. */
#include <string.h>

#include "arrays.h"
#include "order.h"

enum { KEPT = 256, LARGEST_ELEMENT = 8 };

typedef struct {
    uint64_t low, high;
} bounds;

/* The places of a list. A newer entry takes that of one with the same key, or else that of the oldest. */
typedef struct {
    uint64_t latest;
    unsigned count, turn;
    uint8_t by_key[256]; /* checked before use */
    uint64_t keys[KEPT];
} places;

typedef struct {
    places taken;
    bounds ends[KEPT];
    cs_use uses[KEPT];
} list;

/* Foreign uses have their own list, so a framework's many uses neither push them out nor search their own. */
static list *lists[CS_LANES][2];

static struct {
    places taken;
    cs_kernel_work each[KEPT];
} *kernels[CS_LANES];

/* No later entry stands for one that may have filled a new array, for which see `fresh_after` of a use. */
static unsigned take_place(places *all, const cs_moment *moment, uint64_t key, uint64_t fresh_after) {
    if (all->latest <= moment->host_clock[moment->lane]) all->count = all->turn = 0;
    all->latest = moment->time;
    uint8_t *place = &all->by_key[key >> 56];
    if (*place >= all->count || all->keys[*place] != (key | 1))
        *place = (uint8_t)(all->count < KEPT ? all->count++ : all->turn++ % KEPT);
    all->keys[*place] = !fresh_after || fresh_after == moment->generation ? key | 1 : 0;
    return *place;
}

static bounds bounds_of(const cs_region *region) {
    __int128 low, high;
    cs_region_bounds(region, &low, &high);
    return (bounds){region->address + (uint64_t)low, region->address + (uint64_t)high};
}

static bounds widest_elements(uint64_t address, uint32_t count) {
    return (bounds){address, address + (count ? (uint64_t)count * LARGEST_ELEMENT : 1)};
}

static bounds widest_bounds(const cs_use *use) {
    return use->elements ? widest_elements(use->region.address, use->elements) : bounds_of(&use->region);
}

/* A framework's kernel gives only a count of elements. It takes its whole array if that many of the other
 * kernel's elements fill it. */
static bool overlap(const cs_use *a, const cs_use *b) {
    if (b->elements && !a->elements) return overlap(b, a);
    cs_region region = a->region;
    cs_array array;
    uint64_t bytes = b->entry >= 0 ? (uint64_t)a->elements * (uint64_t)b->itemsize : 0;
    if (bytes && cs_find_live_array(region.address, &array) && array.address == region.address &&
        array.size - bytes < CS_POOL_UNIT && bytes > array.size / 2)
        region.run = (int64_t)bytes;
    return cs_check_overlap(&region, &b->region) == CS_OVERLAP;
}

static bool is_pools(int allocator) { return allocator != CS_BY_CUDA && !cs_uses_heap(allocator); }

/* A pool's array that no earlier work can have filled is the kernel's output. */
static bool fills_new_array(const cs_use *use) {
    cs_array array;
    return use->fresh_after && cs_find_array(use->region.address, &array) && is_pools(array.allocator) &&
           array.allocator != CS_BY_CUPY_PINNED && array.generation > use->fresh_after &&
           array.generation <= use->generation;
}

bool cs_use_writes(const cs_use *use) { return use->writes || fills_new_array(use); }

/* Whether `other` must reach the part of a region that `part` uses, wherever that may be. */
static bool reaches(const cs_use *other, const cs_use *part) {
    const cs_region *region = &other->region;
    bounds its = bounds_of(region), wanted = bounds_of(&part->region);
    if (other->somewhere) return false;
    if (region->address == part->region.address && !other->elements && fills_new_array(other)) return true;
    if ((__int128)region->run * region->count[0] * region->count[1] != its.high - its.low) return false;
    if (other->elements) its.high = its.low + (uint64_t)other->elements * (uint64_t)part->itemsize;
    return its.low <= wanted.low && its.high + (uint64_t)part->padding >= wanted.high &&
           its.high > wanted.low + (wanted.high - wanted.low) / 2;
}

bool cs_share_bytes(const cs_use *a, const cs_use *b) {
    if (!overlap(a, b)) return false;
    return a->somewhere ? reaches(b, a) : b->somewhere ? reaches(a, b) : true;
}

static int judge(const cs_use *earlier, const cs_use *later, bool ordered) {
    cs_array array;
    if (!overlap(earlier, later)) return CS_NO_CONFLICT;
    if (cs_find_array(later->region.address, &array) && array.generation > earlier->generation) {
        /* CUDA orders its own reuse of memory, and a framework orders reuse after its own work. */
        if (!earlier->by.foreign || !is_pools(array.allocator)) return CS_NO_CONFLICT;
        if (array.allocator == CS_BY_CUPY_PINNED && !earlier->writes && !later->writes) return CS_REFILLED;
        return ordered ? CS_NO_CONFLICT : CS_REUSED;
    }
    if (ordered) return CS_NO_CONFLICT;
    if (later->frees) return CS_FREED_EARLY;
    bool races = (cs_use_writes(earlier) || cs_use_writes(later)) && !earlier->may_be_unused &&
                 !later->may_be_unused && !(earlier->is_atomic && later->is_atomic) &&
                 cs_share_bytes(earlier, later);
    return races ? CS_RACE : CS_NO_CONFLICT;
}

static uint64_t unread_at[CS_LANES];

void cs_note_unread_kernel(const cs_moment *moment) { unread_at[moment->lane] = moment->time; }

/* A kernel that follows the earlier use may set a flag, and one that comes before the later may wait for it.
 */
static bool may_be_signalled(const cs_moment *moment, int lane, const cs_use *earlier) {
    for (int other = CS_FIRST_LANE; unread_at[lane] >= earlier->time && other < moment->lane_count; other++)
        if (other != lane && unread_at[other] <= moment->clock[other] &&
            (unread_at[other] > moment->host_clock[other] || unread_at[other] > earlier->time))
            return true;
    return false;
}

cs_use cs_use_by_kernel(const cs_kernel_work *work, const cs_kernel_array *x) {
    return (cs_use){{x->address, x->bytes, {1, 1}, {0, 0}},
                    work->by,
                    work->time,
                    work->generation,
                    .fresh_after = x->role == CS_EITHER ? work->fresh_after : 0,
                    .elements = x->elements,
                    .argument = -1,
                    .entry = -1,
                    .itemsize = 1,
                    .writes = x->role == CS_OUTPUT};
}

typedef struct {
    const cs_moment *moment;
    const cs_use *use;
    bounds its;
    uint64_t known; /* the time up to which this lane's work comes first */
    int lane, found;
    cs_use *earlier;
} search;

static bool meets(const search *s, bounds other) {
    return other.low < s->its.high && other.high > s->its.low;
}

static void compare(search *s, const cs_use *other) {
    if (other->time <= s->known || (s->found && other->time < s->earlier->time)) return;
    bool ordered = other->time <= s->moment->clock[s->lane] || may_be_signalled(s->moment, s->lane, other);
    int kind = judge(other, s->use, ordered);
    if (kind) s->found = kind, *s->earlier = *other;
}

static void search_uses(search *s, const list *l) {
    for (unsigned i = 0; l && l->taken.latest > s->known && i < l->taken.count; i++)
        if (meets(s, l->ends[i])) compare(s, &l->uses[i]);
}

static void search_kernels(search *s) {
    __auto_type l = kernels[s->lane];
    for (unsigned i = 0; l && l->taken.latest > s->known && i < l->taken.count; i++) {
        const cs_kernel_work *work = &l->each[i];
        for (const cs_kernel_array *x = work->each; x < work->each + work->count; x++) {
            if (!meets(s, widest_elements(x->address, x->elements))) continue;
            cs_use other = cs_use_by_kernel(work, x);
            compare(s, &other);
        }
    }
}

int cs_find_conflict(const cs_moment *moment, const cs_use *use, cs_use *earlier) {
    search s = {moment, use, widest_bounds(use), .found = CS_NO_CONFLICT, .earlier = earlier};
    for (s.lane = CS_FIRST_LANE; s.lane < moment->lane_count; s.lane++) {
        /* The host fills pinned memory, and no order between streams holds the host back. */
        s.known = (use->pinned ? moment->host_clock : moment->clock)[s.lane];
        if (use->by.foreign) search_uses(&s, lists[s.lane][false]), search_kernels(&s);
        search_uses(&s, lists[s.lane][true]);
    }
    return s.found;
}

/* A later use of the same bytes in the same way says all that the earlier one did. */
static uint64_t key_of(const cs_use *use) {
    const cs_region *x = &use->region;
    uint64_t manner = (uint64_t)(use->writes | use->somewhere << 1 | use->is_atomic << 2);
    uint64_t key = cs_mix(CS_HASH(x->address), (uint64_t)x->run << 3 | manner);
    for (int i = 0; i < 2 && (x->count[0] | x->count[1]) != 1; i++)
        key = cs_mix(cs_mix(key, (uint64_t)x->count[i]), (uint64_t)x->step[i]);
    return key;
}

bool cs_keep_uses(const cs_moment *moment, const cs_use *uses, unsigned count) {
    bool has_room = true;
    for (const cs_use *use = uses; use < uses + count; use++) {
        if (use->frees) continue;
        list **link = &lists[moment->lane][use->by.foreign], *l = *link;
        if (!l && !(l = *link = calloc(1, sizeof *l))) return false;
        unsigned turn = l->taken.turn;
        unsigned place = take_place(&l->taken, moment, key_of(use), use->fresh_after);
        if (use->by.foreign && l->taken.turn > turn && l->uses[place].time > moment->host_clock[moment->lane])
            has_room = false;
        l->ends[place] = widest_bounds(use);
        l->uses[place] = *use;
        cs_place_use(&l->uses[place], moment);
    }
    return has_room;
}

void cs_keep_kernel_work(const cs_moment *moment, const cs_kernel_work *work) {
    __auto_type l = kernels[moment->lane];
    if (!work->count || (!l && !(l = kernels[moment->lane] = calloc(1, sizeof *l)))) return;
    uint64_t key = 0;
    bool may_fill = false;
    for (const cs_kernel_array *x = work->each; x < work->each + work->count; x++) {
        uint64_t manner = ((uint64_t)x->elements << 32 | x->bytes) << 2 | (uint64_t)x->role;
        key = cs_mix(CS_HASH(key + x->address), manner);
        may_fill |= x->role == CS_EITHER;
    }
    cs_kernel_work *kept = &l->each[take_place(&l->taken, moment, key, may_fill ? work->fresh_after : 0)];
    memcpy(kept, work, offsetof(cs_kernel_work, each) + (size_t)work->count * sizeof *work->each);
    kept->by.stream_kind = (short)moment->stream_kind, kept->time = moment->time,
    kept->generation = moment->generation;
}

void cs_forget_uses(int lane, uint64_t time) {
    for (list **l = lists[lane]; l < lists[lane] + 2; l++)
        for (unsigned i = 0; *l && i < (*l)->taken.count; i++)
            if ((*l)->uses[i].time == time) (*l)->uses[i].time = 0;
    for (unsigned i = 0; kernels[lane] && i < kernels[lane]->taken.count; i++)
        if (kernels[lane]->each[i].time == time) kernels[lane]->each[i].time = 0;
}
