/* Finds two accesses to the same bytes, one to write, with nothing to order them.
 *
 * Time rises at each synchronisation. A warp knows, for each warp of its block, the time before which that
 * one's accesses are ordered with its own; and each of its threads knows that of the others. A fence releases
 * what its warp knows, and any later reading of a flag acquires it. Loads that a barrier has finished are
 * released by any later atomic store, with no fence, as CUB relies on. All that is generous, so it can hide a
 * race, but never makes one.
 *
 * Both sides of a pair are checked, whichever comes first. A store that leaves the value as it was counts as
 * a read, so writers of one value do not race. */
#include "machine.h"

enum { PAGE_BYTES = 1024, THREAD_BITS = 10 };

/* One access. Its time is 0 if there was none. The low bits of that have its step, and then whether its warp
 * had used a fence or a flag. */
typedef struct {
    uint64_t time, thread;
} use;

/* What is kept of each cell: the last store that changed it, the access before that, two loads, two atomics,
 * and two stores that have raced in shared memory. */
enum { CHANGE, FORMER, READS, ATOMICS = READS + 2, RIVALS = ATOMICS + 2, PLANES = RIVALS + 2 };

/* Its cells are as large as its smallest access. A plane is made when it is first needed, so a cell that is
 * only written costs 16 bytes, and one that is used in every way 128. */
struct page {
    struct page *next;
    unsigned shift;
    use *planes[PLANES];
};

typedef struct {
    warp *w;
    const step *s;
    int lane;
    use own;
    array *a;
    struct page *page;
    uint64_t offset, cell;
} visit;

static const step *step_of(const launch *l, use x) { return &l->code->steps[x.time % TICK / 2]; }

static bool is_released(const launch *l, use x) {
    uint64_t index = (x.thread >> THREAD_BITS) * l->warp_count + x.thread / LANES % MOST_WARPS;
    return index < l->released_count && x.time < l->released[index][step_of(l, x)->x.operation == CS_LOAD];
}

static inline __attribute__((always_inline)) bool is_ordered(const visit *v, use x) {
    const warp *w = v->w;
    uint64_t distance = x.thread ^ v->own.thread, warp = x.thread / LANES % MOST_WARPS;
    if (!x.time || !distance) return true;
    if (distance >> THREAD_BITS) return v->a->shared || (x.time < w->acquired && is_released(w->launch, x));
    return x.time < w->known[warp] ||
           (distance < LANES && w->has_partial_order && x.time < w->seen[v->lane][x.thread % LANES]) ||
           (x.time < w->acquired && x.time < w->block->released[warp]);
}

static inline __attribute__((always_inline)) use recall(const visit *v, int plane) {
    return v->page->planes[plane] ? v->page->planes[plane][v->cell] : (use){0};
}

static void run_out(warp *w) { sim_give_up(w, "a launch that touches so much, in the memory that is left"); }

static inline __attribute__((always_inline)) void keep(const visit *v, int plane, use x) {
    use **cells = &v->page->planes[plane];
    if (*cells || (*cells = calloc(PAGE_BYTES >> v->page->shift, sizeof(use)))) (*cells)[v->cell] = x;
    else run_out(v->w);
}

/* Of the unordered accesses it keeps the newest, and the one that is furthest from that. Whatever orders both
 * with a later access also orders those between them. */
static inline __attribute__((always_inline)) void keep_among(const visit *v, int plane) {
    use last = recall(v, plane);
    if (!is_ordered(v, last)) {
        use other = recall(v, plane + 1);
        if ((other.thread ^ v->own.thread) < (last.thread ^ v->own.thread) || is_ordered(v, other))
            keep(v, plane + 1, last);
    }
    keep(v, plane, v->own);
}

/* The rare paths take a copy, so that the usual one can stay in registers. */
static __attribute__((cold, noinline)) void report(const visit v, use later, use earlier) {
    launch *l = v.w->launch;
    cs_mishap *x = sim_note_mishap(v.w, CS_RACED, v.s, v.lane);
    if (!x) return;
    if (later.time != v.own.time || later.thread != v.own.thread)
        x->first = sim_witness(l, step_of(l, later), later.thread), x->is_atomic[0] = false;
    x->second = sim_witness(l, step_of(l, earlier), earlier.thread),
    x->is_atomic[1] = step_of(l, earlier)->is_atomic;
    x->first.offset = x->second.offset = (int64_t)v.offset;
    sim_name_array(l, x, v.a);
}

/* Threads may send the values that they discard to one slot of shared memory. So stores race there only once
 * something reads the outcome. */
static __attribute__((cold, noinline)) void note_race(const visit v, use other) {
    if (!v.a->shared || step_of(v.w->launch, other)->x.operation != CS_STORE) return report(v, v.own, other);
    keep(&v, RIVALS, v.own), keep(&v, RIVALS + 1, other);
}

static __attribute__((cold, noinline)) void settle_rivals(const visit v, bool stores) {
    use later = recall(&v, RIVALS), earlier = recall(&v, RIVALS + 1);
    if (!later.time || (later.thread ^ v.own.thread) >> THREAD_BITS) return;
    if (!stores) report(v, later, earlier);
    else if (is_ordered(&v, later) && is_ordered(&v, earlier)) keep(&v, RIVALS, (use){0});
}

static inline __attribute__((always_inline)) void check(const visit *v, int plane) {
    if (!is_ordered(v, recall(v, plane))) note_race(*v, recall(v, plane));
}

/* A plain store may set a flag or free a lock, if its warp has taken part in such a protocol. A plain load
 * may peek before an atomic update. One that follows a sum, or any reduction in shared memory, wants the
 * total; the last thread to count itself in has that. */
static inline bool clash(const visit *v, use plain, use atomic) {
    const step *p = step_of(v->w->launch, plain), *a = step_of(v->w->launch, atomic);
    if (p->x.operation == CS_STORE) return !(plain.time & 1);
    bool reduces = HAS(a, add) || (v->a->shared && (HAS(a, min) || HAS(a, max)));
    return reduces && p > a && (v->s->is_atomic || !(atomic.time & 1) || atomic.time >= v->w->acquired);
}

static inline __attribute__((always_inline)) void check_mixed(const visit *v, int plane) {
    use x = recall(v, plane);
    if (!is_ordered(v, x) && (v->s->is_atomic ? clash(v, x, v->own) : clash(v, v->own, x)))
        report(*v, v->own, x);
}

/* A thread that has stored the same value itself may read it. Each keeps a small filter of such addresses. */
static uint64_t mark_of(const visit *v) {
    return (uint64_t)1 << ((v->a->address + v->offset / 8 * 8) * 0x9e3779b97f4a7c15 >> 58);
}

static inline __attribute__((always_inline)) void visit_cell(const visit *v, bool stores, bool changes) {
    if (v->page->planes[RIVALS]) settle_rivals(*v, stores);
    if (v->s->is_atomic) {
        check_mixed(v, CHANGE), check_mixed(v, READS), check_mixed(v, READS + 1);
        return keep_among(v, ATOMICS);
    }
    if (v->page->planes[ATOMICS]) check_mixed(v, ATOMICS), check_mixed(v, ATOMICS + 1);
    use change = recall(v, CHANGE);
    if (changes) {
        use read = recall(v, READS);
        check(v, CHANGE), check(v, READS), check(v, READS + 1);
        if (read.time || change.time) keep(v, FORMER, read.time / TICK > change.time / TICK ? read : change);
        return keep(v, CHANGE, v->own);
    }
    if (!is_ordered(v, change)) {
        if (stores) check(v, FORMER), v->w->agreed[v->lane] |= mark_of(v);
        else if (!(v->w->agreed[v->lane] & mark_of(v))) report(*v, v->own, change);
    }
    keep_among(v, READS);
}

static bool refine(struct page *page, unsigned shift) {
    for (use **plane = page->planes; plane < page->planes + PLANES; plane++) {
        use *finer = *plane ? malloc((PAGE_BYTES >> shift) * sizeof(use)) : NULL;
        if (*plane && !finer) return false;
        for (unsigned i = 0; finer && i < (unsigned)PAGE_BYTES >> shift; i++)
            finer[i] = (*plane)[i >> (page->shift - shift)];
        free(*plane), *plane = finer;
    }
    return page->shift = shift, true;
}

static __attribute__((cold)) struct page *make_page(array *a, uint64_t offset, unsigned shift) {
    if (!a->pages && !(a->pages = calloc(a->size / PAGE_BYTES + 2, sizeof *a->pages))) return NULL;
    struct page **page = &a->pages[offset / PAGE_BYTES];
    if (*page) return refine(*page, shift) ? *page : NULL;
    if ((*page = malloc(sizeof **page)))
        **page = (struct page){a->last_page, .shift = shift}, a->last_page = *page;
    return *page;
}

static inline __attribute__((always_inline)) void visit_bytes(visit v, unsigned bytes, bool stores,
                                                              uint64_t value) {
    uint64_t start = v.offset, aligned = start + v.a->address % 8; /* registered memory may start anywhere */
    v.page = v.a->pages ? v.a->pages[aligned / PAGE_BYTES] : NULL;
    if ((!v.page || 1u << v.page->shift > bytes) &&
        !(v.page = make_page(v.a, aligned, (unsigned)__builtin_ctz(bytes))))
        return run_out(v.w);
    v.cell = aligned % PAGE_BYTES >> v.page->shift, v.own.thread += (unsigned)v.lane;
    for (unsigned size = 1u << v.page->shift; v.offset < start + bytes; v.offset += size, v.cell++) {
        const char *given = (const char *)&value + (v.offset - start), *old = v.a->data + v.offset;
        visit_cell(&v, stores, stores && (size == 4 ? memcmp(given, old, 4) : memcmp(given, old, size)));
    }
}

static use use_by(const warp *w, const step *s, const array *a) {
    w->block->has_global_uses |= !a->shared && !s->is_atomic;
    return (use){w->launch->time + 2 * s->number + (w->has_fenced || w->acquired), w->thread};
}

void sim_check_write(warp *w, const step *s, int lane, array *a, uint64_t address, unsigned bytes,
                     uint64_t value) {
    visit_bytes((visit){w, s, lane, use_by(w, s, a), a, .offset = address - a->address}, bytes,
                s->x.operation == CS_STORE, value);
}

static uint32_t inner_lanes(uint32_t lanes, const row addresses) {
    uint32_t as_next = 0;
    for (int lane = 0; lane < LANES - 1; lane++)
        as_next |= (uint32_t)(addresses[lane] == addresses[lane + 1]) << lane;
    as_next &= lanes & lanes >> 1;
    return as_next & as_next << 1;
}

/* Of neighbours that read the same bytes, the first and the last are the ones that would be kept. */
void sim_check_reads(warp *w, const step *s, uint32_t lanes, array *a, const row addresses, unsigned bytes) {
    use own = use_by(w, s, a);
    EACH_LANE (lane, lanes & ~(w->has_partial_order ? 0 : inner_lanes(lanes, addresses)))
        visit_bytes((visit){w, s, (int)lane, own, a, .offset = addresses[lane] - a->address}, bytes, false,
                    0);
}

void sim_forget_uses(array *a) {
    for (struct page *page; (page = a->last_page); free(page)) {
        for (int i = 0; i < PLANES; i++) free(page->planes[i]);
        a->last_page = page->next;
    }
    free(a->pages);
}

static void raise_to(uint64_t *time, uint64_t other) { *time = other > *time ? other : *time; }

/* For each warp of the block: the time before which all its accesses are released, and that for its loads. A
 * block that has nothing to release needs no memory. */
static release *releases_of(warp *w) {
    launch *l = w->launch;
    if (!w->block->has_global_uses) return NULL;
    uint64_t first = w->block->number * l->warp_count, count = 2 * (first + l->warp_count);
    if (first + l->warp_count > l->released_count) {
        release *more = realloc(l->released, count * sizeof *more);
        if (!more) return run_out(w), NULL;
        memset(more + l->released_count, 0, (count - l->released_count) * sizeof *more);
        l->released = more, l->released_count = count;
    }
    return l->released + first;
}

void sim_release_work(warp *w, const step *s) {
    uint64_t now = tick(w->launch);
    release *all = HAS(s, cta) ? NULL : releases_of(w);
    w->has_fenced = true;
    for (uint32_t i = 0; i < w->launch->warp_count; i++) {
        uint64_t known = i == w->index ? now : w->known[i];
        raise_to(&w->block->released[i], known);
        for (int loads = 0; all && loads < 2; loads++)
            raise_to(&all[i][loads], w->acquired ? w->block->released[i] : known);
    }
}

void sim_release_loads(warp *w) {
    release *all = w->has_met_others ? releases_of(w) : NULL;
    for (uint32_t i = 0; all && i < w->launch->warp_count; i++) raise_to(&all[i][true], w->known[i]);
    w->has_met_others = false;
}

static uint64_t agreed_by(const warp *w, uint32_t lanes) {
    uint64_t agreed = 0;
    EACH_LANE (lane, lanes) agreed |= w->agreed[lane];
    return agreed;
}

void sim_order_lanes(warp *w, uint32_t lanes) {
    uint64_t now = tick(w->launch), agreed = agreed_by(w, lanes), seen[LANES] = {0};
    EACH_LANE (lane, agreed ? lanes : 0) w->agreed[lane] = agreed;
    if (lanes == w->live) return (void)(w->known[w->index] = now, w->has_met_others = true);
    w->has_partial_order = true;
    EACH_LANE (lane, lanes)
        for (int i = 0; i < LANES; i++) raise_to(&seen[i], w->seen[lane][i]);
    EACH_LANE (lane, lanes) seen[lane] = now;
    EACH_LANE (lane, lanes) memcpy(w->seen[lane], seen, sizeof seen);
}

void sim_tell_barrier(warp *w, barrier *b) {
    for (uint32_t i = 0; i < w->launch->warp_count; i++) raise_to(&b->known[i], w->known[i]);
    b->known[w->index] = tick(w->launch);
    raise_to(&b->acquired, w->acquired), b->agreed |= agreed_by(w, UINT32_MAX),
        b->has_fenced |= w->has_fenced;
}

/* A barrier of the whole block also waits for the warps that end. */
void sim_learn_from_barrier(warp *w, const barrier *b, bool is_of_block) {
    for (uint32_t i = 0; i < w->launch->warp_count; i++)
        raise_to(&w->known[i], is_of_block ? w->launch->time : b->known[i]);
    for (int lane = 0; b->agreed && lane < LANES; lane++) w->agreed[lane] = b->agreed;
    raise_to(&w->acquired, b->acquired), w->has_fenced |= b->has_fenced, w->has_met_others = true;
}
