/* The uses of memory that are queued in each lane, and the search for one that conflicts with a new use. The
 * map of arrays is asked only where two overlap: its generation shows whether the array is newer. */
#include <string.h>

#include "arrays.h"
#include "order.h"

enum { KEPT = 256, LARGEST_ELEMENT = 8 };

typedef struct {
    uint64_t low, high;
} bounds;

typedef struct {
    uint64_t latest;
    unsigned count, turn;
    uint8_t places[KEPT]; /* by a hash of the address; checked before use */
    bounds ends[KEPT];
    cs_use uses[KEPT];
} list;

/* Foreign uses have their own list, so a framework's many uses neither push them out nor search their own. */
static list *lists[CS_LANES][2];

static bounds bounds_of(const cs_region *region) {
    __int128 low, high;
    cs_region_bounds(region, &low, &high);
    return (bounds){region->address + (uint64_t)low, region->address + (uint64_t)high};
}

static bounds widest_bounds(const cs_use *use) {
    bounds its = bounds_of(&use->region);
    return use->elements ? (bounds){its.low, its.low + (uint64_t)use->elements * LARGEST_ELEMENT} : its;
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

int cs_find_conflict(const cs_moment *moment, const cs_use *use, cs_use *earlier) {
    bounds its = widest_bounds(use);
    int found = CS_NO_CONFLICT;
    for (int lane = CS_FIRST_LANE; lane < moment->lane_count; lane++) {
        /* The host fills pinned memory, and no order between streams holds the host back. */
        uint64_t known = (use->pinned ? moment->host_clock : moment->clock)[lane];
        for (int foreign = !use->by.foreign; foreign < 2; foreign++) {
            const list *l = lists[lane][foreign];
            for (unsigned i = 0; l && l->latest > known && i < l->count; i++) {
                if (l->ends[i].low >= its.high || l->ends[i].high <= its.low) continue;
                const cs_use *other = &l->uses[i];
                if (other->time <= known || (found && other->time < earlier->time)) continue;
                int kind = judge(other, use,
                                 other->time <= moment->clock[lane] || may_be_signalled(moment, lane, other));
                if (kind) found = kind, *earlier = *other;
            }
        }
    }
    return found;
}

/* A later use of the same bytes in the same way says all that the earlier one did. */
static bool repeats(const cs_use *a, const cs_use *b) {
    return !memcmp(&a->region, &b->region, sizeof a->region) && a->writes == b->writes &&
           a->somewhere == b->somewhere && a->is_atomic == b->is_atomic &&
           (!a->fresh_after || a->fresh_after == a->generation);
}

bool cs_keep_use(const cs_moment *moment, const cs_use *use) {
    list **link = &lists[moment->lane][use->by.foreign], *l = *link;
    if (!l && !(l = *link = calloc(1, sizeof *l))) return false;
    bool has_room = true;
    if (l->latest <= moment->host_clock[moment->lane]) l->count = l->turn = 0;
    uint8_t *place = &l->places[CS_HASH(use->region.address + use->writes) >> 56];
    if (*place >= l->count || !repeats(&l->uses[*place], use)) {
        has_room = l->count < KEPT || l->uses[l->turn % KEPT].time <= moment->host_clock[moment->lane];
        *place = (uint8_t)(l->count < KEPT ? l->count++ : l->turn++ % KEPT);
    }
    l->ends[*place] = widest_bounds(use);
    l->uses[*place] = *use;
    cs_place_use(&l->uses[*place], moment);
    l->latest = moment->time;
    return has_room;
}

void cs_forget_uses(int lane, uint64_t time) {
    for (list **l = lists[lane]; l < lists[lane] + 2; l++)
        for (unsigned i = 0; *l && i < (*l)->count; i++)
            if ((*l)->uses[i].time == time) (*l)->uses[i].time = 0;
}
