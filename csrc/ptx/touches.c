/* Gathers the accesses of boxes into a footprint: each pointer's ends with their witnesses, and the
 * stretches of bytes between them. */
#include <stdlib.h>
#include <string.h>

#include "boxes.h"

static const int64_t far = (int64_t)1 << 60;

static int64_t step_of(const cs_touch *t, int axis) {
    return t->extents[axis] > 1 ? (int64_t)t->address.steps[axis] : 0;
}

/* The offset at the corner where it is greatest, or least. An absurd one is cut down. */
static int64_t end_of(const cs_touch *t, bool greatest) {
    wide offset = (int64_t)t->address.first;
    for (int i = 0; i < t->count; i++)
        if ((step_of(t, i) > 0) == greatest) offset += (wide)step_of(t, i) * (t->extents[i] - 1);
    return offset > far ? far : offset < -far ? -far : (int64_t)offset;
}

/* The compiler may load a word for three bytes, so of an integer only the first byte is sure to be wanted. */
static int spare_bytes(const cs_instruction *x) {
    return x->operation != CS_LOAD || !x->outputs
               ? 0
               : x->unused + (x->type.kind == 'f' ? 0 : x->bytes / x->outputs - 1);
}

static cs_witness witness_at(const cs_gathering *all, const cs_box *box, const cs_touch *t,
                             const int64_t *places, int64_t offset) {
    const cs_instruction *x = t->instruction;
    cs_witness found = {offset,
                        (int64_t)t->address.lost,
                        .bytes = x->bytes,
                        .line = (int)x->line,
                        .writes = x->operation != CS_LOAD,
                        .spare = spare_bytes(x)};
    for (int i = 0; i < 3; i++)
        found.thread[i] = all->sizes->block[i] - 1, found.block[i] = all->sizes->grid[i] - 1;
    for (int i = 0; i < box->first_loop; i++) {
        const cs_axis *axis = &box->axes[i];
        (axis->dimension < 3 ? found.thread : found.block)[axis->dimension % 3] -=
            (unsigned)((axis->start + places[i]) * axis->scale);
    }
    return found;
}

/* Where several threads touch the same bytes, it names the first. */
static cs_witness witness_of_end(const cs_gathering *all, const cs_box *box, const cs_touch *t,
                                 bool greatest) {
    int64_t places[CS_AXES];
    for (int i = 0; i < t->count; i++)
        places[i] = !step_of(t, i) || (step_of(t, i) > 0) == greatest ? t->extents[i] - 1 : 0;
    return witness_at(all, box, t, places, end_of(t, greatest));
}

/* The first corner or one of its neighbours is misaligned, if any place is. */
static bool find_misaligned(const cs_gathering *all, const cs_box *box, const cs_touch *t, uint64_t start,
                            int64_t alignment, cs_witness *found) {
    int64_t places[CS_AXES] = {0};
    for (int i = -1; i < t->count; i++) {
        uint64_t offset = t->address.first + (uint64_t)(i < 0 ? 0 : step_of(t, i));
        if (!((start + offset) & (uint64_t)(alignment - 1))) continue;
        if (i >= 0) places[i] = 1;
        return *found = witness_at(all, box, t, places, (int64_t)offset % far), true;
    }
    return false;
}

/* Adds `count` copies, `step` apart. With no room for another stride, the first copy stands alone. */
static void repeat(cs_stretch *x, int64_t step, int64_t count) {
    int slot = x->count[0] > 1;
    if (count < 2) return;
    if (!slot && step <= x->run) x->run += step * (count - 1);
    else if (slot && x->count[1] == 1 && step % x->step[0] == 0 && step / x->step[0] <= x->count[0])
        x->count[0] += step / x->step[0] * (count - 1);
    else if (x->count[slot] == 1) x->count[slot] = count, x->step[slot] = step;
}

static cs_stretch stretch_of(const cs_touch *t, int manner) {
    cs_stretch x = {end_of(t, false), t->instruction->bytes - t->instruction->unused, {1, 1}, {0, 0}, manner};
    for (unsigned done = 0;;) {
        int least = -1;
        for (int i = 0; i < t->count; i++)
            if (!(done >> i & 1) && step_of(t, i) &&
                (least < 0 || llabs(step_of(t, i)) < llabs(step_of(t, least))))
                least = i;
        if (least < 0) return x;
        done |= 1u << least;
        repeat(&x, llabs(step_of(t, least)), t->extents[least]);
    }
}

static double volume_of(const cs_stretch *x) {
    return (double)x->run * (double)x->count[0] * (double)x->count[1];
}

/* True if `a` now holds both. It must not start after `b`. */
static bool join(cs_stretch *a, const cs_stretch *b) {
    int64_t apart = b->offset - a->offset;
    if (a->manner != b->manner || apart < 0) return false;
    if (a->count[0] == 1 && apart + cs_span_of(b) <= a->run) return true;
    bool are_alike =
        !memcmp(a->count, b->count, sizeof a->count) && !memcmp(a->step, b->step, sizeof a->step);
    if (are_alike && apart <= a->run) {
        cs_stretch both = {
            a->offset, apart + b->run > a->run ? apart + b->run : a->run, {1, 1}, {0, 0}, a->manner};
        for (int i = 0; i < 2; i++) repeat(&both, a->step[i], a->count[i]);
        return *a = both, true;
    }
    /* Further rows of the same matrix. */
    int64_t step = a->step[0] ? a->step[0] : b->step[0];
    if (!step || a->run != b->run || a->count[1] > 1 || b->count[1] > 1 ||
        (b->step[0] && b->step[0] != step) || apart % step || apart / step > a->count[0])
        return false;
    if (apart / step + b->count[0] > a->count[0]) a->count[0] = apart / step + b->count[0], a->step[0] = step;
    return true;
}

static void add_stretch(cs_reach *reach, cs_stretch x) {
    cs_stretch *all = reach->stretches, *least = all;
    for (int i = 0; i < reach->stretch_count; i++) {
        cs_stretch other = all[i];
        if (join(&other, &x)) x = other;
        else if (!join(&x, &other)) continue;
        all[i] = all[--reach->stretch_count];
        i = -1;
    }
    if (reach->stretch_count < (int)(sizeof reach->stretches / sizeof x))
        return (void)(all[reach->stretch_count++] = x);
    for (int i = 1; i < reach->stretch_count; i++)
        if (volume_of(&all[i]) < volume_of(least)) least = &all[i];
    if (volume_of(&x) > volume_of(least)) *least = x;
}

static bool has_same_index(const cs_touch *load, const cs_touch *store) {
    uint64_t one = store->instruction->bytes, other = load->instruction->bytes;
    bool is_same = load->count == store->count && load->address.first * one == store->address.first * other;
    for (int i = 0; is_same && i < store->count; i++)
        is_same = store->extents[i] == 1 || load->address.steps[i] * one == store->address.steps[i] * other;
    return is_same;
}

static void follow_steps(cs_gathering *all, cs_reach *reach, const cs_touch *t) {
    enum { KEPT = sizeof all->loads / sizeof *all->loads };
    if (t->instruction->operation == CS_LOAD) return (void)(all->loads[all->load_count++ % KEPT] = *t);
    uint64_t matched = 0, *missed = &all->out_of_step[reach - all->footprint->each];
    for (unsigned i = 0; t->facts->sources & ~*missed && i < all->load_count && i < KEPT; i++)
        if (has_same_index(&all->loads[i], t)) matched |= cs_bit_of_word(all->loads[i].address.base - 1);
    *missed |= ~(matched & t->facts->sources);
    reach->in_step = ~*missed & ~CS_FAR_WORD;
}

/* One fault is kept, and a certain one takes the place of a read. */
static void gather_in_variable(cs_gathering *all, const cs_box *box, const cs_touch *t) {
    const cs_instruction *x = t->instruction;
    const cs_variable *variable = &all->program->variables[-t->address.base - 1];
    cs_footprint *f = all->footprint;
    int64_t size = variable->size < 0 ? all->sizes->shared : variable->size;
    bool is_past = end_of(t, true) + x->bytes - spare_bytes(x) > size;
    if (f->in_variable.bytes && (f->in_variable.writes || x->operation == CS_LOAD)) return;
    if (is_past || end_of(t, false) < 0) f->in_variable = witness_of_end(all, box, t, is_past);
    else if (!find_misaligned(all, box, t, 0, variable->alignment < x->bytes ? variable->alignment : x->bytes,
                              &f->in_variable))
        return;
    f->variable = *variable;
}

bool cs_gather(cs_gathering *all, const cs_box *box, const cs_touch *t) {
    if (t->address.base < 0) return gather_in_variable(all, box, t), true;
    const cs_instruction *x = t->instruction;
    cs_footprint *f = all->footprint;
    int word = t->address.base - 1;
    cs_reach *reach = f->each;
    while (reach < f->each + f->count && reach->word != word) reach++;
    if (reach == f->each + CS_MOST_POINTERS) return false;
    if (reach == f->each + f->count) *reach = (cs_reach){.word = word}, all->out_of_step[f->count++] = 0;
    int64_t low = end_of(t, false), high = end_of(t, true);
    cs_witness *first = &reach->first[x->operation != CS_LOAD], *last = &reach->last[x->operation != CS_LOAD];
    if (!first->bytes || low < first->offset) *first = witness_of_end(all, box, t, false);
    if (!last->bytes || high + x->bytes > cs_end_of(last)) *last = witness_of_end(all, box, t, true);
    if (!reach->misaligned.bytes)
        find_misaligned(all, box, t, all->arguments[word], x->bytes, &reach->misaligned);
    /* The wrapped access that was meant to lie nearest to the pointer is the likeliest to be in its array. */
    uint64_t meant = (uint64_t)low + t->address.lost,
             nearest = (uint64_t)reach->wrapped.offset + (uint64_t)reach->wrapped.lost;
    if (t->address.lost && (!reach->wrapped.bytes || meant < nearest))
        reach->wrapped = witness_of_end(all, box, t, false);
    reach->number |= t->facts->number;
    follow_steps(all, reach, t);
    /* A kernel may look at a value to see whether its atomic update is needed. */
    bool is_peek = f->traits.updated & ~f->traits.stored & cs_bit_of_word(word);
    int manner = x->operation == CS_ATOMIC ? CS_UPDATES_ATOMICALLY
                 : x->is_flag || is_peek   ? CS_USES_AS_FLAG
                                           : x->operation == CS_STORE;
    if (low > -far && high < far) add_stretch(reach, stretch_of(t, manner));
    return true;
}
